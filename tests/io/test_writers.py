import os
import pickle

import numpy as np
import pytest
import rasterio
import spectral
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from rasterio import Affine

import hsinb
from hsinb.core import cubes
from hsinb.core.cubes import LazyCube

NAMES = {2: "Corn, no till", 5: "a}\nbands = 9 <b>&", 9: "Forêt; 森", 40: "=1+1"}
reusing = settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("name", ["m.tif", "m.hdr", "m.img", "M.DAT", "m.png"])
def test_a_map_comes_back_with_its_names_colours_and_no_data(tmp_path, placed, name):
    scene, labels = placed[0], hsinb.LabelMap(placed[1], NAMES, {9: "#123456"})
    again = hsinb.read_labels(hsinb.write_map(tmp_path / name, labels, scene), scene)
    assert np.array_equal(again, labels * scene.valid) and (again.names, again.colours) == (NAMES, labels.colours)


@pytest.mark.parametrize("name", ["m.tif", "m.img"])
def test_other_programs_read_a_map(tmp_path, placed, name):
    scene, labels = placed
    with rasterio.open(hsinb.write_map(tmp_path / name, labels, scene)) as raster:
        assert (raster.crs, raster.transform, raster.nodata) == (scene.crs, scene.transform, 0)
        assert np.array_equal(raster.read_masks(1) > 0, scene.valid)
        assert "#" + bytes(raster.colormap(1)[40][:3]).hex() == labels.colours[40]
    if name == "m.img":
        assert spectral.open_image(tmp_path / "m.hdr").metadata["class names"][40] == "Water"
    else:
        assert "<Category>Water</Category>" in (tmp_path / "m.tif.aux.xml").read_text()


def test_large_ids_and_empty_maps(tmp_path):
    for top, name in ((300, "a.img"), (300, "b.tif"), (2**31 - 1, "c.tif"), (0, "d.tif"), (0, "e.hdr"), (0, "f.png")):
        assert hsinb.read_labels(hsinb.write_map(tmp_path / name, [[0, top]])).tolist() == [[0, top]]
    picture = np.asarray(
        Image.open(hsinb.write_map(tmp_path / "g.png", hsinb.LabelMap([[0, 300]], None, {300: "#010203"})))
    )
    assert picture.tolist() == [[[0, 0, 0, 0], [1, 2, 3, 255]]]
    with pytest.raises(ValueError, match="65,535"):
        hsinb.write_map(tmp_path / "h.img", [[70000]])


@pytest.mark.parametrize("name", ["c.tif", "c.hdr", "c.bsq", "c.bil"])
def test_a_cube_comes_back(tmp_path, placed, monkeypatch, name):
    monkeypatch.setattr(cubes, "STRIP_VALUES", 5000)
    scene = placed[0]
    again = hsinb.read_scene(hsinb.write_scene(tmp_path / name, scene))
    assert np.array_equal(again.spectra(), scene.spectra()) and np.array_equal(again.valid, scene.valid)
    assert np.array_equal(again.wavelengths, scene.wavelengths) and (again.crs, again.transform) == (
        scene.crs,
        scene.transform,
    )
    with rasterio.open(again.sources[0]) as raster:
        assert np.array_equal(raster.read(3)[scene.valid], scene.spectra()[:, 2])


@reusing
@given(
    st.sampled_from([0, 90, 180]) | st.floats(-179, 179),
    st.floats(0.1, 50),
    st.sampled_from([-30, 2]),
    st.sampled_from([None, 4326, 3035, 32733]),
)
def test_any_rigid_grid_survives_envi(tmp_path, cube, angle, across, down, code):
    grid = Affine.translation(12.25, 50.125) @ Affine.rotation(angle) @ Affine.scale(across, down)
    crs = code and rasterio.CRS.from_epsg(code)
    again = hsinb.read_scene(hsinb.write_scene(tmp_path / "c.hdr", hsinb.Scene(cube, crs=crs, transform=grid)))
    assert again.transform.almost_equals(grid) and again.crs == crs


def test_what_cannot_be_written_is_refused(tmp_path, placed):
    scene, labels = placed
    sheared = hsinb.Scene(scene.cube, transform=Affine(1, 0.5, 0, 0, -1, 0))
    for write, message in [
        (lambda: hsinb.write_map(tmp_path / "m.jpg", labels), "Cannot tell the format"),
        (lambda: hsinb.write_map(labels, tmp_path / "m.tif"), "arguments' order"),
        (lambda: hsinb.write_map(tmp_path / "m.tif", labels[1:], scene), "has shape"),
        (lambda: hsinb.write_map(tmp_path / "m.hdr", labels, sheared), "sheared"),
        (lambda: hsinb.write_map(tmp_path / "no" / "m.tif", labels), "no folder"),
        (lambda: hsinb.write_scene(tmp_path / "c.png", scene), "cannot hold a cube"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=message):
            write()
    assert not contents(tmp_path)


def test_an_input_is_never_overwritten(tmp_path, placed):
    hsinb.write_scene(tmp_path / "c.dat", placed[0])
    scene = hsinb.read_scene(tmp_path / "c.hdr")
    labels = hsinb.read_labels(hsinb.write_map(tmp_path / "l.tif", placed[1], scene), scene)
    (tmp_path / "link.img").symlink_to(tmp_path / "c.dat")
    model = hsinb.NearestLabel().fit(scene, hsinb.random_split(labels, random_state=0).train)
    classes, before = pickle.loads(pickle.dumps(model.predict(scene))), contents(tmp_path)
    for name in ("c.dat", "c.hdr", "c.img", "link.img", "l.tif"):
        with pytest.raises(ValueError, match="is an input"):
            hsinb.write_map(tmp_path / name, classes)
    with pytest.raises(ValueError, match="is an input"):
        hsinb.write_scene(tmp_path / "c.hdr", scene.window(slice(0, 5), slice(0, 5)))
    with pytest.raises(ValueError, match="is an input"):
        hsinb.save_model(model, tmp_path / "c.dat")
    with pytest.raises(ValueError, match="c.hdr is the header of c.dat"):
        hsinb.write_map(tmp_path / "c.img", [[1]])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["c.tif", "c.hdr"])
def test_an_interrupted_write_leaves_the_old_file(tmp_path, placed, monkeypatch, name):
    scene = placed[0]
    before = contents(hsinb.write_scene(tmp_path / name, scene).parent)

    def read(rows, cols):
        if rows.start:
            raise KeyboardInterrupt
        return scene.cube[rows, cols] + 1

    monkeypatch.setattr(cubes, "STRIP_VALUES", 5000)
    failing = hsinb.Scene(LazyCube(scene.shape, read))
    failing.valid = scene.valid
    with pytest.raises(KeyboardInterrupt):
        hsinb.write_scene(tmp_path / name, failing)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name, step", [("m.png", 0), *((name, step) for name in ("m.tif", "m.hdr") for step in range(3))]
)
def test_a_failure_at_any_rename_leaves_the_old_files(tmp_path, monkeypatch, name, step):
    before, replace, calls = contents(hsinb.write_map(tmp_path / name, [[1, 2]]).parent), os.replace, iter(range(99))

    def failing(source, target):
        if next(calls) == step:
            raise OSError("the disk is gone")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(OSError, match="disk is gone"):
        hsinb.write_map(tmp_path / name, [[3], [4], [5]])
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["c.tif", "c.hdr"])
@pytest.mark.parametrize("short", [10, 50_000])
def test_a_full_disk_leaves_the_old_file(tmp_path, placed, name, short):
    resource = pytest.importorskip("resource")
    before = contents(hsinb.write_scene(tmp_path / name, placed[0]).parent)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) - short, limits[1]))
    try:
        with pytest.raises(OSError):
            hsinb.write_scene(tmp_path / name, placed[0])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before


def test_a_new_raster_sheds_the_old_one_s_side_files(tmp_path, placed):
    path = hsinb.write_map(tmp_path / "m.tif", placed[1])
    (tmp_path / "m.tif.ovr").write_text("old")
    path.chmod(0o600)
    hsinb.write_scene(path, placed[0])
    assert list(contents(tmp_path)) == ["m.tif"] and (os.name == "nt" or path.stat().st_mode & 0o777 == 0o600)
