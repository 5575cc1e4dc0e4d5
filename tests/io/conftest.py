import numpy as np
import pyogrio
import pytest
import rasterio
import shapely

import hsinb

CODES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13, "i8": 14, "u8": 15}
ORDERS = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
GRID = rasterio.Affine(20, 0, 500000, 0, -20, 4480000)


@pytest.fixture
def cube():
    return np.random.default_rng(0).integers(1, 9000, (6, 7, 5)).astype("<i2")


@pytest.fixture
def envi(tmp_path):
    """Writes an ENVI pair without hsinb. A key given as None is left out; `text` is added to the header."""

    def write(cube, text="", data="x.img", header="x.hdr", layout="bsq", before=b"", after=b"", **keys):
        values = dict(zip(("lines", "samples", "bands"), cube.shape))
        values |= {"data_type": CODES[cube.dtype.str[1:]], "interleave": layout, "header_offset": len(before)}
        values |= {"byte_order": int(cube.dtype.str[0] == ">"), **keys}
        lines = [f"{key.replace('_', ' ')} = {value}" for key, value in values.items() if value is not None]
        (tmp_path / header).write_text("\n".join(["ENVI", *lines, text]), encoding="utf-8")
        (tmp_path / data).write_bytes(before + cube.transpose(ORDERS[layout]).tobytes() + after)
        return tmp_path / header

    return write


@pytest.fixture
def tiff(tmp_path):
    """Writes a GeoTIFF without hsinb; `edit` gets the open raster."""

    def write(values, name="x.tif", edit=lambda raster: None, **options):
        bands = np.atleast_3d(values).transpose(2, 0, 1)
        options = {"driver": "GTiff", "crs": "EPSG:32616", "transform": GRID, "dtype": values.dtype} | options
        with rasterio.open(
            tmp_path / name, "w", count=len(bands), height=len(values), width=bands.shape[2], **options
        ) as raster:
            raster.write(bands)
            edit(raster)
        return tmp_path / name

    return write


@pytest.fixture
def placed(fields):
    """The four fields on a UTM grid of 20 m, with no data in one corner, and their labels."""
    scene, labels = fields
    valid = np.ones(labels.shape, bool)
    valid[:2, :3] = False
    return hsinb.Scene(scene.cube, scene.wavelengths, valid, rasterio.CRS.from_epsg(32616), GRID), labels


@pytest.fixture
def vector(tmp_path):
    """Writes shapes, given in the pixels of the UTM grid, in another coordinate system."""

    def write(shapes, name="f.gpkg", crs="EPSG:4326", layer=None, **columns):
        def move(points):
            return np.column_stack(rasterio.warp.transform("EPSG:32616", crs, *(GRID @ tuple(points.T))))

        import rasterio.warp

        wkb = shapely.to_wkb(shapely.transform(np.array(shapes), move))
        data = [np.array(column, object if isinstance(column[0], str) else None) for column in columns.values()]
        pyogrio.raw.write(tmp_path / name, wkb, data, list(columns), layer=layer, geometry_type="Unknown", crs=crs)
        return tmp_path / name

    return write
