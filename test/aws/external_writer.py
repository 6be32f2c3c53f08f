"""PyIceberg on a Glue table: external_writer.py <read | create | touch> db.table [argument...]"""

import json
import os
import sys

import pyarrow as pa
from pyiceberg.catalog.glue import GlueCatalog

endpoint = os.environ["AWS_ENDPOINT_URL"]
catalog = GlueCatalog("glue", **{"glue.endpoint": endpoint, "s3.endpoint": endpoint, "s3.region": os.environ["AWS_REGION"]})


def read(table, *columns):
    rows = catalog.load_table(table).scan().to_arrow().to_pylist()
    return sorted([row[column] for column in columns] for row in rows)


def create(table, location, rows):
    data = pa.Table.from_pylist([{"id": id, "geom": bytes.fromhex(geom)} for id, geom in json.loads(rows)])
    catalog.create_table(table, data.schema, location).append(data)


def touch(table):
    catalog.load_table(table).transaction().set_properties(touched="yes").commit_transaction()


json.dump(globals()[sys.argv[1]](*sys.argv[2:]), sys.stdout, default=bytes.hex)
