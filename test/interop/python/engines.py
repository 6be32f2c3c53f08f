"""Serves calls to PyIceberg, DuckDB, pyarrow and Shapely, with one JSON request and one reply per line."""

import functools
import operator
import os

import duckdb_engine
import pyarrow.parquet as pq
import shapely
import sources
from pyiceberg import expressions
from pyiceberg.catalog.glue import GlueCatalog
from pyiceberg.table import StaticTable
from serve import serve_calls
from values import parse_literal, to_plain_rows

ENDPOINT = os.environ["AWS_ENDPOINT_URL"]
S3 = {"s3.endpoint": ENDPOINT, "s3.region": os.environ["AWS_REGION"]}


def build_pyiceberg_condition(column, type, op, value=None, orNull=False):
    if op == "null":
        return expressions.IsNull(column)
    compare = {"=": expressions.EqualTo, "<=": expressions.LessThanOrEqual, ">=": expressions.GreaterThanOrEqual}[op]
    comparison = compare(column, parse_literal(type, value))
    return expressions.IsNull(column) | comparison if orNull else comparison


def scan_with_pyiceberg(metadata, where):
    conditions = (build_pyiceberg_condition(**condition) for condition in where)
    row_filter = functools.reduce(operator.and_, conditions, expressions.AlwaysTrue())
    scan = StaticTable.from_metadata(metadata, S3).scan(row_filter)
    return {"rows": to_plain_rows(scan.to_arrow()), "files": len(scan.plan_files())}


def commit_with_pyiceberg(table, statement):
    """Runs a Python statement on `table`, freshly loaded from Glue."""
    loaded = GlueCatalog("glue", **S3, **{"glue.endpoint": ENDPOINT}).load_table(table)
    exec(statement, {"table": loaded})


def read_parquet_rows(file):
    return to_plain_rows(pq.ParquetFile(file, arrow_extensions_enabled=True).read())


def convert_to_wkt(values):
    """Returns the hex WKB or EWKB `values` as WKT, at full precision."""
    return shapely.to_wkt(shapely.from_wkb(values), rounding_precision=-1).tolist()


def compute_intersections(values, windows):
    """Returns, for each hex WKB value, whether it intersects any of `windows`, each a bbox or WKT."""
    shapes = shapely.from_wkb(values)
    windows = [shapely.from_wkt(window) if isinstance(window, str) else shapely.box(*window) for window in windows]
    return functools.reduce(operator.or_, (shapely.intersects(shapes, window) for window in windows)).tolist()


serve_calls({**vars(sources), **vars(duckdb_engine), **globals()})
