"""The steps and the line solver that every edge-aware smoother shares, against plain versions."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hsinb.perception.pixel_graph import DOWN, OFFSETS, RIGHT, edge_steps, smooth_lines

seeds, sides = st.integers(0, 10_000), st.integers(1, 11)


@given(seeds, sides, sides, st.sampled_from(OFFSETS))
def test_a_step_is_the_distance_to_a_neighbour_with_data(seed, n_rows, n_cols, offset):
    rng = np.random.default_rng(seed)
    guide, valid = rng.random((n_rows, n_cols, 3), np.float32), rng.random((n_rows, n_cols)) > 0.2
    guide[~valid] = np.nan
    neighbour = np.roll(np.pad(guide, [(1, 1), (1, 1), (0, 0)], constant_values=np.nan), np.negative(offset), (0, 1))
    expected = np.nan_to_num(np.linalg.norm(neighbour[1:-1, 1:-1] - guide, axis=2), nan=np.inf)
    np.testing.assert_allclose(edge_steps(guide, valid, offset), expected, rtol=1e-5)


def test_averaging_along_a_border_finds_a_faint_one():
    guide = np.random.default_rng(0).normal(size=(200, 20, 4)).astype(np.float32)
    guide[:, 10:] += 1
    valid = np.ones((200, 20), bool)
    plain, averaged = (edge_steps(guide, valid, RIGHT, along)[:, :-1] for along in (0, 5))
    assert (plain.argmax(axis=1) == 9).mean() < 0.5 and (averaged.argmax(axis=1) == 9).mean() > 0.95
    assert np.allclose(edge_steps(guide.swapaxes(0, 1), valid.T, DOWN, 5).T[:, :-1], averaged)


@given(seeds, sides, sides, st.sampled_from([RIGHT, DOWN]), st.sampled_from([0.01, 1, 1e6]))
def test_lines_are_solved_exactly(seed, length, n_lines, offset, strength):
    rng = np.random.default_rng(seed)
    links, mass = rng.uniform(0.01, 1, (2, length, n_lines)).astype(np.float32)
    links[:-1] *= strength
    links[-1] = 0
    x, difference = rng.random((n_lines, length, 2), np.float32), np.diff(np.eye(length), axis=0)
    image = (x if offset == RIGHT else x.swapaxes(0, 1)).copy()
    smooth_lines(image, links, mass, offset)
    for found, line, w, m in zip(image if offset == RIGHT else image.swapaxes(0, 1), x, links.T, mass.T):
        expected = np.linalg.solve(np.diag(m) + difference.T @ np.diag(w[:-1]) @ difference, m[:, None] * line)
        np.testing.assert_allclose(found, expected, atol=1e-5)
