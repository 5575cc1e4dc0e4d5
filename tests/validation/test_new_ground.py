"""Second scenes, simulated flights and scores on new ground."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import hsinb
from hsinb.validation.flights import simulate_flight


@pytest.fixture(scope="module")
def dates():
    return [hsinb.load_dataset(f"slovenia_t{date}") for date in (2, 3, 4)]


def test_slovenia_ships_as_three_dates_with_one_map(dates):
    (first, labels), (second, same), _ = dates
    assert first.shape == (101, 100, 13) and first.wavelengths[3] == 665 and not np.allclose(first.cube, second.cube)
    assert np.array_equal(labels, same) and labels.counts()[2] == 7601 and labels.names[2] == "Forest"


def test_the_lda_baseline_is_lda_on_unit_window_means_and_can_be_saved(dates, tmp_path):
    scene, labels = dates[0]
    train, _ = hsinb.random_split(labels.only(np.pad(np.ones((99, 98)), 1)), per_class=50, random_state=0)
    cube = uniform_filter(scene.cube / np.linalg.norm(scene.cube, axis=2, keepdims=True), (3, 3, 1))
    cube = (cube - cube[train > 0].mean(axis=0)) / cube[train > 0].std(axis=0)
    plain = LinearDiscriminantAnalysis("lsqr", 0.01).fit(cube[train > 0], train[train > 0])
    model = hsinb.lda_baseline().fit(scene, train)
    classes = hsinb.load_model(hsinb.save_model(model, tmp_path / "lda.hsinb")).predict(scene)
    assert (classes[1:-1, 1:-1].ravel() == plain.predict(cube[1:-1, 1:-1].reshape(-1, 13))).mean() > 0.999


def test_each_change_of_a_flight_does_what_it_says():
    ramp = np.tile([10.0, 20, 30, 40, 50], (2, 2, 1))
    assert np.allclose(simulate_flight(ramp).cube, ramp)
    assert np.allclose(simulate_flight(ramp, gain=2, shift=0.5).cube[0, 0], [30, 50, 70, 90, 100])
    assert np.allclose(simulate_flight(ramp, tilt=0.1).cube[0, 0], [9, 19, 30, 42, 55])
    assert np.allclose(simulate_flight(ramp, haze=0.5).cube[0, 0, [0, -1]], [15, 50])
    assert 0.005 < (simulate_flight(np.ones((2, 2, 300)), uneven=0.01).cube[0, 0]).std() < 0.02
