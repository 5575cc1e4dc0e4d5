import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.neighbors import kneighbors_graph

from hsinb.clustering.graphs import adjacency_matrix, band_views, cosine_weights, enhance, nearest_pairs
from hsinb.clustering.improvements import heat_weights
from hsinb.clustering.scene_graph import enhance_views, from_triangles, superpixel_graph
from hsinb.core.cubes import LazyCube
from hsinb.perception.spikes import despike

seeds = st.integers(0, 10**6)


def random_graph(seed, n=30):
    rng = np.random.default_rng(seed)
    return adjacency_matrix(rng.integers(n, size=(2 * n, 2)), n), rng.normal(size=(n, 5))


@given(seeds, st.integers(2, 40), st.integers(1, 15))
def test_nearest_centres_match_scikit_learn(seed, n, k):
    centres = np.random.default_rng(seed).random((n, 2))
    theirs = kneighbors_graph(centres, min(k, n - 1)).toarray()
    assert (adjacency_matrix(nearest_pairs(centres, k), n).toarray() == np.maximum(theirs, theirs.T)).all()


@given(st.integers(10, 300), st.integers(1, 5), st.booleans())
def test_views_share_out_every_band_once(n_bands, n_views, interleave):
    views = band_views(n_bands, n_views, interleave)
    assert len(views) == n_views and sorted(np.concatenate(views)) == list(range(n_bands))
    assert np.ptp([len(view) for view in views]) <= 1


@pytest.mark.parametrize("settings", [{}, {"features": "pca", "n_neighbours": 5, "segmentation": "felzenszwalb"}])
def test_no_data_stays_out_of_the_graph(fields, settings):
    cube = fields[0].cube.copy()
    cube[5:12, 3:20] = np.nan
    graph = superpixel_graph(cube, **settings)
    assert ((graph.segments < 0) == np.isnan(cube[..., 0])).all()
    assert (graph.sizes == np.bincount(graph.segments[graph.segments >= 0])).all()
    assert all(np.isfinite(x).all() for x in graph.views)
    u = np.column_stack([np.ones(int(graph.sizes[3])), graph.components.spectra(graph.segments == 3)])
    assert np.allclose(from_triangles(graph.moments)[3], u.T @ u)


@given(seeds, st.integers(0, 4), st.booleans())
def test_enhancement_equals_the_dense_formula(seed, rounds, symmetric):
    A, x = random_graph(seed)
    unit = x / np.linalg.norm(x, axis=1, keepdims=True)
    W = A.toarray() * (unit @ unit.T).clip(0) + np.eye(len(x))
    degree = W.sum(axis=1)
    step = W / np.sqrt(np.outer(degree, degree)) if symmetric else W / degree[:, None]
    assert np.allclose(enhance(x, cosine_weights(A, x), rounds, symmetric), np.linalg.matrix_power(step, rounds) @ x)


@given(seeds, st.sampled_from([cosine_weights, heat_weights]))
def test_enhancement_is_a_low_pass_mean(seed, weigh):
    A, x = random_graph(seed)
    W = weigh(A, x)
    smooth, laplacian = enhance(x, W), sparse.csgraph.laplacian(W).toarray()
    assert (smooth >= x.min(axis=0) - 1e-9).all() and (smooth <= x.max(axis=0) + 1e-9).all()
    assert np.trace(smooth.T @ laplacian @ smooth) < np.trace(x.T @ laplacian @ x)
    assert np.allclose(W.toarray(), weigh(A, 1000 * x).toarray().T)


def test_heat_weights_cut_the_edges_between_fields(fields):
    scene, labels = fields
    graph = superpixel_graph(scene)
    field = np.zeros(len(graph.sizes))
    field[graph.segments] = labels
    edges = enhance_views(graph)[1].tocoo()
    across = field[edges.row] != field[edges.col]
    assert edges.data[across].max() < 0.01 * np.median(edges.data[~across])


def test_a_graph_that_is_built_by_tile_is_that_of_the_whole_scene(pines, monkeypatch):
    cube = pines[0].cube[:100, :110, ::8].copy()
    cube[30:45, 20:70], cube[60, 60] = np.nan, 1e6
    whole = superpixel_graph(despike(cube))
    monkeypatch.setattr("hsinb.perception.windows.SMALL_SIDE", 40)
    tiled = superpixel_graph(despike(cube))
    assert isinstance(tiled.components.cube, LazyCube) and not isinstance(whole.components.cube, LazyCube)
    assert np.array_equal(tiled.segments, whole.segments)
    for ours, plain in zip([*tiled.views, tiled.moments], [*whole.views, whole.moments]):
        assert np.abs(ours - plain).max() < 0.002 * np.abs(plain).max()
