"""Each diagnostic, on a case whose answer is known."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import calinski_harabasz_score
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.neighbors import KNeighborsClassifier

import hsinb
from hsinb.basics.baselines import CONTROL, SpectralAngleClassifier
from hsinb.validation.borders import boundary_accuracy
from hsinb.validation.curves import FoldScores, cross_validate, learning_curve
from hsinb.validation.features import collaborative_gain, discriminability, neighbour_contributions, plot_tsne
from hsinb.validation.leakage import accuracy_by_distance
from hsinb.validation.other_leaks import label_leak
from hsinb.validation.protocols import matched_split, thin_split
from hsinb.validation.separability import mean_cosines
from hsinb.validation.uncertainty import block_bootstrap, mcnemar
from hsinb.validation.windowed import Windowed

seeds = st.integers(0, 2**31)


def test_accuracy_by_distance_finds_where_the_errors_were_put():
    train, test = np.zeros((2, 1, 12), int)
    train[0, 0], test[0, 1:] = 1, 1
    table = accuracy_by_distance(np.where(np.arange(12) <= 3, 1, 2)[None], (train, test), (1, 2, 4))
    assert table.to_dict("index") == {
        "1": {"pixels": 1, "oa": 100},
        "2": {"pixels": 1, "oa": 100},
        "3-4": {"pixels": 2, "oa": 50},
        "over 4": {"pixels": 7, "oa": 0},
    }


@pytest.mark.parametrize("seed", range(3))
def test_matched_splits_differ_only_in_their_gap(pines, seed):
    first = matched_split(pines[1], 0, random_state=seed)
    for buffer in (0, 3, 8):
        train, test = matched_split(pines[1], buffer, random_state=seed)
        assert (test == first.test).all() and train.counts() == first.train.counts()
        assert cdist(np.argwhere(train), np.argwhere(test), "chebyshev").min() == buffer + 1
    with pytest.raises(ValueError, match="widest"):
        matched_split(pines[1], 9)


def test_a_window_of_one_is_per_pixel_and_tiles_leave_no_seam(fields):
    scene, labels = fields
    train, classifier = hsinb.random_split(labels, random_state=0).train, SpectralAngleClassifier()
    alone, one, five = (
        m.fit(scene, train) for m in (hsinb.PerPixel(classifier), *(Windowed(classifier, w) for w in (1, 5)))
    )
    assert np.allclose(alone.decision_function(scene), one.decision_function(scene))
    assert (five.predict(scene) == five.predict(scene, tile_size=7)).all()


def test_label_leak_catches_a_script_that_reads_test_labels(fields):
    scene, labels = fields
    split = hsinb.random_split(labels, random_state=0)

    def fitted_on(choose):
        return lambda ids, train: hsinb.PerPixel(KNeighborsClassifier(1)).fit(scene, choose(ids, train)).predict(scene)

    assert label_leak(fitted_on(lambda ids, train: ids * train), split) == 0
    assert label_leak(fitted_on(lambda ids, train: ids), split) == pytest.approx(0.75, abs=0.05)
    buffered = hsinb.separated_split(labels, random_state=0)
    assert label_leak(fitted_on(lambda ids, train: ids * (buffered.test == 0)), buffered) > 0.1  # the buffer's labels
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="seed"):
        label_leak(lambda ids, train: rng.integers(1, 3, ids.shape), split)


def test_mcnemar_on_a_known_table():
    first, second = np.repeat([[1, 1, 2, 2], [1, 2, 1, 2]], [59, 6, 16, 80], axis=1)[:, None]
    found = mcnemar(first, second, np.ones_like(first))
    assert (found.only_first, found.only_second) == (6, 16)
    assert found.p == pytest.approx(2 * stats.binom.cdf(6, 22, 0.5)) and found.z == pytest.approx(-10 / 22**0.5)
    assert mcnemar(first, first, np.ones_like(first)).p == 1


def test_the_block_interval_covers_the_truth_and_the_pixel_interval_does_not():
    rng, test = np.random.default_rng(0), np.ones((32, 32), int)
    maps = [np.kron(1 + (rng.random((8, 8)) > 0.7), np.ones((4, 4), int)) for _ in range(100)]
    by_block = [block_bootstrap(classes, test, block=4) for classes in maps]
    by_pixel = [block_bootstrap(classes, test, block=1) for classes in maps[:20]]
    assert 0.88 <= np.mean([i.low <= 0.7 <= i.high for i in by_block]) < 1
    assert np.mean([i.low <= 0.7 <= i.high for i in by_pixel]) < 0.65


def test_the_block_interval_agrees_with_scipy_and_needs_several_blocks():
    right, test = np.random.default_rng(0).random((40, 40)) < np.linspace(0, 1, 40), np.ones((40, 40), int)
    means = right.reshape(8, 5, 8, 5).mean(axis=(1, 3)).ravel()
    expected = stats.bootstrap((means,), np.mean, method="percentile", random_state=0).confidence_interval
    found = block_bootstrap(2 - right, test, block=5)
    assert np.allclose((found.low, found.high), expected, atol=0.005) and found.value == right.mean()
    assert np.isnan(block_bootstrap(2 - right, test, block=20).low)
    with pytest.raises(ValueError, match="limit"):
        block_bootstrap(np.ones((200, 200), int), np.ones((200, 200), int), block=1)


@pytest.mark.parametrize("ids", [(1, 2), (200, 3)])
def test_a_border_moved_by_two_pixels(ids):
    labels, classes = (np.tile(np.where(np.arange(60) < edge, *ids), (10, 1)) for edge in (30, 32))
    holed = labels * (np.arange(10) % 2)[:, None]  # holes in the test map are no borders
    scores = boundary_accuracy(classes, holed, labels)
    assert (scores.boundary, scores.interior, scores.share) == (pytest.approx(4 / 6), 1, 0.1)
    assert scores.verdict == "bad" and boundary_accuracy(labels, holed, labels).verdict == "good"


def test_folds_and_learning_curves(fields):
    scores = cross_validate(hsinb.KernelCRC(), *fields, buffer=1)
    assert len(scores.oa) == 5 and scores.mean == 100 and "differ" not in repr(scores)
    assert "differ by over 5" in repr(FoldScores(np.array([60, 80]), np.array([1, 1]), ""))
    split = hsinb.block_split(fields[1], buffer=1, random_state=0)
    small, large = (thin_split(split, n, 0) for n in (3, 9))
    assert set(small.train.counts().values()) == {3} and (large.train[small.train > 0] > 0).all()
    assert (small.test == split.test).all() and (split.train[large.train > 0] > 0).all()
    curve = learning_curve({}, *fields, per_class=(1, 20), within="ten_percent", seeds=2)
    assert curve.method.tolist() == [CONTROL] * 2 and curve.per_class.tolist() == [1, 20] and curve.oa.diff()[1] > 5


@given(seeds)
def test_cosines_and_scatter_equal_their_definitions(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(1, 1, (30, 4)), np.r_[1, 5, 9, rng.choice([1, 5, 9], 27)]
    X[0] = 0
    cosines, same = cosine_similarity(X), y[:, None] == y
    assert np.allclose(mean_cosines(X, y), (cosines[same & ~np.eye(30, dtype=bool)].mean(), cosines[~same].mean()))
    assert np.isclose(discriminability(X[None], y[None]) * 27 / 2, calinski_harabasz_score(X, y), rtol=1e-4)


def test_gain_is_good_for_denoising_and_none_for_collapse(fields):
    labels = fields[1]
    clean = (np.asarray(labels)[..., None] == labels.classes).astype(float)
    noisy = clean + np.random.default_rng(0).normal(size=clean.shape)
    assert collaborative_gain(noisy, clean, labels).verdict == "good"
    collapsed = collaborative_gain(noisy, np.ones_like(clean), labels)
    assert collapsed.same > 0.5 and collapsed.verdict == "none"
    figure = plot_tsne({"$clean": clean + noisy / 100}, labels, 60)
    points, colours = figure.axes[0].collections[0].get_offsets(), figure.axes[0].collections[0].get_facecolors()
    assert (colours[cdist(points, points).argsort()[:, 1]] == colours).all()
    plt.close(figure)


def test_neighbours_count_inside_the_window_and_not_outside(fields):
    scene, labels = fields
    before = scene.cube.copy()
    model = Windowed(SpectralAngleClassifier(), 3).fit(scene, hsinb.random_split(labels, random_state=0).train)
    heat = neighbour_contributions(model, scene, 5, 5, radius=2)
    assert (heat[1:4, 1:4] > 0).all() and np.count_nonzero(heat) == 9
    assert np.isnan(neighbour_contributions(model, scene, 0, 0)[0]).all() and (scene.cube == before).all()
    with pytest.raises(ValueError, match="no data"):
        neighbour_contributions(model, scene, 99, 0)
