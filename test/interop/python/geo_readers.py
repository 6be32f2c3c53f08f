"""Writes GeoParquet sources, and reads files with GeoPandas and SedonaDB. Usage: <function> <JSON arguments>."""

import json
import sys

import geopandas
import numpy
import pyarrow as pa
import pyarrow.parquet as pq
import shapely

BOUNDS = ["xmin", "ymin", "xmax", "ymax"]


def write_source(path, wkt, crs="OGC:CRS84", bboxes=None, bbox_type="float64", bbox_name="bbox", centroid=False):
    """Writes one row per value of `wkt`. The covering holds `bboxes`, or else the bounds that GeoPandas computes."""
    frame = geopandas.GeoDataFrame({"id": range(len(wkt))}, geometry=shapely.from_wkt(wkt), crs=crs)
    if centroid:
        frame["centroid"] = geopandas.GeoSeries(shapely.centroid(frame.geometry.values), crs=crs)
    frame.to_parquet(path, write_covering_bbox=True)
    if bboxes is None:
        return
    table = pq.read_table(path)
    geo = json.loads(table.schema.metadata[b"geo"])
    geo["columns"].get("centroid", {}).pop("covering", None)
    geo["columns"]["geometry"]["covering"] = {"bbox": {bound: [bbox_name, bound] for bound in BOUNDS}}
    struct = pa.struct([(bound, pa.from_numpy_dtype(numpy.dtype(bbox_type))) for bound in BOUNDS])
    column = pa.array([None if bbox is None else dict(zip(BOUNDS, bbox)) for bbox in bboxes], struct)
    table = table.drop_columns("bbox").append_column(bbox_name, column)
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)


def read_ids(paths, bbox):
    """Returns the sorted ids that GeoPandas reads from `paths` for the window `bbox`."""
    return sorted(int(id) for path in paths for id in geopandas.read_parquet(path, bbox=bbox)["id"])


def read_key_values(paths):
    """Returns the footer's key-value metadata for each of `paths`."""
    return [{key.decode(): value.decode() for key, value in pq.read_metadata(path).metadata.items()} for path in paths]


def read_crs(path, reader):
    """Returns the PROJ string of the CRS in which `reader` takes the column `geometry` to be."""
    import pyproj
    import sedonadb

    if reader == "GeoPandas":
        crs = geopandas.read_parquet(path).crs
    else:
        crs = pyproj.CRS(sedonadb.connect().read_parquet(path).schema.field("geometry").type.crs.to_json())
    return crs.to_proj4()


print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
