import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter
from threadpoolctl import threadpool_limits

from hsinb import Scene
from hsinb.core import threads
from hsinb.core.threads import in_batches, on_cores, progress
from hsinb.core.tiles import gather, over_tiles, tile_grid

VALUES = np.random.default_rng(0).random((9, 7, 5)).astype(np.float32)


@given(st.integers(1, 10), st.integers(0, 3))
def test_tiles_cover_each_wanted_pixel_once_and_carry_their_offsets(size, halo):
    scene, wanted = Scene(VALUES), VALUES[..., 0] > 0.3
    seen = np.zeros(wanted.shape, int)
    for rows, cols, places in over_tiles(lambda t, r, c: np.c_[r, c] + t.origin, scene, wanted, halo, size):
        assert np.array_equal(places, np.c_[rows, cols])
        seen[rows, cols] += 1
    assert np.array_equal(seen, wanted)


def test_gather_and_batches_keep_the_order_asked_for():
    rows, cols = np.array([8, 0, 3, 0]), np.array([1, 6, 3, 6])
    assert np.array_equal(gather(Scene.at, Scene(VALUES), rows, cols), VALUES[rows, cols])
    assert in_batches(lambda batch: np.arange(10)[batch], 10, 3).tolist() == list(range(10))


@given(st.integers(1, 300), st.integers(1, 300), st.integers(10, 120), st.integers(0, 50))
def test_a_grid_covers_the_scene_within_its_budget_and_reads_no_more_than_squares(n_rows, n_cols, side, halo):
    seen, read = np.zeros((n_rows, n_cols), int), []
    for box in tile_grid(n_rows, n_cols, side, halo):
        seen[box] += 1
        read.append(seen[*(slice(max(span.start - halo, 0), span.stop + halo) for span in box)].shape)
    assert (seen == 1).all()
    assert max((height - 1) * (width - 1) for height, width in read) <= (side + 2 * halo) ** 2
    squares = np.prod([n + 2 * halo * (-(-n // side) - 1) for n in seen.shape])
    assert sum(map(np.prod, read)) <= squares


def test_a_grid_does_not_cut_through_blocks():
    grid = tile_grid(1000, 1300, side=300, halo=64, block=64)
    assert len(grid) > 4 and not any(span.start % 64 for box in grid for span in box)


@given(st.integers(0, 10_000), st.integers(0, 4), st.booleans())
def test_scattered_pixels_get_the_results_of_the_whole_image(seed, halo, lazy):
    rng = np.random.default_rng(seed)
    image, (rows, cols) = rng.random((150, 200, 1), np.float32), rng.integers(0, (150, 200), (6, 2)).T

    def brightest(tile, rows, cols):
        return maximum_filter(np.asarray(tile.cube)[..., 0], 2 * halo + 1)[rows, cols]

    expected = brightest(Scene(image), rows, cols)
    assert np.array_equal(gather(brightest, Scene(image), rows, cols, halo, lazy=lazy), expected)


def test_the_space_between_clumps_is_not_read():
    scene, shapes = Scene(np.zeros((500, 500, 1))), []

    def note(tile, rows, cols):
        shapes.append(tile.shape[:2])
        return rows

    gather(note, scene, np.array([10, 12, 280, 480]), np.array([10, 10, 250, 490]), halo=2)
    assert shapes == [(7, 5), (5, 5), (5, 5)]


@pytest.mark.parametrize("threads", [1, 2])
def test_an_error_in_one_batch_stops_the_rest(threads):
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.001)
        return 1 / (item - 3)

    with threadpool_limits(threads):
        with pytest.raises(ZeroDivisionError):
            on_cores(work, range(5000))
        assert len(started) < 5000
        assert on_cores(work, range(4, 40)) == [1 / item for item in range(1, 37)]


@pytest.mark.parametrize("slow", [False, True])
def test_a_bar_is_made_only_for_slow_work_and_loses_no_step(monkeypatch, slow):
    clock, bars = iter(np.arange(99) * (0.8 if slow else 0)), []
    monkeypatch.setattr(threads, "monotonic", lambda: next(clock))
    monkeypatch.setattr("tqdm.auto.tqdm", lambda rest, what, total, initial, **_: bars.append((initial, total)) or rest)
    assert list(progress(range(7), "Steps")) == list(range(7))
    assert bars == [(3, 7)] * slow
