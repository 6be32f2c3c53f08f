"""Runs before the manual's DuckDB examples: installs the pinned extensions, with downloads turned off."""

import importlib.resources

import duckdb

duckdb.sql("SET autoinstall_known_extensions = false; SET extension_directory = '.duckdb'")
for name in ("avro", "iceberg", "spatial"):
    directory = importlib.resources.files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
    duckdb.install_extension(str(directory / f"{name}.duckdb_extension"))
