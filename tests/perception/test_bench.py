"""Reflectance, pretreatment, the mask, PLS-DA, labels from pictures, objects and libraries."""

import base64
import io
import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from rasterio import CRS, Affine
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression

import hsinb
from hsinb.basics.pls import PLSDAClassifier
from hsinb.cli.main import main
from hsinb.core.cubes import LazyCube
from hsinb.core.paper import read_csv
from hsinb.io.envi_header import format_header

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NM = np.linspace(1000, 1690, 24)
KINDS = 0.5 - 0.2 * np.exp(-(((NM - np.array([[1200], [1450]])) / 60) ** 2))


@pytest.fixture
def tray():
    """Eight squares of two kinds and any brightness on a dark belt: the scene, and each pixel's kind."""
    rng, kind = np.random.default_rng(0), np.zeros((26, 50), int)
    cube = rng.normal(0.04, 0.003, (26, 50, 24))
    for at, (top, left) in enumerate((top, left) for top in (3, 16) for left in (3, 15, 27, 39)):
        kind[top : top + 6, left : left + 6] = 1 + at % 2
        cube[top : top + 6, left : left + 6] += rng.uniform(0.3, 1.5) * KINDS[at % 2]
    return hsinb.Scene(cube, NM), kind


def camera(scene):
    rng = np.random.default_rng(1)
    lamp, dark = rng.uniform(1000, 3000, scene.shape[1:]), rng.uniform(90, 110, scene.shape[1:])
    lamp[5] = lamp[17, 9] = 0
    wobble = np.array([-3, 3])[:, None, None]
    return [hsinb.Scene(each, NM) for each in (dark + lamp * scene.cube, dark + lamp + wobble, dark - wobble)]


def test_reflectance_is_recovered_and_dead_elements_are_handled(tray):
    scene, (raw, white, dark) = tray[0], camera(tray[0])
    found = hsinb.to_reflectance(raw, white, dark)
    assert np.flatnonzero(~found.valid.all(axis=0)).tolist() == [5] and not found.valid[:, 5].any()
    np.testing.assert_allclose(found.cube[:, 18:], scene.cube[:, 18:], atol=1e-5)
    np.testing.assert_allclose(found.cube[:, 17, 9], scene.cube[:, 17, [8, 10]].mean(axis=1), atol=1e-5)
    window = hsinb.to_reflectance(raw.window(slice(2, 9), slice(10, 30)), white, dark)
    np.testing.assert_allclose(window.cube, found.cube[2:9, 10:30], atol=1e-6)
    with pytest.raises(ValueError, match="swapped"):
        hsinb.to_reflectance(raw, dark, white)
    with pytest.raises(ValueError, match="49 columns"):
        hsinb.to_reflectance(raw, white.cube[:, 1:], dark)


def test_reflectance_of_a_file_is_computed_as_it_is_read(tray):
    raw, white, dark = camera(tray[0])
    lazy = hsinb.to_reflectance(raw.with_cube(LazyCube(raw.shape, lambda r, c: raw.cube[r, c]), NM), white, dark)
    assert isinstance(lazy.cube, LazyCube)
    np.testing.assert_array_equal(lazy.cube[3:9, 4:20], hsinb.to_reflectance(raw, white, dark).cube[3:9, 4:20])


def test_a_real_core_scan(shared):
    raw, dark, white = map(hsinb.read_scene, sorted((shared / "files/lab_references").glob("*.tif")))
    w, d = (np.asarray(each).mean(axis=0, dtype=float) for each in (white, dark))
    np.testing.assert_allclose(hsinb.to_reflectance(raw, white, dark), (np.asarray(raw) - d) / (w - d), atol=1e-5)


@given(st.sampled_from([5, 7, 11]), st.integers(2, 4), st.integers(0, 2))
def test_savitzky_golay_is_scipys_on_each_side_of_a_gap(window, order, derivative):
    cube = np.random.default_rng(0).random((2, 3, 30))
    found = hsinb.SavitzkyGolay(window, order, derivative).fit_transform(
        hsinb.Scene(cube, np.r_[400:550:10, 700:850:10])
    )
    plain = [savgol_filter(part, window, order, derivative) for part in np.split(cube, 2, axis=2)]
    np.testing.assert_allclose(found.cube, np.dstack(plain), atol=1e-5)


def test_continuum_removal_takes_any_band_order_and_dark_pixels():
    dip, order = 1 - 0.3 * (np.arange(24) == 9), np.random.default_rng(0).permutation(24)
    cube = np.array([[NM * dip, 3 * NM[::-1] * dip, 0 * NM]])[..., order]
    found = hsinb.ContinuumRemoval().fit_transform(hsinb.Scene(cube, NM[order], as_is=True)).cube[0]
    np.testing.assert_allclose(found, [dip[order], dip[order], np.ones(24)], atol=1e-5)


@pytest.mark.parametrize("step", [hsinb.SavitzkyGolay(4), hsinb.SavitzkyGolay(5, 1, 2), hsinb.WavelengthRange(1, 2)])
def test_wrong_settings_are_refused(tray, step):
    with pytest.raises(ValueError, match=type(step).__name__):
        step.fit(tray[0])


@pytest.mark.parametrize("gain, offset", [(1, 0), (-1, 1), (1e4, 0)])
def test_the_mask_finds_objects_on_a_dark_or_bright_belt(tray, gain, offset):
    assert np.array_equal(hsinb.BackgroundMask().fit_transform(gain * tray[0].cube + offset).valid, tray[1] > 0)


def test_a_saved_pipeline_masks_and_treats_another_scan(tray, tmp_path):
    scene, kind = tray
    steps = hsinb.WavelengthRange(1050), hsinb.BackgroundMask(), hsinb.ContinuumRemoval(), hsinb.SNV()
    model = hsinb.make_pipeline(*steps, hsinb.SavitzkyGolay(5, 2, 1), hsinb.plsda_baseline())
    sloppy = np.maximum(kind, np.roll(kind, 2, axis=0))
    again = hsinb.load_model(hsinb.save_model(model.fit(scene, sloppy), tmp_path / "m"))
    other = hsinb.Scene(scene.cube[::-1, ::-1], NM)
    assert np.array_equal(again.predict(other, tile_size=20), kind[::-1, ::-1])
    assert np.array_equal(np.isfinite(again.confidence(scene)), kind > 0)
    with pytest.raises(ValueError, match="masks all of Class 3"):
        model.fit(scene, np.where(kind, kind, 3))


def test_plsda_is_pls_regression_on_indicators_in_any_units():
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], 30)
    X = rng.random((3, 40))[y] + rng.normal(0, 0.3, (90, 40))
    plain = PLSRegression(4, scale=False).fit(X, np.eye(3)[y]).predict(X)
    np.testing.assert_allclose(PLSDAClassifier(4).fit(1e-6 * X, y).class_scores(1e-6 * X), plain, atol=1e-4)
    assert PLSDAClassifier().fit(X, y).n_components_ in (2, 3)
    assert PLSDAClassifier().fit(X[::30], y[::30]).predict(X[::30]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("blank", [(0, 0, 0, 255), (255, 255, 255, 255), (9, 9, 9, 0)])
def test_colour_masks_on_any_background_and_with_soft_edges(tray, tmp_path, blank):
    scene, kind = tray
    picture = np.array([blank, (255, 0, 0, 255), (0, 0, 255, 255)], np.uint8)[kind]
    picture[2, 3:9] = (picture[1, 3:9].astype(int) + picture[3, 3:9]) // 2
    Image.fromarray(picture).save(path := tmp_path / "mask.png")
    found = hsinb.read_labels(path, scene)
    assert found.names == {1: "#0000ff", 2: "#ff0000"} and np.array_equal(found, np.array([0, 2, 1])[kind])
    named = hsinb.read_labels(path, scene, colours={"red": "Oil", "#00f": "Water"})
    assert named.names == {1: "Oil", 2: "Water"} and np.array_equal(named, kind)


def test_a_photograph_is_no_mask(tmp_path):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 30, 3), np.uint8)).save(tmp_path / "photo.png")
    with pytest.raises(ValueError, match="colours="):
        hsinb.read_labels(tmp_path / "photo.png")


def test_labelme_shapes_cover_earlier_ones(tray, tmp_path):
    Image.fromarray(np.array([[255, 0], [255, 255]], np.uint8)).save(png := io.BytesIO(), "PNG")
    shapes = [
        {"label": "apple", "shape_type": "rectangle", "points": [[12, 10], [2, 0]]},
        {"label": "bruise", "shape_type": "polygon", "points": [[4, 4], [6, 4], [6, 7], [4, 7]]},
        {"label": "__ignore__", "shape_type": "rectangle", "points": [[2, 0], [12, 1]]},
        {"label": "cap", "shape_type": "circle", "points": [[30.5, 10.5], [31.7, 10.5]]},
        {"label": "dot", "shape_type": "point", "points": [[40.7, 20.2]]},
        {
            "label": "egg",
            "shape_type": "mask",
            "points": [[20, 5], [21, 6]],
            "mask": base64.b64encode(png.getvalue()).decode(),
        },
    ]
    (path := tmp_path / "tray.json").write_text(json.dumps({"shapes": shapes, "imageHeight": 26, "imageWidth": 50}))
    labels = hsinb.read_labels(path, tray[0])
    assert labels.counts() == {1: 84, 2: 6, 3: 5, 4: 1, 5: 3} and labels[20, 40] == 4 and labels[5, 21] == 0
    with pytest.raises(ValueError, match="image of shape"):
        hsinb.read_labels(path, tray[0].cube[1:])


def test_the_table_of_objects(tray):
    scene, kind = tray
    votes = hsinb.LabelMap(kind.copy(), {1: "Oil", 2: "Water"})
    votes[3:6, 3:6] = 2
    table = hsinb.object_table(votes, scene)
    assert table["class"].tolist() == ["Oil", "Water"] * 4 and table["share"].tolist() == [0.75] + [1] * 7
    np.testing.assert_allclose(table.filter(like=" nm").loc[2], scene.cube[3:9, 15:21].mean(axis=(0, 1)), rtol=1e-5)
    assert hsinb.object_table(votes, hsinb.to_reflectance(*camera(scene)))["area"].tolist() == [30, 36, 36, 36] * 2
    assert len(hsinb.object_table(np.where(kind, kind, 3), scene)) == 9
    placed = hsinb.Scene(scene.cube, crs=CRS.from_epsg(32616), transform=Affine(10, 0, 5e5, 0, -10, 4e6))
    first = hsinb.object_table(votes, placed, hsinb.LabelMap(kind, {1: "a"})).loc[1]
    assert first[["area", "x", "label"]].tolist() == [pytest.approx(0.36), 500060, "a"]


def test_the_commands_from_counts_to_objects(tray, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    for name, each in zip(("raw", "white", "dark"), camera(tray[0])):
        hsinb.write_scene(f"scans/{name}.hdr", each)
    Image.fromarray(np.array([(0, 0, 0), (255, 0, 0), (0, 0, 255)], np.uint8)[tray[1]]).save("mask.png")
    both = "--white scans/white.hdr --dark scans/dark.hdr --objects seeds.csv"
    line = f"classify scans/raw.hdr {both} -l mask.png --colours red==1+1,blue=007 -o map.tif --save-model m -m pls-da"
    assert main(f"{line} --range 1050 1700 --mask --snv --savgol 5 --derivative 1".split()) == 0
    assert "On new ground: 100.0%" in capsys.readouterr().out and '''"'=1+1"''' in Path("seeds.csv").read_text("utf-8")
    assert read_csv("seeds.csv", [5])["class"].tolist() == ["=1+1", "007"] * 4
    assert main(f"predict m scans {both} -o maps".split()) == 0
    assert sorted(path.name for path in Path("maps").glob("*.csv")) == ["raw_seeds.csv"]
    assert np.array_equal(hsinb.read_labels("maps/raw.tif"), hsinb.read_labels("map.tif"))
    assert main(["predict", "m", "scans/raw.hdr", "-o", "counts.tif"]) == 1


def test_a_library_in_other_bands_and_units_maps_a_scene(tray, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene, kind = tray
    fine = np.arange(1030.0, 1800, 2)
    spectra = [1e4 * gain * np.interp(fine, NM, each) for each in KINDS for gain in (0.6, 1, 1.4)]
    np.array(spectra, "<f4").tofile("lib.sli")
    header = {"lines": 6, "samples": len(fine), "bands": 1, "data type": 4, "interleave": "bsq"}
    header |= {"file type": "ENVI Spectral Library", "wavelength": fine.tolist()}
    header["spectra names"] = [f"{name} {i}" for name in ("oil", "water") for i in (1, 2, 3)]
    Path("lib.hdr").write_text(format_header(header))
    table, labels = hsinb.library_training(hsinb.read_library("lib.sli"), scene)
    assert labels.names == {1: "oil", 2: "water"} and np.array_equal(table.wavelengths, NM[1:])
    np.testing.assert_allclose(table.cube[1, 0], KINDS[0, 1:], atol=0.02)
    hsinb.write_scene("c.hdr", scene)
    assert main(["classify", "c.hdr", "-l", "lib.sli", "-o", "map.tif", "--mask"]) == 0
    assert np.mean(hsinb.read_labels("map.tif")[kind > 0] == kind[kind > 0]) > 0.95
    assert main(["classify", "c.hdr", "-l", "lib.sli", "-o", "lib.hdr"]) == 1


def test_a_library_is_no_reference_for_recalibration(tray):
    scene, kind = tray
    model = hsinb.CRC().fit(scene.spectra(kind)[:, None], kind[kind > 0][:, None])
    tilted = hsinb.Scene(scene.cube * np.linspace(0.8, 1.2, 24), valid=kind > 0)
    np.testing.assert_array_equal(model.decision_function(tilted), model.decision_function(tilted, recalibrate=False))
