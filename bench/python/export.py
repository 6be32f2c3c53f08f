"""DuckDB's side of a full export: the nearest equivalent of each of geoberg's formats."""

import pyarrow as pa
from common import BOUNDS, build_scan, connect, get_geometry_sql, measure_job, quote_literal, run_task


def export_rows(data, directory, format, output, level):
    db = connect()
    shape = get_geometry_sql(data)
    stored = build_scan(directory)
    bbox_columns = ", ".join(f"geometry_{bound}" for bound in BOUNDS)
    rows = f"(SELECT * EXCLUDE ({bbox_columns}) FROM {stored})"

    def write_arrow():
        batches = db.execute(f"FROM {rows}").to_arrow_reader(65536)
        with pa.ipc.new_stream(output, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)

    if format == "arrow":
        return measure_job(write_arrow)
    properties = ", ".join(f'"{name}": "{name}"' for name in db.sql(f"FROM {rows}").columns if name != "geometry")
    covering = ", ".join(f"{bound}: geometry_{bound}" for bound in BOUNDS)
    query, options = {
        "csv": (f"FROM {rows}", "FORMAT csv"),
        "ndjson": (f"SELECT * REPLACE (ST_AsGeoJSON({shape}) AS geometry) FROM {rows}", "FORMAT json"),
        "geojson": (
            f"SELECT 'Feature' AS type, ST_AsGeoJSON({shape}) AS geometry, {{{properties}}} AS properties FROM {rows}",
            "FORMAT json, ARRAY",
        ),
        "geoparquet": (
            f"SELECT * EXCLUDE ({bbox_columns}) REPLACE ({shape} AS geometry), {{{covering}}} AS bbox FROM {stored}",
            f"FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL {level}",
        ),
        "postgres": (
            f"SELECT * REPLACE (ST_AsHEXWKB({shape}) AS geometry) FROM {rows}",
            "FORMAT csv, DELIMITER '\t', NULLSTR '\\N', HEADER false",
        ),
    }[format]
    return measure_job(lambda: db.execute(f"COPY ({query}) TO {quote_literal(output)} ({options})"))


run_task(export_rows)
