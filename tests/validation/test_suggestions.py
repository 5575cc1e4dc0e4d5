"""Where to label next."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from scipy.spatial.distance import pdist

import hsinb
from hsinb.validation.suggestions import doubt_map


@pytest.fixture(scope="module")
def fitted():
    """Two labelled covers, and two small fields of a third that lies halfway between them."""
    level = np.repeat([[0.0] * 30 + [1.0] * 30], 60, axis=0)
    level[5:13, 5:13] = level[45:53, 45:53] = 0.5
    cube = level[..., None] * [1, -1, 2] + 5 + np.random.default_rng(0).normal(0, 0.02, (60, 60, 3))
    train = np.zeros((60, 60), int)
    train[25:35, 10], train[25:35, 50] = 1, 2
    return hsinb.svm_baseline().fit(cube, train), cube, level


def test_each_doubtful_field_gets_a_point_before_any_gets_two(fitted):
    model, cube, level = fitted
    picks = hsinb.suggest_labels(model, cube, 2)
    assert picks.shape == (2, 2) and (level[*picks.T] == 0.5).all() and pdist(picks)[0] > 40


def test_the_doubt_is_the_window_mean_of_one_less_the_margin(fitted):
    model, cube, _ = fitted
    ordered = np.sort(model.predict_proba(cube), axis=2)
    assert np.allclose(doubt_map(model, cube), uniform_filter(1 - ordered[..., -1] + ordered[..., -2], 5), atol=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_points_differ_and_lie_in_the_mask_on_pixels_with_data(fitted, seed):
    model, cube, _ = fitted
    where, holes = np.random.default_rng(seed).random((2, 60, 60)) < 0.02
    holes[::2] = True
    allowed = np.argwhere(where & ~holes)
    picks = hsinb.suggest_labels(model, hsinb.Scene(cube, valid=~holes), len(allowed), where=where)
    assert sorted(picks.tolist()) == allowed.tolist()
    with pytest.raises(ValueError, match=f"only {len(allowed)} have data"):
        hsinb.suggest_labels(model, hsinb.Scene(cube, valid=~holes), len(allowed) + 1, where=where)
