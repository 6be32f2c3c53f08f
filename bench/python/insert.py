"""The input files of the insert section, and DuckDB loading them."""

from common import build_scan, connect, measure_job, quote_literal, run_task

GEOMETRY_READERS = {"parquet": "geometry", "csv": "ST_GeomFromText(geometry)", "ndjson": "ST_GeomFromGeoJSON(to_json(geometry))"}


def write_input(data, path, rowCount):
    """Writes the first rows of `data` in the format of the extension of `path`. In CSV, nested values are JSON."""
    db = connect()
    rows = db.sql(f"FROM {build_scan(data['directory'])} LIMIT {rowCount}")
    replacements = ["ST_AsGeoJSON(geometry) AS geometry" if path.endswith("json") else "geometry AS geometry"]
    if path.endswith("csv"):
        replacements += [f'to_json("{name}") AS "{name}"' for name, kind in zip(rows.columns, rows.types) if kind.id in ("struct", "list", "map")]
    db.execute(f"COPY (SELECT * REPLACE ({', '.join(replacements)}) FROM rows) TO {quote_literal(path)}")


def load_file(path, database):
    """Loads `path` into a table of a new database file, with its geometry parsed."""
    db = connect()
    db.execute(f"ATTACH {quote_literal(database)} AS target (STORAGE_VERSION 'latest')")
    geometry = GEOMETRY_READERS[path.rsplit(".", 1)[1]]
    return measure_job(lambda: db.execute(
        f"CREATE TABLE target.t AS SELECT * REPLACE ({geometry} AS geometry) FROM {quote_literal(path)}; CHECKPOINT target"))


run_task(write_input, load_file)
