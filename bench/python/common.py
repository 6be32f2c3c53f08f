"""What the benchmark's Python scripts share. Each is run as `script.py <task> < arguments.json` and prints JSON."""

import json
import os
import resource
import sys
import time
from importlib.resources import files
from pathlib import Path

import duckdb

BOUNDS = ("xmin", "ymin", "xmax", "ymax")


def offline_connect(*args, config=None, open_database=duckdb.connect, **kwargs):
    offline = {"autoinstall_known_extensions": False, "custom_extension_repository": os.devnull}
    return open_database(*args, config={**(config or {}), **offline}, **kwargs)


# geoparquet-io opens connections of its own, which would download extensions.
duckdb.connect = offline_connect


def connect():
    """DuckDB with the spatial extension, installed from its PyPI package so that nothing is downloaded."""
    db = duckdb.connect()
    db.install_extension(str(next(Path(str(files("duckdb_extension_spatial"))).rglob("*.duckdb_extension"))))
    db.execute("LOAD spatial; SET enable_progress_bar = false")
    return db


def quote_literal(value):
    return "'" + str(value).replace("'", "''") + "'"


def build_scan(directory):
    return f"read_parquet({quote_literal(directory + '/**/*.parquet')}, hive_types_autocast = false)"


def get_geometry_sql(data):
    """The SQL for a data set's geometry. GeoParquet footers make the WKB columns geometry already."""
    reader = {"wkb": "", "wkt": "ST_GeomFromText", "geojson": "ST_GeomFromGeoJSON"}[data["encoding"]]
    return f"{reader}(geometry)"


def measure_job(job):
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu, "peakBytes": peak}


def run_task(*tasks):
    task = {task.__name__: task for task in tasks}[sys.argv[1]]
    print(json.dumps(task(**json.load(sys.stdin))))
