"""Writes Parquet sources with pyarrow."""

import datetime
import json
import os
import pathlib
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import shapely

ENCODERS = {
    "wkb": lambda shapes: shapely.to_wkb(shapes, flavor="iso"),
    "ewkb": lambda shapes: shapely.to_wkb(shapely.set_srid(shapes, 4326), include_srid=True),
    "wkt": lambda shapes: shapely.to_wkt(shapes, rounding_precision=-1),
    "geojson": shapely.to_geojson,
}


def write_file(table, directory, name, **options):
    path = os.path.join(directory, name)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def write_places(directory, name, first, count, encoding="wkb"):
    """Writes `count` points, lines and triangles, some null or empty. Returns the file, and hex WKB by id."""
    rng = random.Random(first)

    def generate_shape(id):
        x, y = rng.uniform(-180, 178), rng.uniform(-80, 80)
        # Shapely's WKT drops the last digit of some doubles.
        corners = [(round(x + right, 7), round(y + up, 7)) for right, up in ((0, 0), (2, 1), (0, 2))]
        if id % 100 == 99:
            return None if id % 200 == 99 else shapely.MultiPolygon()
        return (shapely.Point(corners[0]), shapely.LineString(corners), shapely.Polygon(corners))[id % 3]

    ids = list(range(first, first + count))
    shapes = [generate_shape(id) for id in ids]
    table = pa.table(
        {
            "id": ids,
            "name": [rng.randbytes(40).hex() for _ in ids],
            "brand": [{"names": {"primary": f"brand {id % 7}"}, "sites": ["a", None][: id % 3]} for id in ids],
            "tags": pa.array([[("n", id)] if id % 2 else None for id in ids], pa.map_(pa.string(), pa.int64())),
            "geometry": ENCODERS[encoding](shapes),
        }
    )
    return {"file": write_file(table, directory, name), "wkb": dict(zip(ids, shapely.to_wkb(shapes, hex=True)))}


def build_file(columns, name=None, partition=None, ids=None, metadata=None, hive=False, **options):
    partition = partition or {}
    return dict(columns=columns, name=name, partition=partition, ids=ids, metadata=metadata, hive=hive, options=options)


def build_single_file(type, values, **options):
    return [build_file({"v": pa.array([*values, None], type)}, **options)]


def build_file_per_type(*types, values=(1, 2)):
    return [build_file({"v": pa.array([value * (index + 1) for value in values], type)}) for index, type in enumerate(types)]


def build_partitions(*pairs):
    return [build_file({"v": [1, 2]}, f"k={directory}/0.parquet", {"k": value}) for directory, value in pairs]


TIMESTAMPS = [datetime.datetime(1969, 7, 20, 20, 17, 40, 123000), datetime.datetime(2024, 2, 29, 12)]
TIMES = [timestamp.time() for timestamp in TIMESTAMPS]
AMOUNTS = [Decimal("-12.34"), Decimal("567.89")]
TEXT = ["", "a" * 40, "z\U0010ffff" * 20, "\uff5e", "\U0001f30d"]
MIXED = {"i": [-5, 7, None], "d": [0.5, -2.25, None], "s": ["a", "é", None], "b": [True, False, None]}
GEO = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB", "geometry_types": []}}}
PAIR = pa.struct([("a", pa.int32()), ("b", pa.string())])

KINDS = {
    **{f"int{n}": build_single_file(f"int{n}", [-(2 ** (n - 1)), 2 ** (n - 1) - 1]) for n in (8, 16, 32, 64)},
    **{f"uint{n}": build_single_file(f"uint{n}", [1, 2**n - 1]) for n in (8, 16, 32, 64)},
    **{f"float{n}": build_single_file(f"float{n}", [-0.0, 1.5, float("nan"), float("-inf")]) for n in (16, 32, 64)},
    **{f"timestamp in {unit}": build_single_file(pa.timestamp(unit), TIMESTAMPS) for unit in ("ms", "us", "ns")},
    **{f"UTC timestamp in {unit}": build_single_file(pa.timestamp(unit, "UTC"), TIMESTAMPS) for unit in ("ms", "us")},
    "INT96": build_single_file(pa.timestamp("ns"), TIMESTAMPS, use_deprecated_int96_timestamps=True, store_schema=False),
    "time in ms": build_single_file(pa.time32("ms"), TIMES),
    "time in us": build_single_file(pa.time64("us"), TIMES),
    "date": build_single_file(pa.date32(), [timestamp.date() for timestamp in TIMESTAMPS]),
    **{f"decimal({n}) as bytes": build_single_file(pa.decimal128(n, 2), AMOUNTS) for n in (9, 38)},
    **{f"decimal({n}) as integer": build_single_file(pa.decimal128(n, 2), AMOUNTS, store_decimal_as_integer=True) for n in (9, 18)},
    "long and astral text": build_single_file(pa.string(), TEXT),
    "binary": build_single_file(pa.binary(), [b"", b"\x7f", b"\xff" * 40]),
    "fixed": build_single_file(pa.binary(3), [b"\x00\x01\x02", b"\xff\xfe\xfd"]),
    "uuid": build_single_file(pa.uuid(), [uuid.UUID(int=1).bytes, uuid.UUID(int=2**128 - 2).bytes]),
    "JSON": build_single_file(pa.json_(), ['{"a":1}', "[]"]),
    "null type": build_single_file(pa.null(), [None]),
    "Arrow dictionary": build_single_file(pa.dictionary(pa.int8(), pa.string()), ["a", "b"]),
    "Arrow duration": build_single_file(pa.duration("s"), [1, 2]),
    "Arrow time zone": build_single_file(pa.timestamp("us", "Asia/Tokyo"), TIMESTAMPS),
    "Arrow string_view": build_single_file(pa.string_view(), TEXT),
    "Arrow binary_view": build_single_file(pa.binary_view(), [b"a", b"\xff" * 40]),
    "Arrow list of string_view": build_single_file(pa.list_(pa.string_view()), [["a"], []]),
    "Arrow large types": build_single_file(pa.large_list(pa.large_string()), [["a"], []]),
    "Arrow fixed-size list": [build_file({"v": pa.array([[1, 2], [3, 4]], pa.list_(pa.int32(), 2))})],
    "list items named item": build_single_file(pa.list_(PAIR), [[(1, "a"), None], []], use_compliant_nested_type=False),
    "Hive's list of ints": build_single_file(pa.list_(pa.int32()), [[1, None], []], hive=True, store_schema=False),
    "Hive's list of structs": build_single_file(pa.list_(PAIR), [[(1, "a"), None], []], hive=True, store_schema=False),
    "Hive's list of lists": build_single_file(pa.list_(pa.list_(PAIR)), [[[(1, "a")], []]], hive=True, store_schema=False),
    "lists of lists": build_single_file(pa.list_(pa.list_(pa.int32())), [[[1], [], None, [2, None]], []]),
    "map of structs": build_single_file(pa.map_(pa.string(), PAIR), [[("k", (1, "a")), ("n", None)], []]),
    "struct of nulls": build_single_file(PAIR, [(None, None), (1, "a")]),
    **{f"codec {name}": [build_file(MIXED, compression=name)] for name in ("none", "gzip", "brotli", "lz4", "zstd")},
    "data page v2": [build_file(MIXED, data_page_version="2.0", use_dictionary=False)],
    "delta encodings": [
        build_file(MIXED, use_dictionary=False, column_encoding={"i": "DELTA_BINARY_PACKED", "s": "DELTA_BYTE_ARRAY"})
    ],
    "byte stream split": [build_file(MIXED, use_dictionary=False, use_byte_stream_split=["d", "i"])],
    "byte stream split of doubles": [build_file(MIXED, use_dictionary=False, use_byte_stream_split=["d"])],
    "no statistics": [build_file(MIXED, write_statistics=False)],
    "row groups of one row": [build_file(MIXED, row_group_size=1, write_page_index=True)],
    "GeoParquet metadata": [build_file(MIXED, metadata={"geo": json.dumps(GEO)})],
    "no extension": [build_file(MIXED, "20240101_abc")],
    "a file with no rows": [build_file({"v": [1]}), build_file({"v": pa.array([], pa.int64())})],
    "names with punctuation": [build_file({"a b": [1], "c:d": [2], "é": [3], "9": [4]})],
    "120 columns": [build_file({f"c{index}": [index] for index in range(120)})],
    "a name with a dot": [build_file({"a.b": [1], "c": [{"d.e": 2}]})],
    "field ids of its own": [build_file({"a": [1], "b": [2]}, ids={"a": 3, "b": 1, "geometry": 2})],
    "field ids on some columns": [build_file({"a": [1], "b": [2]}, ids={"b": 1})],
    "field ids that differ by file": [
        build_file({"a": [1], "b": [2]}, ids={"a": 1, "b": 2, "geometry": 3}),
        build_file({"a": [3], "b": [4]}, ids={"a": 2, "b": 1, "geometry": 3}),
    ],
    "columns added and reordered": [build_file({"a": [1], "b": ["x"]}), build_file({"c": [0.5], "b": ["y"], "a": [2]})],
    "struct fields added": [build_file({"s": [{"a": 1}, None]}), build_file({"s": [{"b": "x", "a": 2}]})],
    "struct fields all different": [build_file({"s": [{"a": 1}, None]}), build_file({"s": [{"b": "x"}, None]})],
    "names in two cases": [build_file({"name": ["a"], "s": [{"x": 1}]}), build_file({"NAME": ["b"], "s": [{"X": 2}]})],
    "int then bigint": build_file_per_type(pa.int32(), pa.int64()),
    "float then double": build_file_per_type(pa.float32(), pa.float64(), values=(0.1, 2.5)),
    "a wider decimal": build_file_per_type(pa.decimal128(9, 2), pa.decimal128(20, 2), values=AMOUNTS),
    "null type then int": [build_file({"v": pa.nulls(2)}), build_file({"v": [1, 2]})],
    "partition values with escapes": build_partitions(("a%2Fb", "a/b"), ("a+b c", "a+b c"), ("é", "é"), ("00", "00")),
    "a null partition": build_partitions(("__HIVE_DEFAULT_PARTITION__", None), ("a", "a")),
    "a partition key that is a column": [build_file({"k": [key]}, f"k={key}/0.parquet") for key in "ab"],
    "a partition key with a dash": [build_file({"v": [1]}, "the-key=a/0.parquet", {"the-key": "a"})],
    "a path with # and ?": [build_file(MIXED, "a#b?c.parquet")],
}


def write_kinds(directory):
    """Writes a source with a point column for each of KINDS. Returns its directory and files, by kind."""
    return {kind: write_kind(os.path.join(directory, str(index)), files) for index, (kind, files) in enumerate(KINDS.items())}


def write_kind(directory, files):
    written = []
    for index, spec in enumerate(files):
        table = pa.table(spec["columns"])
        points = [shapely.Point(index, row).wkb for row in range(len(table))]
        table = table.append_column("geometry", pa.array(points, pa.binary()))
        ids = spec["ids"] or {}
        fields = [f.with_metadata({"PARQUET:field_id": str(ids[f.name])}) if f.name in ids else f for f in table.schema]
        table = pa.table(table.columns, schema=pa.schema(fields, spec["metadata"]))
        path = write_file(table, directory, spec["name"] or f"{index}.parquet", **spec["options"])
        if spec["hive"]:
            rename_lists_as_hive(path)
        written.append({"file": path, "partition": spec["partition"]})
    return {"directory": directory, "files": written}


def rename_lists_as_hive(path):
    """Patches Hive's list field names into the footer of `path`, where a name is its length and then its bytes."""
    data = pathlib.Path(path).read_bytes()
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    footer = data[start:-8].replace(b"\x04list", b"\x03bag").replace(b"\x07element", b"\x0darray_element")
    pathlib.Path(path).write_bytes(data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1")


def write_point_file(directory):
    """Writes a file with one point, so that `directory` has the geometry column that a source needs."""
    return write_file(pa.table({"geometry": [shapely.Point(1, 2).wkb]}), directory, "point.parquet")
