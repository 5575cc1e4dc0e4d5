import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

from hsinb import LabelMap, Scene
from hsinb.core import cubes
from hsinb.core.cubes import LazyCube
from hsinb.core.labels import class_colours, map_of, patch_numbers
from hsinb.core.scene import same_place

VALUES = np.random.default_rng(0).random((9, 7, 5)).astype(np.float32)


def lazy(values):
    return LazyCube(values.shape, lambda rows, cols: values[rows, cols])


@given(st.tuples(*(st.slices(n) | st.integers(-n, n - 1) for n in VALUES.shape)))
def test_a_lazy_cube_indexes_like_an_array(key):
    assert np.array_equal(lazy(VALUES)[key], VALUES[key])


@given(st.integers(0, 1000))
def test_a_scene_on_disk_gives_what_one_in_memory_gives(seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((9, 7, 5)) < 0.03, np.nan, VALUES)
    mask = rng.random((9, 7)) < 0.4
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cubes, "STRIP_VALUES", 70)
        disk, memory = Scene(lazy(values)), Scene(values)
        rows, cols = rng.permutation(np.argwhere(memory.valid)).T
        assert np.array_equal(disk.valid, np.isfinite(values).all(axis=2))
        assert np.array_equal(disk.spectra(mask), values[mask & memory.valid])
        assert np.array_equal(disk.at(rows, cols), values[rows, cols])
        assert np.array_equal(disk.sample(10), memory.sample(10))
        assert np.array_equal(disk.map_spectra(np.sqrt).filled(), np.sqrt(memory.filled()))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"cube": np.ones((4, 4))}, "rows, cols, bands"),
        ({"cube": np.ones((2, 2, 2), complex)}, "real numbers"),
        ({"cube": VALUES, "wavelengths": [400, 500]}, "2 wavelengths for a cube of 5"),
        ({"cube": VALUES, "wavelengths": [0.4, 0.5, 0.6, 0.7, 0.8]}, "multiply by 1000"),
        ({"cube": VALUES, "valid": np.ones((7, 9))}, "valid"),
    ],
)
def test_a_bad_scene_names_its_cause(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        Scene(**arguments)


def test_masked_values_are_no_data():
    assert Scene(np.ma.masked_equal(np.array([[[1, 2], [-9, 3]]]), -9)).valid.tolist() == [[True, False]]


def test_the_fingerprint_knows_its_scene():
    own, holed = Scene(VALUES).fingerprint, VALUES.copy()
    holed[0, 0] = np.nan
    assert same_place(own, Scene(holed).fingerprint)
    assert not any(same_place(own, Scene(other).fingerprint) for other in (VALUES[::-1], VALUES[1:], VALUES + 0.01))


def test_names_colours_and_fields_follow_a_label_map():
    labels = LabelMap([[0, 7], [300, 7]], {7: "Oats"}, {7: "#123456"}, fields=[[0, 1], [2, 3]], protocol="mine")
    for other in (labels.copy(), pickle.loads(pickle.dumps(labels)), labels[:, :], labels.only(True, "mine")):
        assert other.names == {7: "Oats", 300: "Class 300"} and other.colours[7] == "#123456"
        assert other.fields.tolist() == [[0, 1], [2, 3]] and other.protocol == "mine"
    assert type(labels > 0) is np.ndarray and labels[1:].fields.tolist() == [[2, 3]]


@pytest.mark.parametrize("values", [[[1.5, 1]], [[-1, 1]], [1, 2], [["a"]], [[2.0**40]]])
def test_bad_class_ids_are_refused(values):
    with pytest.raises(ValueError, match="[Cc]lass ids|label map"):
        LabelMap(values)


@given(st.sets(st.integers(1, 10_000), max_size=60))
def test_each_class_has_a_colour_of_its_own(ids):
    assert len(set(class_colours(ids).values())) == len(ids)


@given(st.integers(0, 10_000), st.integers(1, 12), st.integers(1, 12), st.integers(2, 4))
def test_patches_are_those_of_scikit_image(seed, n_rows, n_cols, n_ids):
    ids = np.random.default_rng(seed).integers(n_ids, size=(n_rows, n_cols))
    pixels = np.flatnonzero(ids)
    found = map_of(patch_numbers(ids.flat[pixels], pixels, n_cols), pixels, ids.shape)
    assert np.array_equal(found, label(ids, connectivity=2))


def test_classes_are_found_in_every_strip(monkeypatch):
    monkeypatch.setattr(cubes, "STRIP_VALUES", 8)
    assert LabelMap([[0, 0], [3, 3], [3, 9], [4, 4]]).classes.tolist() == [3, 4, 9]


@pytest.mark.parametrize("cube", [VALUES, lazy(VALUES)])
def test_a_lazy_window_holds_what_a_loaded_one_does(cube):
    outer = Scene(cube).window(slice(2, None), slice(1, 6), lazy=True)
    inner = outer.window(slice(1, 99), slice(-3, None), lazy=True)
    assert inner.origin == (3, 3) and (isinstance(inner.cube, LazyCube) or np.shares_memory(inner.cube, VALUES))
    assert np.array_equal(inner.cube, VALUES[3:, 3:6])


def test_a_coordinate_system_can_be_given_as_text():
    assert Scene(np.ones((2, 2, 3)), crs="EPSG:32633").crs.to_epsg() == 32633


def test_a_few_features_of_many_bands_are_computed_a_strip_at_a_time(monkeypatch):
    cube, sizes = np.random.default_rng(0).random((30, 10, 40), np.float32), []
    scene = Scene(LazyCube(cube.shape, lambda rows, cols: cube[rows, cols]))
    monkeypatch.setattr("hsinb.core.cubes.STRIP_VALUES", 2000)
    first = scene.map_spectra(lambda spectra: sizes.append(spectra.size) or spectra[:, :2], finite=True)
    assert np.array_equal(first.cube[3:, 1:], cube[3:, 1:, :2]) and max(sizes) <= 2000
