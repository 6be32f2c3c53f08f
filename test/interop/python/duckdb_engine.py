"""Runs DuckDB. As a script, it serves these calls for the release of DuckDB in its environment."""

import functools
import importlib.resources

import duckdb
from serve import serve_calls
from values import parse_literal, to_plain_rows

# DuckDB 2.0 has no spatial extension yet.
IS_VERSION_1 = duckdb.__version__.startswith("1.")
EXTENSIONS = ["avro", "iceberg", "spatial"] if IS_VERSION_1 else ["avro", "iceberg"]


@functools.cache
def get_duckdb_connection():
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    connection = duckdb.connect(config={**offline, "threads": 1})
    for name in EXTENSIONS:
        directory = importlib.resources.files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(directory / f"{name}.duckdb_extension"))
    connection.execute("SET TimeZone = 'UTC'; SET enable_external_file_cache = false")
    connection.execute("SET arrow_lossless_conversion = true; CALL enable_logging('FileSystem', storage = 'memory')")
    return connection


def run_duckdb_sql(sql, parameters=()):
    connection = get_duckdb_connection()
    connection.execute("RESET enable_geoparquet_conversion; CALL truncate_duckdb_logs()")
    rows = to_plain_rows(connection.execute(sql, parameters).to_arrow_table())
    files, size = connection.execute(
        """SELECT count(DISTINCT path), coalesce(sum(bytes), 0) FROM duckdb_logs_parsed('FileSystem')
           WHERE op = 'READ' AND NOT regexp_matches(path, '[.](avro|json|text)$')"""
    ).fetchone()
    return {"rows": rows, "files": files, "bytes": size}


def scan_with_duckdb(metadata, where):
    conditions, parameters = ["true"], [metadata]
    for condition in where:
        column = '"' + condition["column"].replace('"', '""') + '"'
        predicates = [f"{column} IS NULL"] if condition["op"] == "null" or condition.get("orNull") else []
        if condition["op"] != "null":
            predicates.append(f"{column} {condition['op']} ?")
            parameters.append(parse_literal(condition["type"], condition["value"]))
        conditions.append(f"({' OR '.join(predicates)})")
    setup = "SET enable_geoparquet_conversion = false;" if IS_VERSION_1 else ""  # For files with GeoParquet metadata.
    return run_duckdb_sql(f"{setup} FROM iceberg_scan(?) WHERE {' AND '.join(conditions)}", parameters)


if __name__ == "__main__":
    serve_calls(globals())
