from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from hsinb.clustering.counts import cluster_counts
from hsinb.clustering.diagnosis import branch_agreement, effective_rank
from hsinb.clustering.improvements import RIDGE, merge_cost, vote
from hsinb.clustering.node_clusters import merge_clusters, node_kmeans, refine_pixels
from hsinb.clustering.scene_graph import superpixel_graph
from hsinb.clustering.speckle import majority_filter, open_close

seeds = st.integers(0, 10**6)


def moments_of(groups):
    padded = [np.column_stack([np.ones(len(x)), x]) for x in groups]
    return np.array([u.T @ u for u in padded])


def random_groups(rng, count):
    return [rng.normal(rng.normal(size=3), rng.uniform(0.2, 2), (rng.integers(1, 30), 3)) for _ in range(count)]


@given(seeds)
def test_merge_cost_is_the_rise_in_log_determinant(seed):
    a, b = random_groups(np.random.default_rng(seed), 2)
    pooled = np.r_[a - a.mean(axis=0), b - b.mean(axis=0)], np.r_[a, b]
    before, after = (np.linalg.slogdet(np.cov(x.T, bias=True) + RIDGE * np.eye(3))[1] for x in pooled)
    one, other = moments_of([a, b])
    assert merge_cost(one, other[None])[0] == pytest.approx((len(a) + len(b)) * (after - before))


@given(seeds, st.integers(1, 9), st.booleans())
def test_merging_equals_recomputing_every_pair(seed, n_clusters, embedded):
    rng = np.random.default_rng(seed)
    moments, edges = moments_of(random_groups(rng, 9)), rng.random((9, 9)) ** 4
    edges, plain = edges + edges.T, np.arange(9)
    z = rng.normal(size=(9, 4)) if embedded else None

    def cost(pair):
        a, b = (plain == k for k in pair)
        share = edges[a][:, b].sum() * (1 / edges[a].sum() + 1 / edges[b].sum())
        gap = np.subtract(*(np.average(z[part], 0, moments[part, 0, 0]) for part in (a, b))) if embedded else 1
        plain_cost = merge_cost(moments[a].sum(axis=0), moments[b].sum(axis=0)[None])[0]
        return plain_cost * np.linalg.norm(gap) ** 0.5 / (0.02 + share) ** 0.35

    while len(set(plain)) > n_clusters:
        i, j = min(combinations(set(plain), 2), key=cost)
        plain[plain == j] = i
    merged = merge_clusters(
        np.arange(9), n_clusters, moments[:, *np.triu_indices(moments.shape[1])], sparse.csr_array(edges), z
    )
    assert adjusted_rand_score(plain, merged) == 1


@given(seeds, st.integers(2, 6))
def test_a_vote_outvotes_scattered_errors_whatever_the_numbering(seed, K):
    rng, truth, runs = np.random.default_rng(seed), np.arange(120) % K, []
    for wrong in np.split(rng.permutation(120)[:60], 5):
        run = truth.copy()
        run[wrong] = (run[wrong] + 1) % K
        runs.append(rng.permutation(K)[run])
    assert adjusted_rand_score(truth, vote(runs, np.ones(120))) == 1


def test_a_vote_keeps_every_cluster():
    runs = [np.where(np.arange(20) == odd, 2, np.arange(20) % 2) for odd in range(5)]
    assert set(vote(runs, np.ones(20))) == {0, 1, 2}


def test_anchors_find_the_same_clusters():
    z, truth = make_blobs(3000, 8, centers=5, random_state=0)
    assert adjusted_rand_score(truth, node_kmeans(z, 5, random_state=0, anchors=100)) == 1


def test_refining_frees_a_swallowed_pixel(fields):
    scene, labels = fields
    cube, truth = scene.cube.copy(), np.searchsorted(labels.classes, labels)
    cube[6, 7], truth[6, 7] = cube[20, 25], truth[20, 25]
    graph = superpixel_graph(cube)
    clusters = np.array([np.bincount(truth[graph.segments == node]).argmax() for node in range(len(graph.sizes))])
    assert graph.paint(clusters)[6, 7] != truth[6, 7] + 1
    assert (refine_pixels(graph, clusters) == truth + 1).all()


@given(seeds, st.sampled_from([1, 3, 5]))
def test_majority_filter_equals_counting(seed, size):
    ids = np.random.default_rng(seed).choice([0, 2, 7, 70_000], (7, 8))
    filtered, padded = majority_filter(ids, size), np.pad(ids, size // 2)
    for (row, col), own in np.ndenumerate(ids):
        window = padded[row : row + size, col : col + size]
        best = max((2, 7, 70_000), key=lambda i: ((window == i).sum(), i == own))  # noqa: B023
        assert filtered[row, col] == (best if own else 0)


def test_opening_removes_specks_and_keeps_corners_and_gaps(fields):
    clean = fields[1].copy()
    clean[20:24, 3:9] = 0
    speckled = clean.copy()
    speckled[5, 5], speckled[7:9, 22:24] = 40, 9
    cleaned = open_close(speckled)
    assert (cleaned == clean).all() and cleaned.names == clean.names


def test_collapse_measures():
    rng = np.random.default_rng(0)
    z, other, rotation = *rng.normal(size=(2, 2000, 8)), np.linalg.qr(rng.normal(size=(8, 8)))[0]
    assert effective_rank(np.outer(z[:, 0], z[0])) == pytest.approx(1) and 7.8 < effective_rank(z) <= 8
    assert branch_agreement(z, z @ rotation) == pytest.approx(1) and branch_agreement(z, other) < 0.02


def test_the_silhouette_peaks_at_the_planted_count():
    table = cluster_counts(make_blobs(300, 8, centers=5, random_state=0)[0], range(2, 9))
    assert table.silhouette.idxmax() == 5 and table.unexplained.is_monotonic_decreasing
    with pytest.raises(ValueError, match="under the number of nodes"):
        cluster_counts(np.eye(4), [4])
