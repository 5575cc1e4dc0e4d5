import numpy as np
import pytest
import rasterio

import hsinb

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize(
    "name",
    [
        *(f"envi_gdal/envi_rgbsmall_{layout}.img" for layout in ("bsq", "bil", "bip")),
        *(
            f"envi_gdal/{name}"
            for name in ("aea.dat", "aea_compressed.dat", "rotation.img", "uint16_envi_bigendian.dat")
        ),
        "envi_corn_kernel/corn-kernel-hyperspectral.raw",
        "envi_aviris_ng/ang20170323t202244_rdn_7000-7010",
    ],
)
def test_envi_files_agree_with_gdal(shared, name):
    path = shared / "files" / name
    scene = hsinb.read_scene(path.with_suffix(".hdr"))
    with rasterio.open(path) as raster:
        assert np.array_equal(scene.cube, raster.read().transpose(1, 2, 0)) and scene.crs == raster.crs
        assert (scene.transform or rasterio.Affine.identity()).almost_equals(raster.transform)
        if "gdal" not in name:
            assert scene.wavelengths.tolist() == [float(raster.tags(i)["wavelength"]) for i in raster.indexes]


def test_a_geotiff_with_a_side_header(shared):
    for name in ("Full.tif", "Full.hdr"):
        scene = hsinb.read_scene(shared / "files/dlr_hysu" / name)
        assert scene.shape == (86, 123, 135) and scene.wavelengths[0] == 417.4 and scene.crs.to_epsg() == 32632
        assert np.max(scene.cube) == pytest.approx(0.8141)
    assert hsinb.read_labels(shared / "files/dlr_hysu/masks.mat", scene).classes.tolist() == [1, 2, 3, 4, 5]


def test_matlab_files(shared, pines):
    crop = hsinb.read_scene(shared / "files/matlab_v73/indian_pines_crop_v73.mat")
    assert np.array_equal(crop.cube, pines[0].cube[30:115, 25:95])
    assert np.array_equal(hsinb.read_labels(shared / "scenes/indian_pines/Indian_pines_gt.mat"), pines[1])
    pavia = shared / "scenes/pavia_u_crop/UPavia_Subset.mat"
    assert sum(hsinb.read_labels(pavia, hsinb.read_scene(pavia)).counts().values()) == 2928


def test_label_rasters_and_the_library(shared, pines):
    assert (hsinb.read_labels(shared / "files/erdas/92AV3GT.GIS", pines[0]) > 0).sum() == 10366
    classes = hsinb.read_labels(shared / "files/envi_gdal/testenviclasses")
    assert (classes.names[1], classes.colours[1]) == ("White", "#ffffff")
    spectra, names, nm = hsinb.read_library(shared / "files/envi_speclib/library_berlin.sli")
    assert spectra.shape == (75, 177) and names[0] == "red clay tile 1" and nm[0] == 460


def test_potsdam(shared):
    scene = hsinb.read_scene(shared / "scenes/enmap_potsdam/enmap_potsdam.tif")
    labels = hsinb.read_labels(shared / "scenes/enmap_potsdam/landcover.tif", scene)
    assert scene.shape == (192, 160, 218) and scene.valid.sum() == 18432 and scene.spectra().max() < 1.1
    with rasterio.open(shared / "scenes/enmap_potsdam/landcover.tif") as raster:
        assert np.array_equal(labels, raster.read(1)[:192, 64:224]) and (labels > 0).sum() == 5672
