"""The peers' jobs. The clock starts after imports and connection set-up, as it does for geoberg."""

import os
from pathlib import Path

from common import BOUNDS, build_scan, connect, get_geometry_sql, measure_job, quote_literal, run_task


def build_bbox_query(data):
    """The source with its geometry as `shape`, and the bbox columns: doubles rounded outward to float32."""
    bbox_columns = ", ".join(f"ST_{bound}(box)::DOUBLE AS geometry_{bound}" for bound in BOUNDS)
    return f"""(SELECT * EXCLUDE (box), {bbox_columns}
        FROM (SELECT *, {get_geometry_sql(data)} AS shape, ST_Extent_Approx(shape) AS box FROM {build_scan(data['directory'])}))"""


def duckdb_sort(data, output, rowGroupRows, level, memoryBytes=None):
    """The extent is given, so DuckDB is spared a pass over the data."""
    db = connect()
    if memoryBytes:
        db.execute(f"SET memory_limit = '{memoryBytes}B'; SET temp_directory = {quote_literal(output + '-spill')}")
    world = "{min_x: -180, min_y: -90, max_x: 180, max_y: 90}::BOX_2D"
    partitioned = data.get("partitions")
    return measure_job(lambda: db.execute(f"""
        COPY (
          SELECT * EXCLUDE (shape) FROM {build_bbox_query(data)}
          ORDER BY {'fleet,' if partitioned else ''} ST_Hilbert(shape, {world})
        ) TO {quote_literal(output if partitioned else output + '/sorted.parquet')}
        (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL {level}, ROW_GROUP_SIZE {rowGroupRows}
         {', PARTITION_BY fleet, WRITE_PARTITION_COLUMNS' if partitioned else ''})"""))


def sedonadb_sort(data, output, rowGroupRows, level):
    """sd_order is the key behind `to_parquet(sort_by=...)`. Lacking nextafter, the box is rounded to nearest."""
    import sedonadb

    sd = sedonadb.connect()
    sd.sql("SELECT sd_order(ST_Point(0, 0))").execute()
    shape = get_geometry_sql(data)
    bbox_columns = ", ".join(f"ST_{bound}({shape})::FLOAT::DOUBLE AS geometry_{bound}" for bound in BOUNDS)
    partitioned = data.get("partitions")

    def job():
        sd.read_parquet([str(path) for path in Path(data["directory"]).rglob("*.parquet")], partitioning=[]).to_view("source")
        sd.sql(f"SELECT *, {bbox_columns} FROM source ORDER BY {'fleet,' if partitioned else ''} sd_order({shape})").to_parquet(
            output if partitioned else output + "/sorted.parquet",
            partition_by="fleet" if partitioned else None,
            max_row_group_size=rowGroupRows,
            compression=f"zstd({level})",
        )

    return measure_job(job)


def geoparquet_io_sort(data, output, rowGroupRows, level):
    """`gpio sort hilbert`. It takes one file, which is made off the clock and given the bbox columns.

    Its own `--add-bbox` writes a whole temporary copy first and is many times slower.
    """
    from geoparquet_io.cli.main import cli

    for name in ("AWS_ENDPOINT_URL", "AWS_REGION", "AWS_DEFAULT_REGION"):
        del os.environ[name]  # With these, gpio wants DuckDB's S3 extension even for local files.
    joined = Path(output + "-source.parquet")
    connect().execute(f"COPY (SELECT * EXCLUDE (shape) FROM {build_bbox_query(data)}) TO {quote_literal(joined)}")
    arguments = ["sort", "hilbert", str(joined), output + "/sorted.parquet"]
    arguments += ["--compression", "zstd", "--compression-level", str(level), "--row-group-size", str(rowGroupRows)]
    timing = measure_job(lambda: cli(arguments, standalone_mode=False))
    joined.unlink()
    return timing


def pyiceberg_add_files(source, warehouse, catalogFile, endpoint=None):
    """Lists the source, creates a partitioned table from the first footer, and adds the files in one commit."""
    import pyarrow.parquet as pq
    from pyarrow import fs
    from pyiceberg.catalog.sql import SqlCatalog

    properties = {"s3.endpoint": endpoint, "s3.region": "us-east-1"} if endpoint else {}
    catalog = SqlCatalog("bench", uri=f"sqlite:///{catalogFile}", warehouse=warehouse, **properties)
    catalog.create_namespace("bench")
    store = fs.S3FileSystem(endpoint_override=endpoint, region="us-east-1") if endpoint else fs.LocalFileSystem()

    def job():
        listing = store.get_file_info(fs.FileSelector(source.removeprefix("s3://"), recursive=True))
        paths = [entry.path for entry in listing if entry.path.endswith(".parquet")]
        with catalog.create_table_transaction("bench.t", pq.read_schema(paths[0], filesystem=store)) as transaction:
            with transaction.update_spec() as spec:
                spec.add_identity("fleet")
            transaction.add_files([("s3://" if endpoint else "") + path for path in paths], check_duplicate_files=False)

    timing = measure_job(job)
    return {**timing, "rows": int(catalog.load_table("bench.t").current_snapshot().summary["total-records"])}


run_task(duckdb_sort, sedonadb_sort, geoparquet_io_sort, pyiceberg_add_files)
