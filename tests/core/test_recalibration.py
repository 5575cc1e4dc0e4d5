"""On another flight, a model brings the spectra to its training scene's calibration, and only on evidence."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import CubicSpline

import hsinb
from hsinb.cli.main import main
from hsinb.core import recalibration
from hsinb.core.cubes import LazyCube
from hsinb.core.estimator import SceneWarning
from hsinb.core.recalibration import find_correction

pytestmark = pytest.mark.filterwarnings("ignore::hsinb.core.estimator.SceneWarning")
CORNER, BANDS = np.s_[75:, 60:], np.arange(200)
CHANGES = {
    "darker": (lambda x: 0.95 * x, "by a gain of 1.05"),
    "tilt": (lambda x: x * np.linspace(1.1, 0.9, 200), "smooth"),
    "haze": (lambda x: x + 600 * np.exp(-BANDS / 30), "smooth"),
    "band gains": (lambda x: x * np.random.default_rng(3).normal(1, 0.01, 200), "each band"),
    "shift": (lambda x: CubicSpline(BANDS, x, axis=-1)(BANDS - 0.3), "shift of 0.[23]"),
}


@pytest.fixture(scope="module")
def model(pines):
    return hsinb.KernelCRC().fit(pines[0], hsinb.random_split(pines[1], per_class=15, random_state=1).train)


@pytest.fixture(scope="module")
def corner(pines):
    return pines[0].cube[CORNER], pines[1][CORNER]


@pytest.mark.parametrize("name", CHANGES)
def test_a_changed_part_of_the_scene_is_mapped_as_well_as_before(model, corner, name):
    (cube, labels), (change, said) = corner, CHANGES[name]
    with pytest.warns(SceneWarning, match=f"^Recalibrated .*{said}") as caught:
        after = model.score(change(cube), labels)
    assert len(caught) == 1 and "\n" not in str(caught[0].message)
    untreated = hsinb.evaluate(model.predict(change(cube), where=labels, recalibrate=False), labels).oa
    assert after > model.score(cube, labels) - 0.06 and after > untreated


@pytest.mark.parametrize("part", [CORNER, np.s_[:40, :40], np.s_[110:135, 90:115], np.s_[60:72, 30:42]])
def test_other_shares_of_the_same_covers_are_left_alone(pines, model, part):
    assert find_correction(model.sample_, hsinb.Scene(pines[0].cube[part]).sample(1000)) == (None, "")


def test_the_training_scene_and_its_windows_are_never_searched(pines, model, monkeypatch):
    monkeypatch.setattr(recalibration, "_find_correction", lambda *_: pytest.fail("searched"))
    with warnings.catch_warnings(action="error"):
        model.predict(pines[0], where=np.eye(145))
        model.predict(pines[0].window(slice(0, 20), slice(0, 20)))


def test_a_change_of_the_background_alone_is_no_change_of_calibration():
    def plate(seed, background):
        rng, bands = np.random.default_rng(seed), np.linspace(0, 1, 20)
        dish = background * rng.normal(1, 0.03, (700, 1)) * (30 + 20 * np.sin(9 * bands))
        sample = rng.normal(1, 0.03, (300, 1)) * (20 + 50 * bands)
        return np.vstack([dish, sample]) + rng.normal(0, 0.3, (1000, 20))

    known = plate(0, 1)[::4]
    correction, note = find_correction(known, plate(1, 1.3))
    assert correction is None and note.startswith("Drift")
    assert np.allclose(find_correction(known, 1.3 * plate(1, 1))[0].gain, 1 / 1.3, rtol=0.01)


@settings(max_examples=4, deadline=None, derandomize=True)
@given(gain=st.floats(0.3, 0.9) | st.floats(1.1, 3), unit=st.sampled_from([1e-4, 1, 100]))
def test_a_gain_is_found_in_any_units_despite_wild_fill_and_dead_bands(model, corner, gain, unit):
    known, spectra = (unit * a[:, ::4] for a in (model.sample_, gain * hsinb.Scene(corner[0]).sample(600)))
    known[:, 7] = spectra[:, 7] = 0
    known[0, 3], spectra[0, 5], spectra[1:100] = 1e30, 1e30, -9999
    assert np.allclose(find_correction(known, spectra)[0].gain * gain, 1, atol=0.01)


def test_every_method_shares_one_search_whatever_the_tiles_and_pixels(model, corner):
    cube, some = 0.8 * corner[0][:40, :40], np.eye(40, dtype=bool)
    cube[3, 5] = np.nan
    recalibration._find_correction.cache_clear()
    classes = model.predict(cube)
    assert classes[3, 5] == 0 and np.array_equal(model.predict(cube, tile_size=17), classes)
    assert np.array_equal(model.predict(cube, where=some)[some], classes[some])
    for method in model.decision_function, model.predict_proba:
        assert np.array_equal(model.classes_[method(cube, where=some)[some].argmax(axis=1)], classes[some])
    sure = model.confidence(cube, where=some)
    assert recalibration._find_correction.cache_info().misses == 1
    assert not np.allclose(sure[some], model.confidence(cube, where=some, recalibrate=False)[some])


def test_a_corrected_scene_is_read_only_where_it_is_asked(corner):
    cube, reads = corner[0], []
    scene = hsinb.Scene(LazyCube(cube.shape, lambda *box: reads.append(cube[box].size) or cube[box]))
    assert scene.valid.all() and len(scene.fingerprint)
    reads.clear()
    corrected = recalibration.Correction(np.full(200, 2.0), np.ones(200)).of_scene(scene)
    assert np.array_equal(corrected.window(slice(2, 5), slice(0, 4)).cube, 2 * cube[2:5, :4] + 1)
    assert reads == [3 * 4 * 200]


def test_a_pipeline_recalibrates_once_before_its_steps(pines, corner):
    train = hsinb.random_split(pines[1], per_class=10, random_state=1).train
    model, cube = hsinb.make_pipeline(hsinb.SNV(), hsinb.KernelCRC()).fit(pines[0], train), corner[0][:40, :40]
    with pytest.warns(SceneWarning, match="by a gain of 1.25") as caught:
        classes = model.predict(0.8 * cube)
    assert len(caught) == 1 and (classes == model.predict(cube)).mean() > 0.99


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("number", [1, 2])
def test_models_of_earlier_releases_recalibrate(shared, pines, number):
    model, cube = hsinb.load_model(shared / f"saved/format_{number}/FPCRC.hsinb"), pines[0].cube[67:19:-1, 20:68, ::5]
    classes, tilted = model.predict(cube), cube * np.linspace(0.7, 1.1, 40)
    assert (model.predict(tilted) == classes).mean() > 0.95
    assert (model.predict(tilted, recalibrate=False) == classes).mean() < 0.9


def test_the_commands_map_a_darker_potsdam(shared, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    warnings.simplefilter("always", SceneWarning)
    cube, labels = (str(shared / "scenes/enmap_potsdam" / name) for name in ("enmap_potsdam.tif", "landcover.tif"))
    scene = hsinb.read_scene(cube)
    hsinb.write_scene("dark.tif", scene.map_spectra(lambda spectra: 0.7 * spectra, scene.wavelengths))
    assert main(["classify", cube, "-l", labels, "-o", "a.tif", "-m", "crc", "--no-score", "--save-model", "m"]) == 0
    assert main(["predict", "m", "dark.tif", "-o", "b.tif"]) == 0
    assert "by a gain of 1.43 (--no-recalibrate turns this off)" in capsys.readouterr().err
    assert main(["predict", "m", "dark.tif", "-o", "c.tif", "--no-recalibrate"]) == 0
    assert "Recalibrated" not in capsys.readouterr().err
    first, second = (np.asarray(hsinb.read_labels(name, scene)) for name in ("a.tif", "b.tif"))
    assert (first == second).mean() > 0.99
