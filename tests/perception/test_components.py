import numpy as np
import pytest
import spectral
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.preprocessing import scale

from hsinb.core.cubes import LazyCube
from hsinb.core.scene import Scene
from hsinb.perception.components import Components, neighbour_pairs


def agreement(first, second):
    return np.array([abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) for a, b in zip(first.T, second.T)])


def test_pca_matches_scikit_learn(fields):
    spectra = fields[0].spectra()
    ours = Components(3, "pca").fit(fields[0]).transform(spectra)
    assert agreement(ours, PCA(3).fit_transform(scale(spectra.astype(float)))).min() > 0.99


def test_mnf_matches_spectral_python_and_has_unit_noise(pines):
    cube = pines[0].cube.astype(float)
    noise = sum(spectral.noise_from_diffs(cube, side).cov for side in ("right", "lower")) / 2
    theirs = spectral.mnf(spectral.calc_stats(cube), spectral.GaussianStats(cov=noise, mean=np.zeros(200)))
    ours = Components(5).fit_transform(pines[0])
    assert agreement(ours.cube[..., :2], theirs.reduce(cube, num=2)).min() > 0.98
    np.testing.assert_allclose(np.subtract(*neighbour_pairs(ours)).var(axis=0) / 2, 1, atol=0.01)


@pytest.mark.parametrize("lag", [1, 3, 9])
def test_pairs_are_lag_apart(lag):
    first, second = neighbour_pairs(Scene(np.dstack(np.indices((6, 8)))), lag=lag)
    assert len(first) == 6 * max(8 - lag, 0) + 8 * max(6 - lag, 0)
    assert set(map(tuple, second - first)) <= {(0, lag), (lag, 0)}


def test_shrinkage_leads_from_mnf_to_pca(fields):
    shrunk, pca = (model.fit_transform(fields[0]).cube for model in (Components(shrinkage=1e6), Components(24, "pca")))
    assert shrunk.shape == pca.shape and agreement(shrunk[..., :3], pca[..., :3]).min() > 0.9999


@pytest.mark.parametrize("method", ["mnf", "pca"])
def test_units_and_constant_bands_change_nothing_and_repeats_add_no_component(fields, method):
    cube, model = fields[0].cube, Components(3, method, whiten=True)
    other = np.dstack([cube * np.geomspace(1e-3, 1e4, 24), np.full((*cube.shape[:2], 2), [0, 0.1])])
    np.testing.assert_allclose(model.fit_transform(other).cube, model.fit_transform(cube).cube, atol=1e-3)
    assert Components(100, method).fit_transform(np.dstack([cube, 3 * cube + 1])).n_bands == 24


@pytest.mark.parametrize("method", ["mnf", "pca"])
def test_a_few_wild_pixels_leave_the_components_as_they_were(fields, method):
    cube = fields[0].cube.copy()
    cube[3, 4], cube[20, 9], cube[[5, 11, 25], [30, 2, 17], [0, 7, 23]] = 1e4, -1e4, 500
    clean, wild = (Components(3, method).fit(each).transform(fields[0].cube) for each in (fields[0], cube))
    assert agreement(clean, wild).min() > 0.999 and np.allclose(wild.std(axis=(0, 1)), clean.std(axis=(0, 1)), 0.03)


@given(st.integers(1, 5), st.integers(1, 5), st.integers(1, 30), st.sampled_from(["mnf", "pca"]), st.booleans())
def test_tiny_and_sparse_scenes_give_finite_components(rows, cols, bands, method, chequered):
    valid = np.indices((rows, cols)).sum(axis=0) % (1 + chequered) == 0
    scene = Scene(np.random.default_rng(0).random((rows, cols, bands)), valid=valid)
    found = Components(method=method, whiten=True).fit_transform(scene)
    assert np.array_equal(found.valid, valid) and found.n_bands <= max(min(bands, valid.sum() - 1), 1)


def test_no_data_is_ignored_and_a_file_gives_the_same(holed, on_disk):
    model = Components(3).fit(holed)
    assert np.abs(model.mean_ - 0.4).max() < 0.25
    lazy = Components(3).fit_transform(on_disk)
    assert isinstance(lazy.cube, LazyCube)
    np.testing.assert_allclose(np.asarray(lazy), model.transform(holed).cube, atol=1e-4)


def test_fitting_reads_a_bounded_part_of_a_long_file():
    read, rng = [], np.random.default_rng(0)

    def window(rows, cols):
        read.append(rows.stop - rows.start)
        return rng.random((read[-1], cols.stop - cols.start, 3), np.float32)

    scene = Scene(LazyCube((20_000, 50, 3), window))
    scene.valid = np.ones((20_000, 50), bool)
    Components().fit(scene)
    assert sum(read) < 1000


def test_a_share_keeps_the_fewest_components_that_hold_it(pines):
    shares = Components(0.95, "pca", max_pixels=2000).fit(pines[0]).explained_.cumsum()
    assert shares[-2] < 0.95 <= shares[-1]


@pytest.mark.parametrize("settings", [{"n_components": 0}, {"n_components": 2.5}, {"method": "ica"}, {"shrinkage": -1}])
def test_bad_settings_are_named(fields, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        Components(**settings).fit(fields[0])


def test_bad_scenes(fields):
    with pytest.raises(ValueError, match="no pixel with data"):
        Components().fit(np.full((3, 3, 2), np.nan))
    with pytest.raises(ValueError, match="24 bands; got 5"):
        Components().fit(fields[0]).transform(np.ones((2, 5)))
