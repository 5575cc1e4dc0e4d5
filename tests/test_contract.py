"""Probabilities, several scenes, tables of spectra, pipelines and cores. test_classifiers.py has each classifier."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.base import clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import hsinb
from hsinb.basics import pipelines
from hsinb.core import threads
from hsinb.core.cubes import LazyCube
from hsinb.core.estimator import SceneWarning
from hsinb.perception.components import Components
from hsinb.perception.weights import FisherWeights


@pytest.fixture
def train(fields):
    return hsinb.random_split(fields[1], per_class=12, random_state=0).train


@pytest.fixture
def noise():
    """Six classes that cannot be told apart, where an SVC's votes often tie."""
    rng = np.random.default_rng(0)
    return rng.random((30, 30, 4)), rng.integers(1, 7, (30, 30)) * (rng.random((30, 30)) < 0.2)


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize(
    "classifier",
    [
        SVC(C=100),
        GridSearchCV(SVC(), {"C": [1, 10]}, cv=2),
        RidgeClassifier(),
        RandomForestClassifier(8, random_state=0),
    ],
    ids=["SVC", "search", "margins", "forest"],
)
def test_per_pixel_grades_the_classifiers_own_prediction(classifier, n_classes, noise):
    cube, train = noise
    model = hsinb.PerPixel(classifier).fit(cube, np.minimum(train, n_classes))
    own, p = (
        model.classifier_.predict(cube.astype(np.float32).reshape(-1, 4)).reshape(30, 30),
        model.predict_proba(cube),
    )
    for found in (p, model.decision_function(cube)):
        assert np.array_equal(model.classes_[found.argmax(axis=2)], own)
    assert np.array_equal(model.predict(cube), own) and np.allclose(p.sum(axis=2), 1, atol=1e-5)
    assert len(np.unique(p.max(axis=2).round(3))) > 3


def test_per_pixel_passes_on_probabilities_and_scores(fields, train):
    model = hsinb.PerPixel(LogisticRegression()).fit(fields[0], train)
    own = model.classifier_.decision_function(fields[0].spectra())
    assert np.allclose(model.decision_function(fields[0]).reshape(-1, 4), own, atol=1e-6)
    assert np.allclose(
        model.predict_proba(fields[0]).reshape(-1, 4), model.classifier_.predict_proba(fields[0].spectra())
    )


@pytest.mark.parametrize("model", [hsinb.svm_baseline(), hsinb.CRC(), hsinb.KernelCRC(), hsinb.CRT()], ids=str)
def test_confidence_is_near_the_accuracy_and_higher_where_right(model, pines):
    scene, labels = pines
    train, test = hsinb.random_split(labels, per_class=10, random_state=7)
    tested = (test > 0) & (np.random.default_rng(0).random(test.shape) < 0.05)
    model = clone(model).fit(scene, train)
    right, sure = (model.predict(scene, where=tested) == test)[tested], model.confidence(scene, where=tested)[tested]
    assert abs(sure.mean() - right.mean()) < 0.2 and sure[right].mean() > sure[~right].mean() + 0.1


@pytest.mark.parametrize("other", [PLSRegression(), KMeans(4)], ids=str)
def test_per_pixel_refuses_what_is_no_classifier(other, fields, train):
    with pytest.raises(ValueError, match="needs a classifier"):
        hsinb.PerPixel(other).fit(fields[0], train)


def test_bands_first_is_named(fields, train):
    with pytest.raises(ValueError, match=r"\(rows, cols, bands\)"):
        hsinb.CRC().fit(np.moveaxis(fields[0].cube, 2, 0), train)


def test_a_shuffled_table_folded_into_an_image_is_refused_only_if_neighbours_are_used(fields):
    order = np.random.default_rng(0).permutation(28 * 32)
    cube, labels = fields[0].spectra()[order].reshape(28, 32, -1), np.ravel(fields[1])[order].reshape(28, 32)
    with pytest.raises(ValueError, match="table of spectra"):
        hsinb.FPCRC().fit(cube, labels)
    assert hsinb.CRC().fit(cube, labels).score(cube, labels) > 0.9
    assert hsinb.FPCRC().fit(*fields).score(*fields) > 0.9


class Neighbours(hsinb.SceneClassifier):
    """Notes the highest value near each training pixel. Like a network, it knows its halo only once fitted."""

    @property
    def halo(self):
        return self.reach_

    def _fit(self, scene, rows, cols, y):
        self.reach_ = 200
        near = [np.s_[max(r - 200, 0) : r + 201, max(c - 200, 0) : c + 201] for r, c in zip(rows, cols)]
        self.seen_ = [np.nanmax(scene.cube[box]) for box in near]


def test_no_pixel_has_a_neighbour_in_another_scene():
    model = Neighbours().fit([np.ones((2, 3, 1)), np.full((4, 2, 1), 2)], [np.ones((2, 3)), np.full((4, 2), 2)])
    assert sorted(model.seen_) == [1] * 6 + [2] * 8


@pytest.mark.parametrize("model", [hsinb.NearestLabel(), hsinb.SaCR(), hsinb.FPCRC()], ids=str)
def test_position_does_not_depend_on_the_order_of_the_scenes(model, fields, train):
    scenes, maps = [fields[0], fields[0].cube[:3:-1], fields[0].cube[:, :9:-1]], [train, train[:3:-1], train[:, :9:-1]]
    one, other = (clone(model).fit(scenes[::step], maps[::step]) for step in (1, -1))
    assert np.allclose(one.confidence(scenes[0]), other.confidence(scenes[0]), atol=0.01)


def test_the_nearest_label_is_in_the_pixels_own_scene():
    cubes, maps = np.random.default_rng(0).random((2, 200, 200, 1)), np.zeros((2, 200, 200), int)
    maps[0, 0, 0], maps[1, 0, 0] = 1, 2
    model = hsinb.NearestLabel().fit(list(cubes), list(maps))
    assert [model.predict(cube).classes.tolist() for cube in cubes] == [[1], [2]]


def test_windows_of_one_scene_are_each_recognised_and_a_third_scene_is_not(fields, train, recwarn):
    boxes = np.s_[:14, :], np.s_[14:, :]
    model = hsinb.SaCR().fit([fields[0].window(*box) for box in boxes], [train[box] for box in boxes])
    assert all(model.score(fields[0].window(*box), fields[1][box]) > 0.95 for box in boxes) and not recwarn
    with pytest.warns(SceneWarning, match="position"):
        model.predict(fields[0].cube[::-1])
    with pytest.raises(ValueError, match="exactly one"):
        model.predict(fields[0].cube[1:], same_site=True)


def test_scenes_that_do_not_go_together_are_refused(fields, train):
    scene = fields[0]
    for other, maps, cause in [
        (scene, train, "list of as many"),
        (scene, [train, train[1:]], "Training map 2 has shape"),
        (scene.cube[..., :20], [train, train], "need wavelengths"),
        (hsinb.Scene(scene.cube, scene.wavelengths + 5000), [train, train], "no bands in common"),
        (scene.cube * 10_000, [train, train], "same units"),
    ]:
        with pytest.raises(ValueError, match=cause):
            hsinb.CRC().fit([scene, other], maps)


def test_a_list_of_large_scenes_is_not_loaded(fields, train):
    tiled = LazyCube((600, 600, 240), lambda r, c: fields[0].cube[np.r_[r] % 28][:, np.r_[c] % 32].repeat(10, axis=2))
    large, labels = hsinb.Scene(tiled), np.pad(train, [(0, 572), (0, 568)])
    large.valid = np.ones((600, 600), bool)
    tracemalloc.start()
    hsinb.make_pipeline(hsinb.SNV(), hsinb.JCR()).fit([large, large], [labels, labels])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 600 * 600 * 240  # a quarter of one scene


def test_a_pipeline_is_its_steps_done_by_hand(fields, train):
    scene = fields[0]
    model = hsinb.make_pipeline(hsinb.SNV(), Components(6), FisherWeights(), hsinb.FPCRC()).fit(scene, train)
    reduced = Components(6).fit_transform(zscore(scene.cube, axis=2, ddof=1))
    weighted = reduced.map_spectra(FisherWeights().fit(reduced.spectra(train), train[train > 0]).transform)
    by_hand = hsinb.FPCRC().fit(weighted, train).decision_function(weighted)
    assert np.allclose(model.decision_function(scene), by_hand, atol=2e-3)
    assert model.transductive and model.uses_position and model.halo == 4 and is_classifier(model)


def test_a_table_step_sees_training_pixels_only(fields, train):
    scaler = StandardScaler()
    model = hsinb.make_pipeline(scaler, PCA(5), SVC()).fit(fields[0], train)
    assert np.allclose(model["standardscaler"].mean_, fields[0].spectra(train).mean(axis=0))
    assert not model.transductive and not hasattr(scaler, "mean_")
    changed = clone(model).set_params(pca__n_components=2, standardscaler="passthrough").fit(fields[0], train)
    assert changed[1].components_.shape == (2, 24) and changed.score(*fields) > 0.8


def test_a_large_scene_in_memory_is_transformed_lazily(fields, train, monkeypatch):
    sizes = []
    model = hsinb.make_pipeline(FunctionTransformer(lambda X: sizes.append(len(X)) or X), hsinb.CRC())
    monkeypatch.setattr(pipelines, "TILE_VALUES", 100)
    model.fit(hsinb.Scene(np.tile(fields[0].cube, (20, 1, 1))), np.pad(train, [(0, 19 * 28), (0, 0)]))
    assert sum(sizes) < 20 * train.size / 2


def test_a_pipeline_is_compared_scored_and_saved(fields, train, tmp_path):
    scene, labels = fields
    model = hsinb.make_pipeline(hsinb.SNV(), Components(6), hsinb.SaCR())
    table = hsinb.compare({"Piped": model}, scene, labels, ["ten_percent"], 1, cache=False)
    assert table["transductive"].tolist() == [True, False] and hsinb.score_map(model, scene, labels, 2).scores.oa > 0.5
    model.fit([scene, scene.cube[::-1]], [train, train[::-1]])
    again = hsinb.load_model(hsinb.save_model(model, tmp_path / "model.hsinb"))
    assert np.array_equal(again.predict_proba(scene), model.predict_proba(scene))


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ((hsinb.CRC(), hsinb.SNV()), "ends in a classifier"),
        ((hsinb.CRC(), hsinb.CRC()), "transform"),
        ((hsinb.SNV, hsinb.CRC()), "not a class"),
        ((hsinb.SNV(), PLSRegression()), "needs a classifier"),
        ((FunctionTransformer(lambda X: X * np.nan), hsinb.CRC()), "NaN"),
    ],
)
def test_a_bad_pipeline_names_its_fault(steps, cause, fields, train):
    with pytest.raises(ValueError, match=cause):
        hsinb.make_pipeline(*steps).fit(fields[0], train)


def test_snv_is_a_scikit_learn_transformer():
    check_estimator(hsinb.SNV(), on_skip=None)


def test_the_count_of_cores_needs_no_blas_and_obeys_omp(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: threads._find_blas(True).select(user_api="none"))
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    for asked, expected in [("", 8), ("3", 3), ("2,1", 2), ("64", 8)]:
        monkeypatch.setenv("OMP_NUM_THREADS", asked)
        assert threads.n_cores() == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU sets")
def test_a_cpu_set_limits_the_cores():
    code = "import os; from hsinb.core.threads import n_cores\n"
    code += "os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); print(n_cores())"
    free = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert subprocess.check_output([sys.executable, "-c", code], env=free).strip() == b"1"


def test_limit_cores_reaches_every_pool_and_is_undone():
    import torch
    from threadpoolctl import threadpool_info

    def state():
        return {pool["num_threads"] for pool in threadpool_info()} | {torch.get_num_threads()}

    before = state(), dict(os.environ)
    with hsinb.limit_cores(2):
        assert state() == {2}
        with hsinb.limit_cores(1):
            assert state() == {1} and threads.n_cores() == 1
        assert state() == {2}
    assert (state(), dict(os.environ)) == before
    with pytest.raises(ValueError, match="at least 1"):
        hsinb.limit_cores(0)


@pytest.mark.filterwarnings("ignore::hsinb.core.estimator.SceneWarning")
def test_a_pipeline_recalibrates_only_what_its_steps_do_not_remove():
    scene, labels = hsinb.load_dataset("indian_pines")
    train, test = hsinb.random_split(labels, per_class=10, random_state=0)
    model = hsinb.make_pipeline(hsinb.SNV(), hsinb.KernelCRC()).fit(scene, train)
    shade, tilt = np.random.default_rng(0).uniform(0.7, 1.3, (145, 145, 1)), np.linspace(0.95, 1.05, 200)
    lit = (scene.with_cube(scene.cube * gain, scene.wavelengths) for gain in (1, shade, tilt))
    clean, shaded, tilted = (model.score(each, test) for each in lit)
    assert abs(shaded - clean) < 0.002 and abs(tilted - clean) < 0.02
