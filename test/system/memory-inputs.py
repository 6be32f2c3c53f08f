"""Writes Parquet files that are hard on memory, and compares geoberg's output with them."""

import struct
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

random = np.random.default_rng(1)


def make_polygon(size_kib):
    vertex_count = size_kib * 64
    angles = np.linspace(0, 2 * np.pi, vertex_count)
    radii = 0.1 + random.random(vertex_count) / 100
    ring = np.c_[radii * np.cos(angles), radii * np.sin(angles)] + random.uniform(-80, 80, 2)
    ring[-1] = ring[0]
    return struct.pack("<BIII", 1, 3, 1, vertex_count) + ring.tobytes()


def make_points(row_count):
    return [struct.pack("<BIdd", 1, 1, x, y) for x, y in random.uniform(-80, 80, (row_count, 2))]


def write_table(path, geometries, columns=(), **options):
    table = pa.table({"id": np.arange(len(geometries)), "geometry": geometries, **dict(columns)})
    pq.write_table(table, path, **options)


def write_repeated(path):
    """1 MB on disk, and 240 MB without its dictionary."""
    write_table(path, [make_polygon(96) for _ in range(10)] * 250)


def write_large(path):
    """pyarrow checks the size of a page every 1,024 values, so the dictionary page has 128 MiB."""
    write_table(path, [make_polygon(128) for _ in range(1500)])


def write_wide(path):
    write_table(path, make_points(10_000), {f"c{index}": random.random(10_000) for index in range(2000)})


def write_mixed(path, compression, data_page_version):
    """Dictionary and data pages of over 8 MiB, with nulls, lists and repeats, beside short values."""
    row_count = 2200
    polygons = [make_polygon(10) if row % 17 else None for row in range(row_count)]
    texts = [f"{index} abc" * 1500 for index in range(row_count)]
    columns = {
        "texts": [[texts[row], None, texts[row // 2]][: row % 4] if row % 11 else None for row in range(row_count)],
        "repeated": [texts[row % 7] if row < 1500 else texts[row] for row in range(row_count)],
        "label": [f"label {row % 5}" for row in range(row_count)],
    }
    options = {"compression": compression, "data_page_version": data_page_version, "write_page_checksum": True}
    if compression in ("gzip", "brotli"):
        options["compression_level"] = 1
    write_table(path, polygons, columns, write_page_index=data_page_version == "2.0", **options)


def assert_same_rows(source_path, arrow_path):
    expected = pq.read_table(source_path)
    actual = pa.ipc.open_stream(arrow_path).read_all().sort_by("id")
    assert actual.num_rows == expected.num_rows, f"got {actual.num_rows} rows, expected {expected.num_rows}"
    for name in expected.column_names:
        assert actual[name].cast(expected[name].type).equals(expected[name]), f"column {name} differs"


globals()[sys.argv[1]](*sys.argv[2:])
