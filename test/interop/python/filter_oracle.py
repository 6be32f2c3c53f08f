"""Writes inputs with pyarrow and answers spatial queries on them with Shapely. Run as `filter_oracle.py <task> <path>`."""

import json
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

EARTH_RADIUS = 6_371_008.8
random = np.random.default_rng(15)


def add_page_index(path):
    """Rewrites a file with a page index, and pages whose boundaries differ between columns."""
    options = {"row_group_size": 1200, "write_batch_size": 25, "data_page_size": 200, "use_dictionary": False}
    # A UUID with statistics would keep the file from being imported in place.
    indexed = [column.path for column in pq.ParquetFile(path).schema if column.path != "token"]
    pq.write_table(pq.read_table(path), path, write_page_index=True, write_statistics=indexed, **options)


def write_geometries(path, geometries):
    pq.write_table(pa.table({"id": np.arange(len(geometries), dtype="int32"), "g": shapely.to_wkb(geometries)}), path)


def create_grid_shape(size):
    """Returns a valid shape with integer coordinates, so that many pairs touch or share an edge."""
    x, y = random.integers(0, 13 - size, 2)
    points = random.integers(0, size + 1, (4, 2)) + (x, y)
    box = shapely.box(x, y, x + size, y + size)
    shape = [
        shapely.Point(points[0]),
        shapely.MultiPoint(points[:2]),
        shapely.LineString([(x, y), (x + size, y), (x + size, y + size)]),
        shapely.LineString(points[:2]),
        shapely.MultiLineString([[(x, y), (x + 1, y)], [(x + 1, y), (x + 1, y + size)]]),
        box,
        shapely.MultiPoint(points).convex_hull,
        box.difference(shapely.box(x + 1, y + 1, x + 2, y + 2)),
        box.difference(shapely.box(x + 1, y, x + 2, y + size)),
    ][random.integers(9)]
    return shape if shape.is_valid else box


def list_relations(path):
    geometries = np.array([create_grid_shape(random.integers(1, 6)) for _ in range(250)] + [shapely.Polygon()])
    write_geometries(path, geometries)
    cases = []
    for _ in range(30):
        shape = create_grid_shape(random.integers(1, 9))
        arguments = f"g, ST_GeomFromText('{shape.wkt}')"
        for where, mask in {
            f"ST_Intersects({arguments})": shapely.intersects(geometries, shape),
            f"ST_Contains({arguments})": shapely.contains(geometries, shape),
            f"ST_Within({arguments})": shapely.within(geometries, shape),
            f"not ST_Within({arguments})": ~shapely.within(geometries, shape),
            f"ST_DWithin({arguments}, 1.01)": shapely.distance(geometries, shape) <= 1.01,
        }.items():
            cases.append({"where": where, "ids": np.flatnonzero(mask).tolist()})
    return cases


def measure_on_sphere(geometry, x, y):
    """Returns the least haversine distance to points that lie 0.001 degrees apart along `geometry`."""
    if geometry.intersects(shapely.Point(x, y)):
        return 0
    longitudes, latitudes = np.radians(shapely.get_coordinates(shapely.segmentize(geometry, 0.001))).T
    x, y = np.radians([x, y])
    haversine = np.sin((latitudes - y) / 2) ** 2 + np.cos(latitudes) * np.cos(y) * np.sin((longitudes - x) / 2) ** 2
    return 2 * EARTH_RADIUS * np.arcsin(np.sqrt(haversine.min()))


def list_distances(path):
    origins = [(179.9, 10), (-180, -40), (0, 90), (100, -89.5), (12, 45)]
    geometries = []
    for index in range(300):
        x, y = origins[index % 5]
        # Near a pole, every longitude is near.
        x = (x + random.uniform(-1, 1) * (180 if abs(y) > 80 else 4) + 180) % 360 - 180
        points = np.clip(random.uniform(-1, 1, (4, 2)) + (x, y + random.uniform(-3, 3)), (-180, -90), (180, 90))
        geometries.append(shapely.MultiPoint(points[: 1 + index % 4]).convex_hull)
    write_geometries(path, geometries)
    return [{"near": origin, "distances": [measure_on_sphere(shape, *origin) for shape in geometries]} for origin in origins]


tasks = {task.__name__: task for task in (add_page_index, list_relations, list_distances)}
print(json.dumps(tasks[sys.argv[1]](sys.argv[2])))
