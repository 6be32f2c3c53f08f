"""Writes and inspects Parquet's native geospatial types with pyarrow. Usage: <function> <JSON arguments>."""

import json
import sys

import geoarrow.pyarrow as geoarrow
import pyarrow as pa
import pyarrow.parquet as pq
import shapely


def write_native(files, spherical=False):
    """Writes each path of `files` from its list of WKT values, with two rows in a row group."""
    for path, wkt in files.items():
        wkb = pa.array(shapely.to_wkb(shapely.from_wkt(wkt), flavor="iso"), pa.binary())
        column_type = geoarrow.wkb().with_crs(geoarrow.OGC_CRS84)
        column_type = column_type.with_edge_type(geoarrow.EdgeType.SPHERICAL) if spherical else column_type
        pq.write_table(pa.table({"geometry": column_type.wrap_array(wkb)}), path, row_group_size=2, store_schema=False)


def read_statistics(paths):
    """Returns the geospatial statistics of the first row group of each of `paths`."""
    return [pq.read_metadata(path).row_group(0).column(0).geo_statistics.to_dict() for path in paths]


print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
