"""Writes seeded sources with pandas, GeoPandas, pyarrow and polars at their defaults, and SQL that does so in DuckDB.

Each source is a few batches of Python records. The writer infers the types of each batch, as a daily export would.
Prints the sources as JSON, with the records in the plain form of values.py.
"""

import datetime
import json
import pathlib
import random
import sys
import zoneinfo
from decimal import Decimal

import geopandas as gpd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from values import to_plain

BATCH_COUNT, ROWS_PER_BATCH = 3, 8
WORDS = ["harbor", "école", "o'clock", "東京", "main street"]
BERLIN = zoneinfo.ZoneInfo("Europe/Berlin")


def generate_time(rng):
    return datetime.datetime(2024, 6, 1) + datetime.timedelta(seconds=rng.randrange(10**6), microseconds=rng.randrange(10**6))


def generate_point(rng):
    return shapely.Point(rng.randrange(-1800, 1800) / 10, rng.randrange(-800, 800) / 10)


# Each function returns the columns of one record, given the batch index and the row index within the batch.
SCENARIOS = {
    "scalars": lambda rng, batch, row: {"n": rng.randrange(-(2**40), 2**40), "x": rng.random(), "s": rng.choice(WORDS), "b": row % 2 == 0},
    "timestamps and dates": lambda rng, batch, row: {"at": generate_time(rng), "day": generate_time(rng).date()},
    "timestamps with a zone": lambda rng, batch, row: {"at": generate_time(rng).replace(tzinfo=BERLIN)},
    "a missing integer": lambda rng, batch, row: {"floors": None if (batch, row) == (1, 3) else rng.randrange(50)},
    "integers then fractions": lambda rng, batch, row: {"height": rng.randrange(50) + (0.5 if batch == 1 else 0)},
    "integers then text": lambda rng, batch, row: {"number": f"{rng.randrange(99)}a" if batch == 1 else rng.randrange(99)},
    "nulls then text": lambda rng, batch, row: {"note": rng.choice(WORDS) if batch == 1 else None},
    "nulls then timestamps": lambda rng, batch, row: {"closed": generate_time(rng) if batch == 1 else None},
    "decimals of growing scale": lambda rng, batch, row: {"price": Decimal(rng.randrange(1, 10**4)).scaleb(-1 - batch)},
    "lists and structs": lambda rng, batch, row: {
        "tags": rng.sample(WORDS, row % 3 if batch else 0),
        "address": {"street": rng.choice(WORDS), "floor": rng.randrange(9) if batch else None},
    },
    "added and dropped columns": lambda rng, batch, row: {f"c{batch}": rng.choice(WORDS), f"c{batch + 1}": rng.choice(WORDS)},
    "categories": lambda rng, batch, row: {"category": rng.choice(WORDS[: 2 + batch])},
    "partitions": lambda rng, batch, row: {"month": 8 + 2 * batch + row % 2, "s": rng.choice(WORDS)},
    "WKT with missing values": lambda rng, batch, row: {"geometry": generate_point(rng).wkt if row % 4 else None},
}


def encode_geometry(records):
    return [{name: value.wkb if isinstance(value, shapely.Geometry) else value for name, value in record.items()} for record in records]


def convert_categories(frame):
    return frame.astype({"category": "category"}) if "category" in frame else frame


def write_with_pandas(records, directory, name):
    frame = convert_categories(pd.DataFrame(encode_geometry(records)))
    if "month" in frame:
        frame.to_parquet(directory, partition_cols=["month"])
    else:
        frame.to_parquet(directory / name)


def write_with_geopandas(records, directory, name):
    is_text = any(isinstance(record["geometry"], str) for record in records)
    frame = convert_categories(pd.DataFrame(records))
    frame = gpd.GeoDataFrame(frame, geometry=gpd.GeoSeries.from_wkt(frame.geometry) if is_text else "geometry", crs="EPSG:4326")
    if is_text:
        frame.to_wkt().to_parquet(directory / name)
    elif "month" in frame:
        for month, group in frame.groupby("month"):
            (directory / f"month={month}").mkdir()
            group.reset_index(drop=True).to_parquet(directory / f"month={month}" / name)
    else:
        frame.to_parquet(directory / name)


def write_with_pyarrow(records, directory, name):
    table = pa.Table.from_pylist(encode_geometry(records))
    if "category" in table.column_names:
        table = table.drop_columns("category").append_column("category", table["category"].dictionary_encode())
    if "month" in table.column_names:
        pq.write_to_dataset(table, directory, partition_cols=["month"])
    else:
        pq.write_table(table, directory / name)


def write_with_polars(records, directory, name):
    frame = pl.DataFrame(encode_geometry(records))
    if "category" in frame:
        frame = frame.cast({"category": pl.Categorical})
    if "month" in frame:
        frame.write_parquet(directory, partition_by="month")
    else:
        frame.write_parquet(directory / name)


def format_literal(value):
    """Returns `value` as a DuckDB literal."""
    match value:
        case None:
            return "NULL"
        case str():
            return "'" + value.replace("'", "''") + "'"
        case float():
            return f"{value!r}::DOUBLE"
        case datetime.datetime():
            return f"{'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'} '{value}'"
        case datetime.date():
            return f"DATE '{value}'"
        case shapely.Geometry():
            return f"'{value.wkt}'::GEOMETRY"
        case list():
            return f"[{', '.join(map(format_literal, value))}]"
        case dict():
            return "{" + ", ".join(f"'{key}': {format_literal(field)}" for key, field in value.items()) + "}"
    return str(value)


def build_duckdb_sql(records, directory, name):
    columns = records[0].keys()
    rows = ", ".join(f"({', '.join(map(format_literal, record.values()))})" for record in records)
    replacement = f"REPLACE (category::ENUM({', '.join(map(format_literal, WORDS))}) AS category)" if "category" in columns else ""
    names = ", ".join(f'"{column}"' for column in columns)
    path, options = (directory, ", PARTITION_BY (month)") if "month" in columns else (directory / name, "")
    return f"COPY (SELECT * {replacement} FROM (VALUES {rows}) t({names})) TO {format_literal(str(path))} (FORMAT parquet{options})"


WRITERS = {
    "pandas": write_with_pandas,
    "GeoPandas": write_with_geopandas,
    "pyarrow": write_with_pyarrow,
    "polars": write_with_polars,
    "DuckDB": build_duckdb_sql,
}


def write_source(root, seed, writer, scenario):
    """Writes each batch into a directory of its own. Returns those, any SQL still to run, and the expected rows."""
    rng = random.Random(f"{seed} {writer} {scenario}")
    source = {"writer": writer, "scenario": scenario, "directories": [], "statements": [], "rows": []}
    for batch in range(BATCH_COUNT):
        records = [
            {"id": batch * ROWS_PER_BATCH + row, "geometry": generate_point(rng), **SCENARIOS[scenario](rng, batch, row)}
            for row in range(ROWS_PER_BATCH)
        ]
        directory = root / writer / scenario / str(batch)
        directory.mkdir(parents=True)
        statement = WRITERS[writer](records, directory, f"{batch}.parquet")
        source["directories"].append(str(directory))
        source["statements"] += [statement] if statement else []
        source["rows"] += [{name: to_plain(pa.scalar(value)) for name, value in record.items()} for record in encode_geometry(records)]
    return source


root, seed = pathlib.Path(sys.argv[1]), sys.argv[2]
print(json.dumps([write_source(root, seed, writer, scenario) for writer in WRITERS for scenario in SCENARIOS]))
