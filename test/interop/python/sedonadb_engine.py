"""Serves queries of SedonaDB, which reads a table's data files but not its metadata."""

import re

import sedonadb
from serve import serve_calls

MULTIPLIERS = {"": 1, "K": 1e3, "M": 1e6}


def query_files(paths, where):
    """Returns the `id` of each row of the Parquet files `paths` that satisfies `where`, and the bytes scanned."""
    session = sedonadb.connect()
    session.read_parquet(paths).to_view("places")
    sql = f"SELECT id FROM places WHERE {where}"
    plan = session.sql(f"EXPLAIN ANALYZE {sql}").to_arrow_table()["plan"][0].as_py()
    number, prefix = re.search(r"bytes_scanned=([\d.]+) ?([KM]?)", plan).groups()
    return {"rows": session.sql(sql).to_arrow_table().to_pylist(), "bytes": float(number) * MULTIPLIERS[prefix]}


serve_calls({"query_files": query_files})
