"""Runs a Python statement with PyIceberg on one table of a directory catalog whose `s3://` objects are local files.

Usage: pyiceberg_edit.py <directory that stands for s3://> <table location> <statement>
"""

import sys
from pathlib import Path

import pyarrow as pa
import shapely
from fsspec.implementations.dirfs import DirFileSystem
from fsspec.implementations.local import LocalFileSystem
from pyarrow.fs import FSSpecHandler, PyFileSystem
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io.pyarrow import PyArrowFileIO
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.serializers import FromInputFile, ToOutputFile
from pyiceberg.table import CommitTableResponse, Table
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.table.update import update_table_metadata
from pyiceberg.types import BinaryType, IntegerType, NestedField, StringType

root, location, statement = sys.argv[1:]
metadata_directory = Path(root, location.removeprefix("s3://"), "metadata")
file_system = PyFileSystem(FSSpecHandler(DirFileSystem(root, LocalFileSystem(auto_mkdir=True))))
PyArrowFileIO._initialize_fs = lambda *_: file_system
io = PyArrowFileIO()


def get_metadata_location(version_offset):
    version = len(list(metadata_directory.glob("v*.metadata.json"))) + version_offset
    return f"{location}/metadata/v{version}.metadata.json"


def write_metadata(metadata):
    metadata_location = get_metadata_location(1)
    ToOutputFile.table_metadata(metadata, io.new_output(metadata_location))
    return metadata_location


class DirectoryCatalog(NoopCatalog):
    def commit_table(self, table, requirements, updates):
        metadata = update_table_metadata(table.metadata, updates, metadata_location=table.metadata_location)
        return CommitTableResponse(metadata=metadata, metadata_location=write_metadata(metadata))


def create_rows(start, end):
    """Returns the rows that source-files.ts defines for the ids from `start` up to and excluding `end`."""
    rows = [
        {
            "id": id,
            "name": f"row {id}",
            "geometry": shapely.Point(id * 37 % 101 - 50.5, id * 17 % 53 - 26.25).wkb,
            "region": "odd" if id // 10 % 2 else "even",
        }
        for id in range(start, end)
    ]
    return pa.Table.from_pylist(rows, table.schema().as_arrow())


if not metadata_directory.exists():
    columns = {"id": IntegerType(), "name": StringType(), "geometry": BinaryType(), "region": StringType()}
    schema = Schema(*(NestedField(index + 1, *column) for index, column in enumerate(columns.items())))
    write_metadata(new_table_metadata(schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, location, {}))

current_location = get_metadata_location(0)
current_metadata = FromInputFile.table_metadata(io.new_input(current_location))
table = Table(("db", "table"), current_metadata, current_location, io, DirectoryCatalog("directory"))
exec(statement)
