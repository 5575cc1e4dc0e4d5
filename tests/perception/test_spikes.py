import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hsinb.core.cubes import LazyCube
from hsinb.core.outliers import inliers
from hsinb.core.scene import Scene
from hsinb.perception.spikes import despike


@given(st.integers(0, 2**32 - 1), st.integers(50, 3000), st.floats(1e-4, 1e4))
def test_exactly_the_wild_rows_are_outliers_in_any_units(seed, n, unit):
    rng = np.random.default_rng(seed)
    spectra, wild = rng.normal(5, 1, (n, 4)), np.sort(rng.choice(n, n // 200 + 1, replace=False))
    spectra[:, 3] = 7  # a flat band
    spectra[wild, rng.integers(3, size=len(wild))] = rng.choice([-100, 1e5], len(wild))
    assert np.array_equal(np.flatnonzero(~inliers(unit * spectra)), wild)


def test_what_many_pixels_share_is_no_outlier():
    spectra = np.random.default_rng(0).normal(size=(400, 100))
    spectra[np.arange(100), np.arange(100)] = 1e3
    assert inliers(spectra).all()


def test_a_clean_scene_is_left_as_it_is(pines):
    assert despike(pines[0]) is pines[0]


def test_a_wild_pixel_takes_the_median_of_its_valid_neighbours_in_memory_or_on_disk(fields):
    cube = fields[0].cube.copy()
    cube[0, 0, 3], cube[9, 9], cube[8, 8:10] = 1e4, -50, np.nan
    repaired = despike(cube).cube
    assert np.argwhere((repaired != cube).any(axis=2) & Scene(cube).valid).tolist() == [[0, 0], [9, 9]]
    assert np.array_equal(repaired[9, 9], np.nanmedian(cube[8:11, 8:11], axis=(0, 1)))
    lazy = despike(LazyCube(cube.shape, lambda rows, cols: cube[rows, cols]))
    assert np.array_equal(lazy.cube[9:20, 9:20], repaired[9:20, 9:20])
