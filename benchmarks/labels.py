"""Reading labels, writing maps and keeping models, against rasterio and skops: `python -m benchmarks.labels`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyogrio
import rasterio
import shapely
import skops.io
from rasterio.features import rasterize

import hsinb
from benchmarks.scenes import lazy_mosaic, mosaic
from benchmarks.timing import Race, run_races

CRS, GRID = rasterio.CRS.from_epsg(32616), rasterio.Affine(20, 0, 500_000, 0, -20, 4_480_000)


def races(folder: Path, side: int) -> Iterator[Race]:
    scene, labels = lazy_mosaic(side, side, 4)
    scene.crs, scene.transform = CRS, GRID
    polygons, tif = folder / "fields.gpkg", hsinb.write_map(folder / "labels.tif", labels, scene)
    places = np.mgrid[10 : side : side // 8, 10 : side : side // 8].reshape(2, -1)
    circles = shapely.to_wkb(shapely.buffer(shapely.points(*(GRID @ tuple(places))), 150))
    pyogrio.raw.write(
        polygons, circles, [1 + np.arange(len(circles)) % 5], ["class"], geometry_type="Polygon", crs=CRS.wkt
    )

    def draw() -> np.ndarray:
        _, _, shapes, (classes,) = pyogrio.raw.read(polygons)
        return rasterize(zip(shapely.from_wkb(shapes), classes), labels.shape, transform=GRID, dtype="int32")

    def read() -> np.ndarray:
        with rasterio.open(tif) as raster:
            return raster.read(1, masked=True).filled(0).astype(np.int32)

    def write() -> None:
        with rasterio.open(
            folder / "b.tif", "w", "GTiff", side, side, 1, CRS, GRID, "uint8", 0, compress="deflate"
        ) as raster:
            raster.write(np.asarray(labels, np.uint8), 1)

    yield "`read_labels`, polygons", partial(hsinb.read_labels, polygons, scene), "pyogrio and rasterio", draw
    yield "`read_labels`, GeoTIFF", partial(hsinb.read_labels, tif, scene), "rasterio", read
    yield "`write_map`, GeoTIFF", partial(hsinb.write_map, folder / "a.tif", labels, scene), "rasterio", write


def model_races(folder: Path) -> Iterator[Race]:
    scene, labels = mosaic(145, 145)
    model, ours, theirs = hsinb.svm_baseline().fit(scene, hsinb.random_split(labels).train), folder / "m", folder / "s"
    yield (
        "`save_model`",
        partial(hsinb.save_model, model, ours),
        "skops",
        partial(skops.io.dump, model.classifier_, theirs),
    )
    yield "`load_model`", partial(hsinb.load_model, ours), "skops", partial(skops.io.load, theirs)


def main() -> None:
    for side in (145, 4000):
        with TemporaryDirectory() as folder:
            run_races(races(Path(folder), side), f"{side} x {side}")
    with TemporaryDirectory() as folder:
        run_races(model_races(Path(folder)), "an SVM")


if __name__ == "__main__":
    main()
