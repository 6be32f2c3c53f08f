"""Verifies and measures every tool's output with DuckDB, which is also the peer for queries."""

import io
import time

from fsspec.implementations.local import LocalFileSystem

from common import BOUNDS, build_scan, connect, get_geometry_sql, quote_literal, run_task


def compute_fingerprint(directory, source):
    """Returns the count and an order-independent hash of the rows in a directory, over the columns that the source has."""
    db = connect()
    db.execute("SET enable_geoparquet_conversion = false")
    columns = ", ".join(f'"{name}"' for name, *_ in db.sql(f"DESCRIBE FROM {build_scan(source)}").fetchall())
    return db.sql(f"SELECT count(*) || ' rows, hash ' || sum(hash({columns})) FROM {build_scan(directory)}").fetchone()[0]


def list_centers(data, count):
    """Returns a vertex of each of the first `count` rows, which are in no spatial order."""
    point = f"ST_Dump(ST_Points({get_geometry_sql(data)}))[1].geom"
    return connect().sql(f"SELECT ST_X(p), ST_Y(p) FROM (SELECT {point} AS p FROM {build_scan(data['directory'])} LIMIT {count})").fetchall()


def read_row_groups(directory):
    """Returns each row group's row count, and its bounding box from the statistics of the bbox columns."""
    bounds = ", ".join(
        f"any_value(stats_{bound[1:]}_value) FILTER (path_in_schema = 'geometry_{bound}')::DOUBLE AS {bound}" for bound in BOUNDS
    )
    return connect().sql(f"""
        SELECT any_value(row_group_num_rows) AS rows, {bounds}
        FROM parquet_metadata({quote_literal(directory + '/**/*.parquet')}) GROUP BY file_name, row_group_id
    """).to_arrow_table().to_pylist()


def build_window_query(data, directory, window):
    west, south, east, north = (f"{edge!r}::DOUBLE" for edge in window)
    return f"""
        FROM {build_scan(directory)}
        WHERE geometry_xmin <= {east} AND geometry_xmax >= {west} AND geometry_ymin <= {north} AND geometry_ymax >= {south}
          AND ST_Intersects({get_geometry_sql(data)}, ST_MakeEnvelope({west}, {south}, {east}, {north}))"""


class CountedFile(io.FileIO):
    sizes = []

    def read(self, size=-1):
        chunk = super().read(size)
        CountedFile.sizes.append(len(chunk))
        return chunk


class CountedFileSystem(LocalFileSystem):
    """DuckDB's own count of bytes read leaves out Parquet pages."""

    protocol = "counted"

    @classmethod
    def _strip_protocol(cls, path):
        return path.removeprefix("counted://")

    def _open(self, path, *_, **__):
        return CountedFile(self._strip_protocol(path))


def measure_window_bytes(data, directory, windowSets):
    """Returns the rows found and bytes read by each set of windows, with the footers cached and the data not."""
    db = connect()
    db.register_filesystem(CountedFileSystem())
    db.execute("SET parquet_metadata_cache = true; SET enable_external_file_cache = false")

    def measure_set(windows):
        CountedFile.sizes.clear()
        queries = (build_window_query(data, "counted://" + directory, window) for window in windows)
        return {"rows": sum(db.execute(query).to_arrow_table().num_rows for query in queries), "bytes": sum(CountedFile.sizes)}

    measure_set(windowSets[0][:1])
    return [measure_set(windows) for windows in windowSets]


def time_queries(queries):
    """Returns each query's Arrow table and the seconds to fetch it, in a second pass with every cache on."""
    db = connect()
    db.execute("SET parquet_metadata_cache = true")
    for _ in range(2):
        tables, seconds = [], []
        for query in queries:
            start = time.perf_counter()
            tables.append(db.execute(query).to_arrow_table())
            seconds.append(time.perf_counter() - start)
    return tables, seconds


def measure_window_times(data, directory, windows, where="true"):
    tables, seconds = time_queries([f"{build_window_query(data, directory, window)} AND {where}" for window in windows])
    return {"rows": sum(table.num_rows for table in tables), "seconds": seconds}


def build_nearest_query(directory, x, y):
    """Only the geometry is read to find the ten nearest points, which is faster than sorting whole rows."""
    scan = f"read_parquet({quote_literal(directory + '/sorted.parquet')}, file_row_number = true)"
    haversine = f"""sin(radians(ST_Y(geometry) - {y!r}) / 2) ** 2
        + cos(radians(ST_Y(geometry))) * cos(radians({y!r})) * sin(radians(ST_X(geometry) - {x!r}) / 2) ** 2"""
    nearest = f"SELECT file_row_number, 2 * 6371008.8 * asin(sqrt({haversine})) AS meters FROM {scan} ORDER BY meters LIMIT 10"
    return f"FROM {scan} JOIN ({nearest}) USING (file_row_number) ORDER BY meters"


def measure_nearest_times(directory, points):
    tables, seconds = time_queries([build_nearest_query(directory, *point) for point in points])
    return {"meters": sum(sum(table["meters"].to_pylist()) for table in tables), "seconds": seconds}


run_task(compute_fingerprint, list_centers, read_row_groups, measure_window_bytes, measure_window_times, measure_nearest_times)
