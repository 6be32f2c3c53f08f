"""Writes a data set with pyarrow or DuckDB, each on its default settings."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from common import connect, quote_literal, run_task
from shapes import MACROS, SHAPES

GEO = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB", "geometry_types": []}}}
BATCH_ROWS = 1024 * 1024  # pyarrow's default row group


def build_select(data, first, last):
    return f"SELECT {SHAPES[data['shape']]} FROM located({first}, {last})"


def build_arrow_table(db, data, first, last):
    if data["encoding"] != "wkb":
        return db.sql(build_select(data, first, last)).to_arrow_table()
    table = db.sql(f"SELECT * REPLACE (ST_AsWKB(geometry)::BLOB AS geometry) FROM ({build_select(data, first, last)})")
    return table.to_arrow_table().replace_schema_metadata({"geo": json.dumps(GEO)})


def write_file(db, data, path, first, last):
    if data["writer"] == "duckdb":
        db.execute(f"COPY ({build_select(data, first, last)}) TO {quote_literal(path)}")
        return
    with pq.ParquetWriter(path, build_arrow_table(db, data, 0, 1).schema) as writer:
        for start in range(first, last, BATCH_ROWS):
            writer.write_table(build_arrow_table(db, data, start, min(last, start + BATCH_ROWS)))


def write_partitions(db, data, directory, spans):
    """The key is in the path and in the files, since PyIceberg's add_files takes it from their statistics."""
    table = build_arrow_table(db, data, 0, data["rowCount"])
    for number, (first, last) in enumerate(spans):
        fleet = f"f{number % data['partitions']:03}"
        part = table.slice(first, last - first).append_column("fleet", pa.array([fleet] * (last - first)))
        (directory / f"fleet={fleet}").mkdir(exist_ok=True)
        pq.write_table(part, directory / f"fleet={fleet}" / f"part-{number:05}.parquet")


def generate(data):
    db = connect()
    db.execute(f"SET VARIABLE seed = {data['seed']}; {MACROS}")
    directory, row_count, file_count = Path(data["directory"]), data["rowCount"], data["fileCount"]
    spans = [(row_count * number // file_count, row_count * (number + 1) // file_count) for number in range(file_count)]
    if data.get("partitions"):
        write_partitions(db, data, directory, spans)
    else:
        for number, (first, last) in enumerate(spans):
            write_file(db, data, directory / f"part-{number:05}.parquet", first, last)


run_task(generate)
