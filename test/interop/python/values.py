"""Converts Arrow values to the plain JSON form that every reader in this suite reports; see support/readers.ts."""

import datetime
import decimal
import math
import uuid

import pyarrow as pa
from pyarrow import types

NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def to_plain_rows(table):
    columns = [[to_plain(scalar) for scalar in column] for column in table.columns]
    return [dict(zip(table.column_names, row)) for row in zip(*columns)]


def to_plain(scalar):
    arrow_type = scalar.type
    if not scalar.is_valid:
        return None
    if arrow_type == pa.bool8():
        return scalar.as_py()
    if arrow_type == pa.uuid():
        return str(scalar.as_py())
    if isinstance(arrow_type, pa.BaseExtensionType) or types.is_dictionary(arrow_type):
        return to_plain(scalar.value)
    if types.is_struct(arrow_type):
        return {field.name: to_plain(scalar[index]) for index, field in enumerate(arrow_type)}
    if types.is_map(arrow_type):
        return sorted(([to_plain(pair[0]), to_plain(pair[1])] for pair in scalar.values), key=lambda pair: str(pair[0]))
    if types.is_nested(arrow_type):
        return [to_plain(item) for item in scalar.values]
    if types.is_timestamp(arrow_type) or types.is_time(arrow_type):
        return str(scalar.value * NANOS[arrow_type.unit])
    if types.is_date(arrow_type) or types.is_duration(arrow_type):
        return str(scalar.value)
    value = scalar.as_py()
    if types.is_floating(arrow_type):
        return float(value) if math.isfinite(value) else {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[str(value)]
    if types.is_decimal(arrow_type):
        return format(value, "f")
    if types.is_integer(arrow_type):
        return str(value)
    return value.hex() if isinstance(value, bytes) else value


def parse_literal(iceberg_type, value):
    """Returns the plain JSON `value` as a Python value of `iceberg_type`."""
    name = iceberg_type.split("(")[0].split("[")[0]
    epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc if name == "timestamptz" else None)
    if name in ("timestamp", "timestamptz", "time"):
        timestamp = epoch + datetime.timedelta(microseconds=int(value) // 1000)
        return timestamp.time() if name == "time" else timestamp
    if name == "date":
        return epoch.date() + datetime.timedelta(days=int(value))
    return {
        "int": int,
        "long": int,
        "float": float,
        "double": float,
        "decimal": decimal.Decimal,
        "binary": bytes.fromhex,
        "fixed": bytes.fromhex,
        "uuid": uuid.UUID,
        "boolean": bool,
        "string": str,
    }[name](value)
