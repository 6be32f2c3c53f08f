"""Computes expected query results with Shapely and pyarrow. Reads a JSON list of calls, and prints their results."""

import json
import random
import sys
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import shapely

READERS = {"wkb": shapely.from_wkb, "ewkb": shapely.from_wkb, "wkt": shapely.from_wkt, "geojson": shapely.from_geojson}


def parse_shapes(table, column, encoding):
    return READERS[encoding](table[column].to_pylist())


def generate_window_cases(path, column, encoding):
    """Returns query options with their expected row counts. Most windows start on a vertex, to test the boundary."""
    shapes = parse_shapes(pq.read_table(path), column, encoding)
    vertices = [(x, y) for x, y in shapely.get_coordinates(shapes).tolist() if x == x and y == y]
    if not vertices:
        return []
    west, south, east, north = shapely.total_bounds(shapes).tolist()
    rng = random.Random(7)
    cases = []
    for fraction in [0, 0.0001, 0.001, 0.01, 0.1, 0.5] * 2:
        x, y = rng.choice(vertices)
        width, height = fraction * (east - west), fraction * (north - south)
        if len(cases) % 3 == 2:
            x, y = x - width * rng.random(), y - height * rng.random()
        corners = [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]
        bbox_shape = shapely.MultiPoint(corners).convex_hull
        ring = shapely.Point(x, y).buffer(width, 4).difference(shapely.Point(x, y).buffer(width / 2, 4))
        line = shapely.LineString([corners[0], corners[2]]) if width else shapely.Point(x, y)
        windows = [({"bbox": [x, y, x + width, y + height]}, bbox_shape)]
        windows += [({"intersects": shapely.to_geojson(shape)}, shape) for shape in (ring, line) if not shape.is_empty]
        cases += [{"options": options, "rows": int(shapely.intersects(shapes, shape).sum())} for options, shape in windows]
    return cases


def find_differing_columns(source, exported, column, encoding):
    """Returns the columns in which `exported` (Arrow or GeoParquet) differs from `source`, in the same row order."""
    expected = pq.read_table(source)
    actual = pa.ipc.open_stream(exported).read_all() if exported.endswith(".arrow") else pq.read_table(exported)
    actual.validate(full=True)
    written = "wkt" if pa.types.is_string(actual[column].type) else "wkb"

    def read_values(table, name, stored_as):
        return shapely.to_wkb(parse_shapes(table, name, stored_as)).tolist() if name == column else repr(table[name].to_pylist())

    return [name for name in expected.column_names if read_values(expected, name, encoding) != read_values(actual, name, written)]


def write_all_types(path):
    """Writes null and empty values at every nesting level, and the types whose Arrow layout differs from Parquet's."""
    entry = pa.struct([("flags", pa.list_(pa.bool_())), pa.field("n", pa.int64(), nullable=False)])
    columns = {
        "g": pa.array([shapely.Point(i, -i).wkb for i in range(3)] + [None]),
        "deep": pa.array(
            [[("a", [{"flags": [True, None], "n": -(2**63)}, None]), ("b", [])], None, [], [("c", None)]],
            pa.map_(pa.string(), pa.list_(entry)),
        ),
        "struct": pa.array([None, {"flags": None, "n": 1}, {"flags": [], "n": 2}, {"flags": [False], "n": 3}], entry),
        "date": pa.array([date(1, 1, 1), None, date(2024, 2, 29), date(9999, 12, 31)]),
        "time": pa.array([time(23, 59, 59, 999999), None, time(0), None]),
        "local": pa.array([datetime(1969, 12, 31, 23, 59, 59, 1), None, None, datetime(2262, 4, 12)]),
        "utc": pa.array([None, datetime(2024, 5, 31, tzinfo=timezone.utc), None, None]),
        "fixed": pa.array([b"ab", None, b"\0\xff", None], pa.binary(2)),
        "float": pa.array([float("nan"), -0.0, None, 0.1], pa.float32()),
    }
    for precision in (5, 18, 22, 38):
        largest = Decimal("9" * (precision - 2) + ".99")
        values = [largest, largest.copy_negate(), None, Decimal("-0.01")]
        columns[f"decimal{precision}"] = pa.array(values, pa.decimal128(precision, 2))
    pq.write_table(pa.table(columns), path)


print(json.dumps([globals()[call](**arguments) for call, arguments in json.load(sys.stdin)]))
