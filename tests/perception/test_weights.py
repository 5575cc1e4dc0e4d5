import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import f_classif
from sklearn.utils.estimator_checks import parametrize_with_checks

from hsinb.perception.scatter import band_scatter
from hsinb.perception.weights import BandGroups, FisherWeights, smooth_along_bands


@parametrize_with_checks([FisherWeights(), BandGroups()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@given(st.integers(0, 1000), st.floats(1e-6, 1e6))
def test_ratio_is_the_f_statistic_in_any_units(seed, gain):
    rng = np.random.default_rng(seed)
    y = np.repeat([3, 8, 40], [5, 9, 16])
    X = rng.normal(size=(30, 7)) + rng.normal(size=(41, 7))[y]
    moved = gain * (X + 100)
    fisher = FisherWeights().fit(moved, y)
    np.testing.assert_allclose(fisher.ratio_ * 27 / 2, f_classif(X, y)[0], rtol=1e-6)
    np.testing.assert_allclose(fisher.transform(moved), FisherWeights().fit_transform(X, y), atol=1e-6)
    np.testing.assert_allclose(fisher.transform(moved).std(axis=0), fisher.weights_)
    np.testing.assert_allclose(sum(band_scatter(X, y)), X.var(axis=0))
    assert fisher.weights_.max() == 1


def test_tiny_classes_give_plain_z_scores_and_constant_bands_nothing():
    X = np.c_[np.random.default_rng(0).normal(size=(6, 3)), np.full(6, 0.1)]
    assert FisherWeights().fit(X, [1, 1, 2, 2, 3, 3]).weights_.tolist() == [1, 1, 1, 0]
    assert len(set(FisherWeights().fit(X, [1, 1, 1, 2, 2, 2]).weights_)) == 4


def test_smoothing_does_not_cross_a_gap():
    nm = np.r_[np.arange(1200, 1351, 10), np.arange(1450, 1601, 10)]
    step = 1.0 * (nm > 1400)
    np.testing.assert_allclose(smooth_along_bands(step, nm, 1), step, atol=1e-9)
    assert 0.2 < smooth_along_bands(step, None, 1)[15] < 0.5


def test_wavelengths_must_match_the_bands():
    with pytest.raises(ValueError, match="2 wavelengths for 4 bands"):
        FisherWeights([400, 500]).fit(np.eye(4), [1, 1, 2, 2])


def test_only_adjacent_correlated_bands_are_grouped():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))[:, [0, 0, 0, 1, 1, 0]] + rng.normal(0, 0.05, (200, 6))
    groups = BandGroups().fit(X * [1, 10, 100, 1, 1, 1])
    assert groups.groups_.tolist() == [0, 0, 0, 1, 1, 2]
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(groups.transform(X * [1, 10, 100, 1, 1, 1])[:, 0], z[:, :3].mean(axis=1))
