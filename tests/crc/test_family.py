"""Each method against a plain version, or a special case that it reduces to."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

import hsinb
from benchmarks.plain import fpcrc_by_pixel, jsacr_by_pixel
from hsinb.perception.windows import window_mean


@pytest.fixture(scope="module")
def crop(pines):
    scene, labels = pines[0].window(slice(10, 50), slice(5, 45)), pines[1][10:50, 5:45]
    return hsinb.Scene(scene.cube), *hsinb.random_split(labels, per_class=15, random_state=0)


def scores(model, scene, train):
    return model.fit(scene, train).decision_function(scene)


@pytest.mark.parametrize(
    ("general", "special"),
    [
        (hsinb.SaCR(0.03, gamma=0), hsinb.CRT(0.03)),
        (hsinb.JSaCR(0.01, 1e4, window=1), hsinb.SaCR()),
        (hsinb.JCR(3.0, window=1), hsinb.NRS(3.0)),
        (hsinb.WRCR(power=0), hsinb.CRT()),
        (hsinb.MultiLayerCRC(keep=()), hsinb.CRC()),
        (hsinb.MultiLayerSRC(keep=()), hsinb.SRC()),
        (hsinb.MultiKernelCRC(sizes=()), hsinb.KernelCRC()),
        (hsinb.MultiFeatureCRC(features=["spectrum"]), hsinb.CRC()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_special_cases(general, special, crop):
    scene, train, _ = crop
    assert np.allclose(scores(general, scene, train), scores(special, scene, train), atol=5e-3)


@pytest.mark.parametrize(("model", "plain"), [(hsinb.JSaCR(), jsacr_by_pixel), (hsinb.FPCRC(), fpcrc_by_pixel)])
def test_the_fast_methods_equal_one_solve_a_pixel(model, plain, crop):
    scene, train, _ = crop
    pixels = np.argwhere(scene.valid)[::3]
    assert (model.fit(scene, train).predict(scene)[tuple(pixels.T)] == plain(scene.cube, train)(pixels)).mean() >= 0.999


def test_nrs_solves_each_class_alone(crop):
    scene, train, _ = crop
    X, y = (spectra / scene.spectra(train).max() for spectra in (scene.spectra(train).astype(float), scene.cube[7, 9]))
    parts = [X[train[train > 0] == i] for i in train.classes]
    codes = [np.linalg.solve(D @ D.T + 3 * np.diag(((D - y) ** 2).sum(axis=1)), D @ y) for D in parts]
    expected = [np.linalg.norm(y - a @ D) for a, D in zip(codes, parts)]
    assert np.allclose(hsinb.NRS().fit(scene, train).explain(scene, 7, 9).residuals, expected, atol=1e-3)
    assert np.allclose(
        scores(hsinb.JCR(3.0, 5), scene, train), scores(hsinb.NRS(), window_mean(scene, 5), train), atol=1e-3
    )


def test_unsmoothed_probabilities_are_kernel_ridge_on_indicators(crop):
    scene, train, _ = crop
    X = scene.spectra(train).astype(float)
    ridge = KernelRidge(3e-3, kernel="rbf", gamma=1 / 400).fit(
        (X - X.mean(0)) / X.std(0), train[train > 0][:, None] == train.classes
    )
    shares = ridge.predict((scene.spectra() - X.mean(0)) / X.std(0)).clip(1e-300)
    found = scores(hsinb.ProbabilisticCRC(g=1e9), scene, train).reshape(shares.shape)
    assert np.allclose(found, shares / shares.sum(axis=1, keepdims=True), atol=1e-4)


def test_kernel_residuals_are_distances_between_explicit_features():
    rng = np.random.default_rng(0)
    X, y = rng.random((13, 5)), np.arange(12) // 4
    Z = (X - X[:12].mean(axis=0)) / X[:12].std(axis=0)
    distances = cdist(Z, Z, "sqeuclidean")
    *atoms, pixel = np.linalg.cholesky(np.exp(-2.5 * distances / distances[:12, :12].mean()))
    D = np.transpose(atoms)
    a = np.linalg.solve(D.T @ D + 0.2 * np.eye(12), D.T @ pixel)
    expected = [np.linalg.norm(pixel - D[:, y == c] @ a[y == c]) for c in range(3)]
    assert np.allclose(-hsinb.KernelCRCClassifier(0.2, 2.5).fit(X[:12], y).class_scores(X[12:]), expected)


def test_smoothed_probabilities_solve_the_edge_aware_graph(fields):
    scene, labels = hsinb.Scene(fields[0].cube[9:19, 11:21]), fields[1][9:19, 11:21]
    train = hsinb.random_split(labels, per_class=3, random_state=0).train
    model, places = hsinb.ProbabilisticCRC(g=0.3).fit(scene, train), np.argwhere(scene.valid)
    Z = scene.spectra() / scene.spectra(train).std(axis=0)
    W = np.where(cdist(places, places, "chebyshev") == 1, np.exp(-cdist(Z, Z, "sqeuclidean") / model.typical_), 0)
    alone = scores(hsinb.ProbabilisticCRC(g=1e9), scene, train).reshape(100, -1)
    expected = 0.3 * np.linalg.solve(np.diag(W.sum(axis=1) + 0.3) - W, alone)
    assert np.allclose(model.decision_function(scene).reshape(100, -1), expected, atol=1e-3)


@pytest.fixture
def patch(fields):
    """A scene whose labels are one solid patch, so that their spacing is 1, and a pixel three steps from it."""
    train = fields[1].only(np.pad(np.ones((4, 4)), [(12, 12), (14, 14)]))
    return fields[0], train, (13, 20)


def test_sacr_penalises_spectral_distance_and_position(patch):
    scene, train, pixel = patch
    model = hsinb.SaCR(0.2, 5, c=3).fit(scene, train)
    X, y = scene.at(*model.positions_.T), scene.cube[pixel]
    gaps = (np.abs(model.positions_ - pixel) ** 3).sum(axis=1)
    expected = 0.2 * ((X - y) ** 2).sum(axis=1) / X.max() ** 2 + 5 * gaps / gaps.max()
    assert np.allclose(model.explain(scene, *pixel).penalties, expected, rtol=1e-4)


@pytest.mark.parametrize(("reach", "fade"), [(None, 1), (3, np.exp(-1)), (6, np.exp(-1 / 16)), (1, 0)])
def test_fpcrc_adds_a_pearson_bias_and_a_fading_position_bias(patch, reach, fade):
    scene, train, pixel = patch
    model = hsinb.FPCRC(0.2, 5, power=2, c=3, reach=reach).fit(scene, train)
    coding, away = model.explain(scene, *pixel), np.hypot(*(model.positions_ - pixel).T)
    r = np.corrcoef(coding.spectrum, model.atoms_)[0, 1:]
    assert np.allclose(coding.penalties, 0.2 * (1 - r) ** 2 + 5 * fade * (away / away.max()) ** 3, atol=1e-4)


def test_procrc_minimises_its_cost(crop):
    scene, train, _ = crop
    fitted = hsinb.ProCRCClassifier(lam=0.01, g=0.5).fit(scene.spectra(train), train[train > 0])
    D, y, C = fitted.atoms_.T, scene.cube[7, 9] / np.linalg.norm(scene.cube[7, 9]), len(fitted.classes_)
    a, without = fitted.projection_ @ y, [D * (fitted.atom_class_ != c) for c in range(C)]
    gradient = D.T @ (D @ a - y) + 0.01 * D.shape[1] / 200 * a + 0.5 / C * sum(part.T @ part @ a for part in without)
    assert np.allclose(gradient, 0)
    assert np.allclose(-fitted.class_scores(y[None]), [np.linalg.norm(part @ a) for part in without], atol=1e-4)


def test_saljcr_without_adaptation_is_joint_coding_of_the_window(crop):
    scene, train, _ = crop
    unit = scene.cube.astype(float) / np.linalg.norm(scene.cube, axis=2, keepdims=True)
    D = uniform_filter(unit, (3, 3, 1), mode="constant")[train > 0].T
    D, Y = D / np.linalg.norm(D, axis=0), unit[6:9, 8:11].reshape(9, -1).T
    A = np.linalg.solve(D.T @ D + 1e-3 * np.eye(D.shape[1]), D.T @ Y)
    expected = [np.linalg.norm(Y - (D * (train[train > 0] == i)) @ A) for i in train.classes]
    model = hsinb.SALJCR(1e-3, window=3, tolerance=np.inf, n_atoms=1000).fit(scene, train)
    assert np.allclose(-model.decision_function(scene, where=np.eye(40, k=2))[7, 9], expected, atol=1e-3)


def test_superpixel_features_do_not_depend_on_tiles(fields):
    scene, labels = hsinb.Scene(np.tile(fields[0].cube[..., :6], (1, 12, 1))), np.tile(fields[1], (1, 12))
    model = hsinb.MultiKernelCRC(sizes=[30]).fit(scene, hsinb.random_split(labels, per_class=5, random_state=0).train)
    right = np.indices(labels.shape)[1] > 330
    assert np.allclose(model.decision_function(scene, where=right)[right], model.decision_function(scene)[right])


METHODS = "CRC SRC KernelCRC ProCRC ProbabilisticCRC MultiKernelCRC MultiFeatureCRC MultiLayerCRC MultiLayerSRC"
METHODS += " CRT NRS JCR WRCR SaCR JSaCR FPCRC SALJCR"


@pytest.mark.parametrize("name", METHODS.split())
def test_every_setting_refuses_a_negative_number_and_nan_by_name(name, crop):
    model = getattr(hsinb, name)
    for setting in model().get_params():
        for value in (-1, np.nan):
            with pytest.raises(ValueError, match=f"'{setting}'"):
                model(**{setting: value}).fit(*crop[:2])


@pytest.mark.parametrize(
    "model",
    [hsinb.CRC(0), hsinb.JSaCR(window=4), hsinb.MultiLayerCRC(keep=[4, 0]), hsinb.MultiKernelCRC(sizes=[0])],
    ids=str,
)
def test_settings_just_out_of_range_are_refused(model, crop):
    with pytest.raises(ValueError, match="must be"):
        model.fit(*crop[:2])


def test_indian_pines_at_ten_percent(pines):
    scene, labels = pines
    train, test = hsinb.random_split(labels, 0.1, random_state=0)
    fpcrc, jsacr = (
        hsinb.evaluate(m.fit(scene, train).predict(scene, where=test), test).oa for m in (hsinb.FPCRC(), hsinb.JSaCR())
    )
    assert fpcrc > 0.985 and 0.975 < jsacr < 0.992
