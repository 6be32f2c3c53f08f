"""Runs one command of PyIceberg's REST client, DuckDB or botocore per JSON line of stdin, and prints one line for each."""
import importlib.resources
import json
import struct
import sys

import duckdb
import pyarrow as pa
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.types import StringType

catalog = RestCatalog("client", uri=sys.argv[1])


def build_rows(ids):
    points = [struct.pack("<BIdd", 1, 1, index % 170, index % 80) for index in ids]
    return pa.table({"id": pa.array(ids, pa.int64()), "geom": pa.array(points, pa.binary())})


def create_table(name, format_version=2):
    catalog.create_namespace_if_not_exists(name.rsplit(".", 1)[0])
    catalog.create_table(name, build_rows([]).schema, properties={"format-version": format_version})


def append_rows(name, ids):
    catalog.load_table(name).append(build_rows(ids))


def add_column(name):
    catalog.load_table(name).update_schema().add_column("note", StringType()).commit()


def create_tag(name):
    table = catalog.load_table(name)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "kept").commit()


def read_rows(name, columns):
    return sorted(catalog.load_table(name).scan(selected_fields=columns).to_arrow().to_pylist(), key=lambda row: row["id"])


def list_snapshot_ids(name):
    return [str(snapshot.snapshot_id) for snapshot in catalog.load_table(name).snapshots()]


def read_ids_with_duckdb(sql):
    connection = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
    for name in ("avro", "httpfs", "iceberg", "spatial"):
        directory = importlib.resources.files(f"duckdb_extension_{name}") / "extensions" / f"v{duckdb.__version__}"
        connection.load_extension(str(directory / f"{name}.duckdb_extension"))
    return sorted(connection.execute(sql).to_arrow_table()["id"].to_pylist())


def compute_signature(request, service, region, secret_key):
    signed = AWSRequest(request["method"], request["url"], request["headers"], request["body"].encode())
    signed.context["timestamp"] = request["headers"]["x-amz-date"]
    signer = SigV4Auth(Credentials("unused", secret_key), service, region)
    return signer.signature(signer.string_to_sign(signed, signer.canonical_request(signed)), signed)


for line in sys.stdin:
    function_name, *arguments = json.loads(line)
    print(json.dumps(globals()[function_name](*arguments)), flush=True)
