"""Writes two Parquet files for each kind of type drift into <directory>/<kind>/, with the writers' default settings."""

import pathlib
import sys
from datetime import timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

TEN_MINUTES = [timedelta(minutes=10)] * 2
WRITERS = {
    "pandas": lambda columns, path: pd.DataFrame(columns).to_parquet(path),
    "polars": lambda columns, path: pl.DataFrame(columns).write_parquet(path),
    "pyarrow": lambda columns, path: pq.write_table(pa.table(columns), path),
}
KINDS = {
    "missing-integer": ("pandas", {"v": [3, 4]}, {"v": [3, None]}),
    "fraction": ("pandas", {"v": [3, 4]}, {"v": [3, 0.5]}),
    "all-null": ("pandas", {"v": [float("nan")] * 2}, {"v": ["a", "b"]}),
    "empty-lists": ("pandas", {"v": [[], None]}, {"v": [[1], [2]]}),
    "decimals": ("polars", {"v": [Decimal("1.5")] * 2}, {"v": [Decimal("1.25"), None]}),
    "case": ("pandas", {"v": ["a", "b"]}, {"v": ["c", "d"], "V": ["C", "D"]}),
    "durations": (
        "pyarrow",
        {"v": pa.array(TEN_MINUTES, pa.duration("us"))},
        {"v": pa.array(TEN_MINUTES, pa.duration("ns"))},
    ),
}

for kind, (writer, *files) in KINDS.items():
    directory = pathlib.Path(sys.argv[1], kind)
    directory.mkdir()
    for index, columns in enumerate(files):
        common = {"id": [2 * index, 2 * index + 1], "geom": ["POINT (1 2)"] * 2}
        WRITERS[writer]({**common, **columns}, directory / f"{index}.parquet")
