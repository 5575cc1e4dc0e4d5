"""Novelty, and the class "Unknown" in maps."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from sklearn.metrics import roc_auc_score

import hsinb
from hsinb.cli.main import main
from hsinb.core.cubes import LazyCube
from hsinb.core.estimator import SceneWarning
from hsinb.core.novelty import window_mean, with_unknown

COVER = np.repeat([1, 2, 3], 10)[:, None].repeat(24, axis=1)
TRAIN = np.where((COVER < 3) & (np.arange(30)[:, None] % 10 == 4), COVER, 0)


@pytest.fixture
def cube():
    rng = np.random.default_rng(0)
    return (1 + rng.random((4, 12))[COVER] + rng.normal(0, 0.02, (30, 24, 12))).astype(np.float32)


def test_the_window_mean_is_a_uniform_filter(cube):
    found = window_mean(hsinb.Scene(cube), *np.nonzero(COVER), 1).reshape(cube.shape)
    assert np.allclose(found, uniform_filter(cube, (3, 3, 1), mode="nearest"), atol=1e-5)


@pytest.mark.parametrize(
    "make", [hsinb.CRC, hsinb.svm_baseline, hsinb.AutoClassifier, lambda: hsinb.make_pipeline(hsinb.SNV(), hsinb.CRC())]
)
def test_a_new_cover_is_unknown_and_no_data_stays_0(cube, make):
    cube[25, 3] = cube[2, 3] = np.nan
    model = make().fit(cube, TRAIN)
    classes, novelty = model.predict(cube, max_novelty=3), model.novelty(cube)
    assert classes.names[3] == "Unknown" and np.array_equal(classes == 3, novelty > 3)
    assert np.argwhere(classes == 0).tolist() == np.argwhere(np.isnan(novelty)).tolist() == [[2, 3], [25, 3]]
    assert np.nanmin(novelty[21:]) > 10 and np.nanmax(novelty[:9]) < 2


def test_units_tiles_wild_pixels_and_saving_do_not_matter(cube, tmp_path):
    model = hsinb.CRC().fit(cube, TRAIN)
    plain, lazy = model.novelty(cube), hsinb.Scene(LazyCube(cube.shape, lambda rows, cols: cube[rows, cols]))
    assert np.allclose(hsinb.CRC().fit(1e4 * cube, TRAIN).novelty(1e4 * cube), plain, rtol=0.01, atol=0.01)
    assert np.array_equal(model.predict(lazy, max_novelty=0.5, tile_size=7) == 3, plain > 0.5)
    assert np.array_equal(hsinb.load_model(hsinb.save_model(model, tmp_path / "m.hsinb")).novelty(cube), plain)
    cube[4, 0, 2] = 65535
    assert hsinb.CRC().fit(cube, TRAIN).novelty(cube)[21:].min() > plain[21:].min() / 2


def test_the_order_of_a_table_does_not_matter(cube):
    table, order = cube.reshape(-1, 1, 12), np.random.default_rng(0).permutation(COVER.size)
    model = hsinb.CRC().fit(table, TRAIN.reshape(-1, 1))
    assert np.allclose(model.novelty(table[order], recalibrate=False), model.novelty(table)[order], atol=1e-3)


def test_wheat_and_towers_stand_out_when_left_out(pines):
    scene, labels = pines
    train = hsinb.random_split(labels.only(~np.isin(labels, [13, 16])), per_class=30, random_state=0).train
    tested = (labels > 0) & (train == 0)
    novelty = hsinb.CRC().fit(scene, train).novelty(scene, where=tested)
    assert roc_auc_score(np.isin(labels[tested], [13, 16]), novelty[tested]) > 0.95


def test_an_old_file_falls_back_on_its_confidence():
    model = hsinb.load_model(Path(__file__).parents[1] / "io" / "format_2.hsinb")
    cube = model.band_mean_ + model.band_sd_ * np.random.default_rng(0).normal(size=(6, 6, model.n_bands_))
    with pytest.warns(SceneWarning, match="confidence"):
        assert np.allclose(model.novelty(cube), 1 / model.confidence(cube, same_site=False))


def test_a_class_that_is_called_unknown_stays_apart():
    classes = with_unknown(hsinb.LabelMap([[1, 7]], {7: "unknown"}), np.array([[True, False]]))
    assert [classes.names[i] for i in classes[0]] == ["Unknown to the model", "unknown"]


def test_the_commands_write_unknown(cube, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("cube.npy", cube)
    np.save("train.npy", TRAIN)
    main(shlex.split("classify cube.npy -l train.npy -m CRC -o a.tif --no-score --save-model m.hsinb --unknown"))
    main(shlex.split("predict m.hsinb cube.npy -o b.hdr --unknown 5"))
    for written in map(hsinb.read_labels, ["a.tif", "b.hdr"]):
        assert written.names[3] == "Unknown" and (written[21:] == 3).all() and (written[:9] == 1).all()
    with pytest.raises(ValueError, match="max_novelty"):
        hsinb.load_model("m.hsinb").predict(cube, max_novelty=np.nan)


def test_the_default_finds_a_cover_that_differs_where_the_training_pixels_do_not_vary():
    rng = np.random.default_rng(0)
    spectra = 1 + rng.random((4, 200))
    spectra[3] = spectra[1] + rng.normal(0, 0.004, 200)
    cube = spectra[COVER] + rng.normal(0, 0.01, (30, 24, 200))
    plain, ours = (
        roc_auc_score(COVER.ravel() == 3, model.fit(cube, TRAIN).novelty(cube).ravel())
        for model in (hsinb.CRC(), hsinb.AutoClassifier(["linear vote"]))
    )
    assert ours > max(plain + 0.1, 0.8)
