import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge, orthogonal_mp
from sklearn.utils.estimator_checks import parametrize_with_checks

import hsinb
from hsinb.basics.baselines import SpectralAngleClassifier
from hsinb.basics.spectra import unit_length
from hsinb.crc.collaborative import Screen
from hsinb.crc.dictionary import ridge_codes
from hsinb.crc.kernel import radial_kernel
from hsinb.crc.probabilistic import pixel_links
from hsinb.crc.residuals import class_residuals
from hsinb.crc.ridge import projection, ridge_penalty
from hsinb.crc.sparse import matching_pursuit
from hsinb.crc.tuning import leave_one_out
from hsinb.fpcrc.features import coupled_projections
from hsinb.fpcrc.solver import PenalisedSolver, _inverse_blocks
from hsinb.perception.pixel_graph import smooth_on_graph

seeds, sizes = st.integers(0, 10_000), st.integers(1, 60)


@parametrize_with_checks(
    [
        hsinb.CRCClassifier(),
        hsinb.CRCClassifier(ratio=True),
        hsinb.KernelCRCClassifier(),
        hsinb.ProCRCClassifier(),
        hsinb.SRCClassifier(),
        SpectralAngleClassifier(),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@given(seeds, sizes, sizes)
def test_collaborative_codes_are_ridge_regressions(seed, n, d):
    rng = np.random.default_rng(seed)
    atoms, Y = rng.random((n, d)), rng.random((3, d))
    expected = Ridge(0.1, fit_intercept=False).fit(atoms.T, Y.T).coef_
    assert np.allclose(Y @ projection(atoms, 0.1).T, expected)
    assert np.allclose(ridge_codes(Y, atoms, 0.1, tol=1e-9), expected, atol=1e-6)


@given(seeds, st.integers(3, 40), st.booleans())
def test_crc_scores_equal_the_loop_over_pixels_and_classes(seed, d, ratio):
    rng = np.random.default_rng(seed)
    y = np.repeat([4, 9, 70], [1, 5, 30])
    X, Y = rng.random((len(y), d)), rng.random((4, d))
    D = unit_length(X).T
    expected = []
    for pixel in unit_length(Y):
        a = np.linalg.solve(D.T @ D + ridge_penalty(D.T, 0.01) * np.eye(len(y)), D.T @ pixel)
        parts = [a * (y == c) for c in (4, 9, 70)]
        expected.append([np.linalg.norm(pixel - D @ part) / np.linalg.norm(part) ** ratio for part in parts])
    assert np.allclose(-hsinb.CRCClassifier(0.01, ratio).fit(X, y).class_scores(Y), expected, rtol=5e-3, atol=1e-3)


def test_leave_one_out_equals_refitting():
    rng = np.random.default_rng(0)
    y = np.repeat([1, 2, 3], 10)
    X = rng.random((30, 12)) + 0.5 * np.eye(12)[y]
    unit, lam = unit_length(X), 0.05 * 30 / 29  # the same absolute penalty with one atom fewer
    right = [
        hsinb.CRCClassifier(lam).fit(np.delete(unit, i, 0), np.delete(y, i)).predict(unit[[i]]) == y[i]
        for i in range(30)
    ]
    assert 0 < np.mean(right) < 1 and leave_one_out(X, y, [0.05]) == pytest.approx([np.mean(right)])


@given(seeds, st.integers(1, 6))
def test_matching_pursuit_equals_scikit_learn_and_obeys_its_mask(seed, k):
    rng = np.random.default_rng(seed)
    atoms, Y = unit_length(rng.normal(size=(30, 12))), rng.normal(size=(5, 12))
    assert np.allclose(matching_pursuit(Y, atoms, k), orthogonal_mp(atoms.T, Y.T, n_nonzero_coefs=k).T)
    few = matching_pursuit(Y, atoms, k, np.tile(np.arange(30) >= 27, (5, 1)))
    assert not few[:, :27].any() and np.allclose(few[:, 27:], matching_pursuit(Y, atoms[27:], k))


@given(seeds, sizes, sizes, st.integers(0, 8))
def test_the_batched_solver_equals_the_n_by_n_solve(seed, n, d, decades):
    rng = np.random.default_rng(seed)
    atoms, Y = rng.random((n, d)), rng.random((6, d))
    Y[0] = 0
    W = 10 ** rng.uniform(-decades / 2, decades / 2, (6, n))
    W[1, 1:] = np.inf
    expected = [np.linalg.solve(atoms @ atoms.T + np.diag(w.clip(max=1e30)), atoms @ y) for y, w in zip(Y, W)]
    assert np.allclose(PenalisedSolver(atoms)(Y, W), expected, atol=5e-3 * np.abs(expected).max())


def test_a_zero_penalty_is_solved():
    rng = np.random.default_rng(0)
    atoms, W = rng.random((20, 8)), 1 - np.eye(2, 20)
    Y = np.array([atoms[0], rng.random(8)])
    expected = [np.linalg.solve(atoms @ atoms.T + np.diag(w), atoms @ y) for y, w in zip(Y, W)]
    assert np.allclose(PenalisedSolver(atoms)(Y, W), expected, atol=2e-3)


@given(seeds, st.floats(0, 5))
def test_coupled_codes_have_zero_gradient(seed, pull):
    rng = np.random.default_rng(seed)
    dictionaries, pixel = zip(*((rng.random((9, d)), rng.random(d)) for d in (3, 5, 12)))
    codes = [P @ np.concatenate(pixel) for P in coupled_projections(dictionaries, 0.1, pull)]
    for D, y, a in zip(dictionaries, pixel, codes):
        assert np.allclose(D @ (a @ D - y) + 0.1 * a + pull * (a - np.mean(codes, axis=0)), 0)


@given(seeds, sizes, st.booleans(), st.sampled_from([np.float32, np.float64]))
def test_a_radial_kernel_is_the_exponential_of_scipys_distances(seed, n_features, rough, dtype):
    Y, X = np.split(np.random.default_rng(seed).normal(0, n_features**-0.5, (12, n_features)).astype(dtype), [5])
    found = radial_kernel(Y, X, rough)
    assert found.dtype == dtype
    assert np.allclose(found, np.exp(-cdist(Y, X, "euclidean" if rough else "sqeuclidean")), atol=2e-3)


@given(seeds, st.integers(1, 9), st.integers(1, 9), st.sampled_from([0.003, 0.1, 1, 1000]), st.floats(0.1, 1000))
def test_sweeps_solve_the_graph_of_the_valid_pixels(seed, n_rows, n_cols, g, typical):
    rng = np.random.default_rng(seed)
    Z, valid = rng.normal(size=(n_rows, n_cols, 2)), rng.random((n_rows, n_cols)) > 0.2
    P, places = rng.dirichlet(np.ones(3), valid.shape).astype(np.float32), np.argwhere(valid)
    W = (cdist(places, places, "chebyshev") == 1) * np.exp(-cdist(Z[valid], Z[valid], "sqeuclidean") / typical)
    exact = g * np.linalg.solve(np.diag(W.sum(axis=1) + g) - W, P[valid])
    assert np.allclose(smooth_on_graph(P, pixel_links(Z, valid, typical), g)[valid], exact, atol=5e-4)


@given(seeds, sizes, st.floats(0.001, 3), st.sampled_from([1e-6, 1e-3, 1]))
def test_the_screen_never_settles_a_pixel_wrongly(seed, n_bands, spread, lam):
    rng = np.random.default_rng(seed)
    scatter, atom_class = spread * 0.7 ** np.arange(n_bands), np.arange(40) // 10
    atoms, Y = np.split(unit_length(1 + scatter * rng.normal(size=(140, n_bands))), [40])
    Y[0], P = 0, projection(atoms, ridge_penalty(atoms, lam))
    early, residuals = Screen(atoms, atom_class, P)(Y), class_residuals(Y, Y @ P.T, atoms, atom_class)
    assert np.array_equal(early[early >= 0], residuals.argmin(axis=1)[early >= 0])


def test_crc_screens_real_spectra_and_keeps_its_map_after_a_refit(pines):
    scene, labels = pines
    model, X = hsinb.CRCClassifier(), scene.spectra()
    for seed in range(2):
        train = hsinb.random_split(labels, 0.1, random_state=seed).train
        model.fit(scene.spectra(train), train[train > 0])
        assert (model.predict(X) == model.classes_[model.class_scores(X).argmax(axis=1)]).mean() > 0.9999
        assert (model._screen(unit_length(X)) >= 0).mean() > 0.9


@pytest.mark.parametrize("block", [1, 5, 12])
def test_the_preconditioner_inverts_the_leading_block(block):
    rng = np.random.default_rng(block)
    solver, V = PenalisedSolver(rng.random((40, 12)), block), rng.uniform(0.1, 100, (3, 40)).astype(np.float32)
    A = solver.rotated[:, :block].astype(float)
    plain = np.linalg.inv(np.einsum("pn,ni,nj->pij", V, A, A) + np.eye(block))
    assert np.allclose(_inverse_blocks(V @ solver.products, solver.entry), plain, rtol=1e-3, atol=1e-7)
