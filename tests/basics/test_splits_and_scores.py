import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn import metrics

import hsinb
from hsinb.basics.boundaries import boundary_mask
from hsinb.basics.cluster_baselines import coordinate_map, kmeans_map, spectral_clustering_map
from hsinb.basics.splits import distance_to, field_ids, within

seeds = st.integers(0, 10_000)


def gap(first, second):
    return cdist(np.argwhere(first), np.argwhere(second), "chebyshev").min()


@pytest.mark.parametrize("make", [hsinb.block_split, hsinb.field_split, hsinb.separated_split])
@given(seed=seeds, buffer=st.integers(0, 5))
def test_a_buffer_keeps_test_pixels_away(pines, make, seed, buffer):
    labels = pines[1][::2, ::2]
    train, test = split = make(labels, buffer=buffer, random_state=seed)
    assert gap(train, test) > buffer and split.seen(2 * buffer + 1) == 0
    assert np.array_equal(train.classes, labels.classes) and (test == labels)[test > 0].all()
    assert np.array_equal(test > 0, (labels > 0) & (distance_to(train) > buffer))
    assert split.lost == ((labels > 0) & (train == 0) & (test == 0)).sum()


@given(seeds)
def test_blocks_hold_about_the_fraction_and_fields_stay_whole(pines, seed):
    labels = pines[1]
    assert 0.25 < (hsinb.block_split(labels, 0.3, random_state=seed).train > 0).sum() / 10_249 < 0.4
    train, test = hsinb.field_split(labels, random_state=seed)
    assert not np.intersect1d(field_ids(labels)[train > 0], field_ids(labels)[test > 0]).size


def test_random_splits_have_the_published_sizes_and_repeat(pines):
    labels = pines[1]
    split = hsinb.random_split(labels, train_fraction=0.1, random_state=3)
    assert (split.train > 0).sum() == 1027 and np.array_equal(split.train + split.test, labels)
    assert np.array_equal(split.train, hsinb.random_split(labels, 0.1, random_state=3).train)
    assert not np.array_equal(split.train, hsinb.random_split(labels, 0.1, random_state=4).train)
    assert pickle.loads(pickle.dumps(split)).test.protocol == "random 10%"
    counts = hsinb.random_split(labels, per_class=30).train.counts()
    assert counts == {i: min(30, n // 2) for i, n in labels.counts().items()}


def test_folds_test_every_pixel_once(pines):
    folds = hsinb.spatial_folds(pines[1], random_state=0)
    assert np.array_equal(sum(test for _, test in folds), pines[1])
    for train, test in folds:
        assert np.array_equal(train > 0, (pines[1] > 0) & (distance_to(test) > 4))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"train_fraction": 10}, "between 0 and 1"),
        ({"train_fraction": 0.1, "per_class": 5}, "not both"),
        ({"per_class": 0}, "per_class"),
    ],
)
def test_bad_split_settings(pines, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        hsinb.random_split(pines[1], **arguments)


@pytest.mark.filterwarnings("ignore:y_pred contains")
@given(seeds)
def test_scores_equal_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    test, classes = rng.choice([0, 3, 8, 500], (12, 12)), rng.choice([0, 3, 8, 9, 500, 10**6], (12, 12))
    scores, truth, found = hsinb.evaluate(classes, test), test[test > 0], classes[test > 0]
    assert np.array_equal(scores.confusion, metrics.confusion_matrix(truth, found))
    assert scores.oa == pytest.approx(metrics.accuracy_score(truth, found))
    assert scores.aa == pytest.approx(metrics.balanced_accuracy_score(truth, found))
    assert scores.kappa == pytest.approx(metrics.cohen_kappa_score(truth, found))
    assert scores.per_class.f1.tolist() == pytest.approx(
        metrics.f1_score(truth, found, labels=[3, 8, 500], average=None)
    )


@given(seeds)
def test_cluster_scores_ignore_numbering(seed):
    rng = np.random.default_rng(seed)
    labels, clusters = rng.choice([0, 2, 7, 9], (10, 10)), rng.integers(1, 6, (10, 10))
    first, second = (hsinb.evaluate_clusters(c, labels) for c in (clusters, 100 - 3 * clusters))
    table = metrics.cluster.contingency_matrix(labels[labels > 0], clusters[labels > 0])
    assert first.oa == second.oa <= first.purity == pytest.approx(table.max(axis=0).sum() / table.sum())
    assert first.nmi == pytest.approx(metrics.normalized_mutual_info_score(labels[labels > 0], clusters[labels > 0]))
    assert first.ari == pytest.approx(metrics.adjusted_rand_score(labels[labels > 0], clusters[labels > 0]))


@given(seeds, st.integers(0, 30), st.floats(0, 0.05))
def test_smearing_equals_the_distance_transform(seed, radius, share):
    mask = np.random.default_rng(seed).random((17, 40)) < share
    assert np.array_equal(within(mask, radius), distance_to(mask) <= radius)


def test_pixels_with_no_cluster_are_never_matched():
    scores = hsinb.evaluate_clusters([[0, 0, 0, 4]], [[1, 1, 1, 2]])
    assert scores.oa == scores.purity == 0.25 and "left at 0" in repr(scores)


@pytest.mark.filterwarnings("ignore:Graph is not fully")
def test_cluster_baselines_find_plain_fields_and_skip_no_data(fields):
    scene, labels = fields
    scene.cube[3, 3] = np.nan
    for method in (kmeans_map, spectral_clustering_map, coordinate_map):
        clusters = method(scene, 4, random_state=0)
        assert clusters[3, 3] == 0 and hsinb.evaluate_clusters(clusters, labels).oa > 0.9


def test_a_boundary_is_as_wide_as_asked():
    assert boundary_mask([[4] * 5 + [900] * 5], 2).tolist() == [[False] * 3 + [True] * 4 + [False] * 3]
