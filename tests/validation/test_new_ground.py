"""Second scenes, simulated flights and scores on new ground."""

import pickle
from functools import partial
from itertools import permutations

import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier

import hsinb
from hsinb.validation.flights import simulate_flight
from hsinb.validation.folds import ground_folds, ground_groups
from hsinb.validation.protocols import thin_split
from hsinb.validation.transfer import at_most, flight_split


@pytest.fixture(scope="module")
def dates():
    return [hsinb.load_dataset(f"slovenia_t{date}") for date in (2, 3, 4)]


def test_slovenia_ships_as_three_dates_with_one_map(dates):
    (first, labels), (second, same), _ = dates
    assert first.shape == (101, 100, 13) and first.wavelengths[3] == 665 and not np.allclose(first.cube, second.cube)
    assert np.array_equal(labels, same) and labels.counts()[2] == 7601 and labels.names[2] == "Forest"


def test_the_lda_baseline_is_lda_on_unit_window_means_and_can_be_saved(dates, tmp_path):
    scene, labels = dates[0]
    train, _ = hsinb.random_split(labels.only(np.pad(np.ones((99, 98)), 1)), per_class=50, random_state=0)
    cube = uniform_filter(scene.cube / np.linalg.norm(scene.cube, axis=2, keepdims=True), (3, 3, 1))
    cube = (cube - cube[train > 0].mean(axis=0)) / cube[train > 0].std(axis=0)
    plain = LinearDiscriminantAnalysis("lsqr", 0.01).fit(cube[train > 0], train[train > 0])
    model = hsinb.lda_baseline().fit(scene, train)
    classes = hsinb.load_model(hsinb.save_model(model, tmp_path / "lda.hsinb")).predict(scene)
    assert (classes[1:-1, 1:-1].ravel() == plain.predict(cube[1:-1, 1:-1].reshape(-1, 13))).mean() > 0.999


def test_each_change_of_a_flight_does_what_it_says():
    ramp = np.tile([10.0, 20, 30, 40, 50], (2, 2, 1))
    assert np.allclose(simulate_flight(ramp).cube, ramp)
    assert np.allclose(simulate_flight(ramp, gain=2, shift=0.5).cube[0, 0], [30, 50, 70, 90, 100])
    assert np.allclose(simulate_flight(ramp, tilt=0.1).cube[0, 0], [9, 19, 30, 42, 55])
    assert np.allclose(simulate_flight(ramp, haze=0.5).cube[0, 0, [0, -1]], [15, 50])
    assert 0.005 < (simulate_flight(np.ones((2, 2, 300)), uneven=0.01).cube[0, 0]).std() < 0.02


def own_colours(seed, side=12, n=6):
    """Fields of two classes that each have a spectrum of their own, which says nothing about the class."""
    rng = np.random.default_rng(seed)
    numbers = np.kron(np.arange(1, n * n + 1).reshape(n, n), np.pad(np.ones((side, side), int), side // 2))
    cube = rng.normal(size=(n * n + 1, 8))[numbers] + rng.normal(0, 0.01, (*numbers.shape, 8))
    return cube, np.r_[0, rng.permutation(n * n) % 2 + 1][numbers], numbers


@pytest.mark.parametrize("kind", ["polygons", "points", "a file of points"])
def test_a_model_that_only_remembers_fields_is_found_out_on_new_ground(kind):
    cube, ids, numbers = own_colours(0, side=32, n=5)
    if kind != "polygons":
        ids = ids * (np.random.default_rng(0).random(ids.shape) < 0.06)
        numbers = None if kind == "points" else np.arange(ids.size).reshape(ids.shape)
    report = hsinb.score_map(KNeighborsClassifier(1), cube, hsinb.LabelMap(ids, fields=numbers))
    assert report.scores.oa > 0.8 and report.new_ground.oa < 0.7
    assert ("polygons" if kind == "polygons" else "clumps") in report.new_ground.protocol
    assert ("buffer" in report.scores.protocol) == (kind == "polygons")
    assert report.far.interval.low < 0.5 < report.far.interval.high < report.scores.oa


@pytest.mark.parametrize("seed", range(5))
def test_folds_on_new_ground_never_cut_a_field_and_keep_a_class_that_has_only_one(seed):
    _, ids, numbers = own_colours(seed)
    ids[numbers == 1] = 3
    labels = hsinb.LabelMap(ids * (np.random.default_rng(seed).random(ids.shape) < 0.3))
    folds = ground_folds(labels, ground_groups(labels)[0], 3, 4, seed)
    assert len(folds) == 3
    for train, test in folds:
        assert not np.isin(numbers.flat[test], numbers.flat[train]).any()
        assert (ids.flat[train] == 3).sum() == (labels == 3).sum()


def test_the_report_names_untested_classes_and_says_when_there_is_no_estimate():
    cube, ids, numbers = own_colours(0)
    ids[numbers == 1] = 3
    report = hsinb.score_map(KNeighborsClassifier(1), cube, hsinb.LabelMap(ids, {3: "Pond"}))
    assert report.far.untested == ["Pond"] and "Cannot be tested: Pond" in repr(report)
    report = hsinb.score_map(KNeighborsClassifier(1), cube, numbers * (numbers < 4))
    assert report.new_ground is None and "On new ground: no estimate is possible" in repr(report)


@pytest.mark.filterwarnings("ignore::hsinb.core.estimator.SceneWarning")
def test_given_lists_whole_scenes_are_held_out_and_classes_are_matched_by_name(dates):
    (first, labels), (second, _), _ = dates
    second, ones = hsinb.Scene(second.cube[:80]), labels.only(at_most(labels, 40, 0))
    twos = labels.only(at_most(labels, 40, 1))[:80]
    renumbered = hsinb.LabelMap(np.where(twos, 6 - twos, 0), {6 - i: name for i, name in labels.names.items()})
    report = hsinb.score_map(hsinb.lda_baseline(), [first, second], [ones, renumbered])
    right = [
        (hsinb.lda_baseline().fit(scene, train).predict(other) == test)[np.isin(test, train.classes)]
        for (scene, train), (other, test) in permutations([(first, ones), (second, twos)])
    ]
    assert report.new_ground.oa == pytest.approx(np.concatenate(right).mean())
    assert "whole scenes" in repr(report) and "too few places for an interval" in repr(report)


def test_the_new_ground_protocol_tests_only_unvisited_fields():
    _, ids, numbers = own_colours(0)
    train, test = hsinb.new_ground_split(ids, 50, random_state=0)
    assert train.counts() == {1: 50, 2: 50} and len(np.unique(numbers[test > 0])) == 18
    assert not np.isin(numbers[test > 0], numbers[train > 0]).any()


@pytest.mark.filterwarnings("ignore::hsinb.core.estimator.SceneWarning")
def test_compare_tests_on_the_second_scene_and_never_reuses_another_scenes_run(dates, tmp_path):
    (first, labels), *later = dates
    for scene, known in ((hsinb.Scene(scene.cube[:80]), known[:80]) for scene, known in later):
        protocol = hsinb.second_scene(scene, known, 20)
        table = hsinb.compare({"LDA": hsinb.lda_baseline()}, first, labels, protocol, 1, cache=tmp_path)
        by_hand = hsinb.lda_baseline().fit(first, protocol(labels, 0).train).score(scene, known)
        assert table.oa[0] == pytest.approx(100 * by_hand) and not table.failed.any() and table.buffer.isna().all()


def test_a_simulated_flight_is_turned_so_that_position_is_of_no_use(dates):
    scene, labels = dates[0]
    splits = {"same": partial(hsinb.random_split, per_class=30), "flown": partial(flight_split, flight="Unchanged")}
    table = hsinb.compare({"SVM": hsinb.svm_baseline()}, scene, labels, splits, 1, cache=False)
    aa = table.set_index(["method", "protocol"]).aa
    assert aa["SVM", "flown"] == pytest.approx(aa["SVM", "same"])
    assert aa["Nearest label (control)", "flown"] < 30 < 50 < aa["Nearest label (control)", "same"]
    split = pickle.loads(pickle.dumps(thin_split(flight_split(labels, random_state=0), 3)))
    assert set(split.train.counts().values()) == {3} and split.second(scene).cube.mean() < 0.95 * scene.cube.mean()


@pytest.mark.filterwarnings("error")
def test_a_score_is_headed_by_the_classifier_and_a_class_of_one_pixel_is_no_cause_for_a_warning(fields):
    points = np.array(hsinb.random_split(fields[1], per_class=8, random_state=0).train)
    points[0, 0] = 99
    assert hsinb.score_map(hsinb.lda_baseline(), fields[0], points).name == "LinearDiscriminantAnalysis"
    assert hsinb.score_map(hsinb.make_pipeline(hsinb.SNV(), hsinb.CRC()), fields[0], points).name == "CRC"
