"""The formulas and tables of validation, against values worked out by hand or by a plain loop."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import balanced_accuracy_score, cohen_kappa_score, recall_score
from sklearn.neighbors import KNeighborsClassifier

import hsinb
from hsinb.basics.baselines import CONTROL
from hsinb.basics.splits import spatial_folds
from hsinb.perception.windows import window_mean
from hsinb.validation.bootstrap import percentile_test
from hsinb.validation.comparison import class_table, summarise
from hsinb.validation.curves import cross_validate, plot_curves
from hsinb.validation.folds import choose_folds
from hsinb.validation.robustness import accuracy_on, add_noise, perturb_bands, robustness, shift_wavelengths
from hsinb.validation.runs import run_models
from hsinb.validation.saliency import activation_map, input_shares
from hsinb.validation.separability import margins
from hsinb.validation.uncertainty import block_bootstrap, interval_of
from hsinb.validation.windowed import Windowed

NEAREST = hsinb.PerPixel(KNeighborsClassifier(1))


@pytest.fixture
def hard(fields):
    """The four fields with so much noise that a pixel is often misclassified, and with classes of unequal size."""
    scene, labels = fields
    noisy = hsinb.Scene(scene.cube + np.random.default_rng(1).normal(0, 0.3, scene.shape), scene.wavelengths)
    return noisy, labels.only(np.indices(labels.shape)[0] >= 7)


def test_the_p_value_has_two_sides():
    resamples = np.arange(999.0) - 48.5  # 49 of them lie below zero
    assert percentile_test(resamples)[2] == percentile_test(-resamples)[2] == pytest.approx(0.1)


def test_the_interval_allows_for_draws_that_differ():
    found = interval_of(np.array([[[right] * 8, [10] * 8] for right in (5, 9)], float))  # each is even over its blocks
    assert (found.low, found.value, found.high) == pytest.approx((0.5, 0.7, 0.9))


def test_a_lead_is_paired_by_block():
    test = np.ones((8, 40), int)
    better = np.where(np.arange(40) < 20, test, np.repeat([[1], [2], [2], [2]] * 2, 40, axis=1))
    worse = np.where(np.arange(8)[:, None] % 4 == 0, 2, better)  # every 4 x 4 block loses one row
    lead = block_bootstrap(better, test, versus=worse, block=4)
    assert (lead.low, lead.value, lead.high) == pytest.approx((0.25,) * 3)


def test_margins_shares_and_activation_maps():
    assert margins(np.array([[5, 3, 0], [5, 3, 0]]), np.array([0, 2])).tolist() == [2, -5]
    assert input_shares(np.array([[1, -1, 9]]), np.array([[5, 7, 4]]), np.full(3, 4)).tolist() == [0.25, 0.75, 0]
    active, gradient = np.array([[[1, 2], [3, 1]]]), np.array([[[4, 1], [-2, 1]]])
    assert activation_map(active, gradient).tolist() == [[6, 0]]
    assert activation_map(active, gradient, classic=True).tolist() == [[3, 4]]


def test_windowed_trains_and_predicts_on_window_means(hard):
    scene, labels = hard
    train, means = hsinb.random_split(labels, per_class=2, random_state=0).train, window_mean(scene, 3)
    plain = NEAREST.fit(means, train).predict(means)
    assert (Windowed(NEAREST.classifier, 3).fit(scene, train).predict(scene) == plain).all()


def test_each_row_of_robustness_is_its_fault(hard):
    scene, labels = hard
    split = train, test = hsinb.random_split(labels, 0.3, random_state=0)
    model = hsinb.PerPixel(RidgeClassifier()).fit(scene, train)
    table = robustness(model, scene, split, snr_db=0, shift_nm=60, wrong_labels=None)
    faults = [scene, add_noise(scene, 0), shift_wavelengths(scene, 60), perturb_bands(model, scene, test)]
    expected = np.array([accuracy_on(model, changed, test) for changed in faults])
    rows = table[~table.index.str.endswith("calibrated")]
    assert len(set(expected)) == 4 and np.allclose(rows.oa, expected)
    assert np.allclose(rows["drop"], expected[0] - expected) and rows.unstable.iloc[-1]


def test_cross_validation_equals_a_plain_loop(hard):
    scene, labels = hard
    folds, scores = spatial_folds(labels, 3, 1, random_state=0), cross_validate(NEAREST, *hard, 3, 1, cache=False)
    own, control = (
        [100 * hsinb.evaluate(model.fit(scene, train).predict(scene), test).oa for train, test in folds]
        for model in (NEAREST, hsinb.NearestLabel())
    )
    assert np.allclose(scores.oa, own) and np.allclose(scores.control, control) and own != control
    assert scores.sd == pytest.approx(pd.Series(own).std())


def test_score_map_pools_the_held_out_pixels_for_the_model_and_the_control(hard):
    scene, labels = hard
    found, pixels = hsinb.score_map(NEAREST, scene, labels, 3, 1), np.arange(labels.size).reshape(labels.shape)
    for model, scores in ((NEAREST, found.scores), (hsinb.NearestLabel(), found.control)):
        right = [
            (model.fit(scene, labels.only(np.isin(pixels, train))).predict(scene) == labels).flat[test]
            for train, test in choose_folds(labels, 3, 1, 0)[0]
        ]
        assert scores.oa == pytest.approx(np.concatenate(right).mean()) and scores.oa < 1


def test_tables_hold_the_scores_that_their_headings_name(hard):
    runs = run_models({"m": NEAREST}, *hard, "per_class_5", 1, cache=False)
    pair = runs[0].split.test[runs[0].split.test > 0], runs[0].predicted
    for score, expected in (("aa", balanced_accuracy_score), ("kappa", cohen_kappa_score)):
        assert hsinb.paper_table(summarise(runs), score).per_class_5[0] == pytest.approx(100 * expected(*pair))
    assert np.allclose(class_table(runs).m[:4], 100 * recall_score(*pair, average=None))


def test_curves_have_bars_of_one_standard_error():
    ax = plot_curves(pd.DataFrame({"method": [CONTROL], "x": 5, "oa": 80, "oa_sd": 6, "runs": 9}), "x")
    assert ax.collections[0].get_segments()[0].tolist() == [[5, 78], [5, 82]]
    plt.close(ax.figure)
