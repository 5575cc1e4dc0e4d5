"""The pieces of AutoClassifier, against plain versions and other libraries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import diags_array
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import expm_multiply
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import LinearSVC

from hsinb.auto.discriminant import (
    average_weights,
    discriminant_weights,
    logistic_weights,
    shape_features,
    unexplained_shift,
)
from hsinb.auto.ensemble import Average, clump_folds, find_clumps
from hsinb.auto.features import PixelComponents
from hsinb.auto.members import (
    MEMBERS,
    class_targets,
    left_out_margins,
    left_out_scores,
    margin_weights,
    ridge_weights,
    tall_weights,
)
from hsinb.auto.weighting import calibrate, member_weights
from hsinb.core.scene import Scene
from hsinb.crc.dictionary import thin
from hsinb.perception.diffusion import Diffusion, median_step
from hsinb.perception.pixel_graph import DOWN, RIGHT, edge_steps

seeds, sides = st.integers(0, 10_000), st.integers(1, 9)


def blobs(seed, n=45):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    return rng.normal(size=(3, 4))[y] + rng.normal(size=(n, 4)), class_targets(y, 3)


def steps_of(image, valid=None, along=0):
    valid = np.ones(image.shape[:2], bool) if valid is None else valid
    return np.stack([edge_steps(image, valid, offset, along) for offset in (RIGHT, DOWN)])


def diffused(image, steps, sigma, **settings):
    return Diffusion(5, **settings).smoother(steps)(image.astype(np.float32), sigma)


@given(seeds, sides, sides, st.floats(0, 30))
def test_diffusion_is_an_average_that_keeps_mass(seed, n_rows, n_cols, sigma):
    rng = np.random.default_rng(seed)
    image, valid = rng.normal(size=(n_rows, n_cols, 2)), rng.random((n_rows, n_cols)) > 0.2
    steps = steps_of(image, valid, along=1)
    found, mass = diffused(image, steps, sigma), Diffusion(5).graph(steps)[2]
    assert image.min() - 1e-4 <= found.min() and found.max() <= image.max() + 1e-4
    assert np.allclose(*(np.tensordot(mass, x, 2) / mass.sum() for x in (found, image)), atol=1e-4)
    assert np.allclose(diffused(np.where(valid[..., None], image, 1e6), steps, sigma)[valid], found[valid])


def test_diffusion_solves_the_heat_equation():
    rng = np.random.default_rng(0)
    image = rng.normal(size=(12, 10, 1))
    steps = steps_of(0 * image) + rng.uniform(0.8, 1.3, (2, 12, 10))
    across, down, mass = Diffusion(5).graph(steps)
    links = diags_array([across.ravel()[:-1], down.ravel()[:-10]], offsets=[1, 10], dtype=float)
    rate = diags_array(1 / mass.ravel()) @ laplacian((links + links.T).tocsr())
    exact, found = expm_multiply(-rate * 2**2 / 2, image.ravel()), diffused(image, steps, 2, n_steps=12).ravel()
    assert np.abs(found - exact).mean() < 0.05 * np.abs(image.ravel() - exact).mean()


def test_with_no_edges_sigma_is_the_spread():
    point = np.zeros((81, 81, 1))
    point[40, 40] = 1
    spread = diffused(point, steps_of(0 * point), 5)[..., 0]
    assert [spread.sum(axis) @ (np.arange(81) - 40) ** 2 for axis in (0, 1)] == pytest.approx([25, 25], rel=0.01)


def test_a_border_without_noise_stops_the_diffusion():
    image = np.repeat([0.0, 1.0], 10)[None, :, None].repeat(20, axis=0)
    steps = steps_of(image)
    assert np.allclose(diffused(image, steps / median_step(steps), 20), image, atol=0.01)


def test_pixel_components_play_down_a_noisy_band():
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(40, 40, 2)) @ rng.normal(size=(2, 30)) + rng.normal(size=(40, 40, 30)) * 0.05
    cube[..., 7] += rng.normal(size=(40, 40)) * 5
    fitted = PixelComponents(4).fit(Scene(cube))
    assert np.abs(fitted.components_[:2]).sum(axis=0).argmin() == 7
    assert fitted.variance_[1] > 100 and fitted.variance_[2] < 2


@given(seeds, st.floats(0.001, 10))
def test_ridge_and_leaving_one_out(seed, lam):
    X, T = blobs(seed)
    K = rbf_kernel(X)
    assert np.allclose(ridge_weights(K, T, lam), KernelRidge(lam, kernel="precomputed").fit(K, T).dual_coef_)
    assert np.allclose(left_out_scores(K, T, lam)[0], K[0, 1:] @ ridge_weights(K[1:, 1:], T[1:], lam))


@given(seeds)
def test_a_margin_is_the_squared_hinge_machine(seed):
    X, T = blobs(seed)
    machine = LinearSVC(C=1 / (2 * 0.5), dual=False, tol=1e-10).fit(X, T.argmax(axis=1))
    K = X @ X.T + 1
    assert np.allclose(K @ margin_weights(K, T, 0.5), machine.decision_function(X), atol=1e-3)


def test_left_out_margins_are_close_to_refitting():
    X, T = blobs(0, 90)
    K, keep = rbf_kernel(X) + 1, ~np.eye(90, dtype=bool)
    refitted = np.array([K[i, k] @ margin_weights(K[k][:, k], T[k], 0.1) for i, k in enumerate(keep)])
    left_out, seen = left_out_margins(K, T, 0.1), K @ margin_weights(K, T, 0.1)
    assert np.abs(left_out - refitted).mean() < np.abs(seen - refitted).mean() / 2


@pytest.mark.parametrize("margin", [False, True])
def test_few_atoms_fitted_to_all_pixels_match_the_full_fit(margin):
    X, T = blobs(1, 600)
    K = rbf_kernel(X, gamma=0.05) + 1
    full = K @ (margin_weights if margin else ridge_weights)(K, T, 0.1)
    found = K[:, :150] @ tall_weights(K[:, :150].astype(np.float32), K[:150, :150], T, 0.1, margin)
    assert np.abs(found - full).mean() < 0.02


def test_position_keeps_its_precision_far_from_the_origin():
    atoms = np.random.default_rng(0).uniform(0, 40, (60, 6)).astype(np.float32)
    atoms[30:, -2:] += 30_000
    kernel = MEMBERS["field + place"].kernel(atoms)
    assert np.allclose(kernel(atoms[30:] + 0.5), kernel(atoms[30:].astype(float) + 0.5), atol=1e-3)


@given(st.lists(st.integers(1, 60), min_size=2, max_size=6), st.integers(12, 200))
def test_thinning_takes_from_the_largest_classes(sizes, limit):
    y = np.repeat(np.arange(len(sizes)), sizes)
    kept = np.bincount(y[thin(y, limit, np.random.default_rng(0))])
    assert (kept == np.minimum(sizes, kept.max())).all()
    assert kept.sum() == len(y) if len(y) <= limit else limit - len(sizes) < kept.sum() <= limit


def test_folds_keep_small_clumps_whole_and_cut_a_lone_one():
    train = np.zeros((40, 60), int)
    for k in range(6):
        train[:3, 10 * k : 10 * k + 3] = 1
    train[3:9, :30], train[30, 30] = 2, 3
    positions, y = np.argwhere(train), train[train > 0] - 1
    clumps = find_clumps(positions, y, 2)
    folds, cut = clump_folds(positions, y, clumps)
    assert clumps.max() + 1 == 8 and (cut == (y == 1)).all() and folds[y == 2] == -1
    assert len(set(zip(clumps[y == 0], folds[y == 0]))) == 6 and np.bincount(folds[y == 0]).tolist() == [18] * 3
    assert all(np.ptp(positions[(y == 1) & (folds == fold), 1]) == 9 for fold in range(3))


@pytest.mark.parametrize("factor", [0.5, 2, 8])
def test_calibration_finds_the_factor_that_drew_the_labels(factor):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 4))
    y = rng.multinomial(1, softmax(factor * scores, axis=1)).argmax(axis=1)
    assert calibrate(scores, y)[0] == pytest.approx(factor, rel=0.1)


def test_weights_split_a_tie_and_drop_a_loser():
    assert member_weights(np.array([-50.0, -50, -80])).tolist() == [0.5, 0.5, 0]


def test_close_members_are_averaged_and_a_harmful_one_is_dropped():
    found = average_weights(np.array([0.9, 0.85, 0.8]), prior=np.array([1, 1, 100]))
    assert found == pytest.approx(np.array([np.e, 1, 0]) / (np.e + 1))


@pytest.mark.parametrize(("wrong", "weight"), [(0, 0.75), (10, 0)])
def test_in_strips_the_labels_can_overrule_the_wide_vote(wrong, weight):
    y = np.arange(100) % 3
    held_out = {"object vote": class_targets(y, 3), "field vote": class_targets((y + (np.arange(100) < wrong)) % 3, 3)}
    assert Average.fit(MEMBERS, held_out, y, in_strips=True).weights.get("field vote", 0) == weight


@given(seeds)
def test_the_discriminant_is_lda_with_equal_priors(seed):
    X, T = blobs(seed)
    lda = LinearDiscriminantAnalysis(solver="lsqr").fit(X, T.argmax(axis=1))
    slopes, offsets = discriminant_weights(lda.means_, lda.covariance_)
    assert np.allclose(softmax(X @ slopes + offsets, axis=1), lda.predict_proba(X))


@given(seeds, st.floats(0.01, 10))
def test_logistic_regression_counts_classes_equally(seed, lam):
    X, T = blobs(seed)
    X, y = np.vstack([X, X[T[:, 0] > 0]]), np.r_[T.argmax(axis=1), np.zeros((T[:, 0] > 0).sum(), int)]
    theirs = LogisticRegression(C=1 / lam, class_weight="balanced", solver="newton-cholesky", tol=1e-8).fit(X, y)
    slopes, offsets = logistic_weights(X, y, lam, n_steps=500)
    assert np.allclose(softmax(X @ slopes + offsets, axis=1), theirs.predict_proba(X), atol=0.005)


@given(seeds, st.floats(0.01, 100))
def test_a_gain_moves_only_the_last_shape_feature(seed, gain):
    X = blobs(seed)[0]
    assert np.allclose(shape_features(gain * X) - shape_features(X), [0, 0, 0, 0, np.log(gain)])


@given(seeds)
def test_other_class_shares_are_no_shift(seed):
    rng = np.random.default_rng(seed)
    means, covariance = rng.normal(size=(3, 8)), np.cov(rng.normal(size=(8, 30)))
    assert np.allclose(unexplained_shift(rng.random(3) @ means, means, covariance), 0)
    across = covariance @ np.linalg.svd(means)[2][-1]
    assert np.allclose(unexplained_shift(across, means, covariance), across)
