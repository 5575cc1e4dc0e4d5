"""What makes AutoClassifier quick, against the full computation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import hsinb
from hsinb.auto.features import FeatureExtractor, TileFeatures
from hsinb.auto.labelled import LabelledFeatures
from hsinb.auto.linear import soft_votes
from hsinb.auto.members import MEMBERS
from hsinb.cli.main import main
from hsinb.core.sharing import sharing_work
from hsinb.crc.kernel import radial_kernel
from hsinb.perception.diffusion import Diffusion
from hsinb.perception.pixel_graph import DOWN, RIGHT, edge_steps

seeds, sides = st.integers(0, 10_000), st.integers(2, 9)


@given(seeds, sides, sides, st.floats(0.5, 6))
def test_walks_end_at_each_pixel_as_often_as_it_counts_in_the_average(seed, n_rows, n_cols, sigma):
    rng = np.random.default_rng(seed)
    valid = rng.random((n_rows, n_cols)) > 0.2
    guide, diffusion, n = rng.normal(size=(n_rows, n_cols, 2)), Diffusion(1), 4000
    steps = np.stack([edge_steps(guide, valid, offset) for offset in (RIGHT, DOWN)])
    weights = diffusion.smoother(steps)(np.eye(valid.size, dtype="f4").reshape(n_rows, n_cols, -1), sigma)[1, 1]
    rows, cols = diffusion.walk(steps, np.array([1]), np.array([1]), sigma, seed * n + np.arange(n)[None])
    assert np.abs(np.bincount((rows * n_cols + cols)[0], minlength=valid.size) / n - weights).max() < 0.04


@given(seeds, sides, st.integers(1, 40), st.floats(0.3, 4))
def test_steps_along_a_border_are_those_of_scipys_filter(seed, n_rows, n_cols, along):
    rng = np.random.default_rng(seed)
    guide, valid = rng.normal(size=(n_rows, n_cols, 3)), rng.random((n_rows, n_cols)) > 0.2
    joined = valid[1:] & valid[:-1]
    change = gaussian_filter1d(np.diff(guide, axis=0) * joined[..., None], along, axis=1, truncate=3)
    expected = np.where(joined, np.linalg.norm(change, axis=2), np.inf)
    assert np.allclose(edge_steps(guide, valid, DOWN, along)[:-1], expected, atol=1e-5)


def test_the_kernel_in_single_precision_is_as_exact_as_its_exponents():
    distances = np.linspace(0, 60, 5000, dtype="f4")[:, None] ** 0.5
    found = radial_kernel(distances, np.zeros((1, 1), "f4"))
    squares = np.square(distances, dtype=float)
    assert (np.abs(found / np.exp(-squares) - 1) < 3e-7 * (1 + squares)).all()


@given(seeds, sides, st.floats(0.01, 1000), st.sampled_from(["f4", "f8"]))
def test_soft_votes_are_the_softmax(seed, n_classes, sharpness, dtype):
    scores = np.random.default_rng(seed).normal(size=(5, 3, n_classes)).astype(dtype)
    assert np.allclose(soft_votes(scores, sharpness), softmax(sharpness * scores.astype(float), axis=-1), atol=1e-5)


@pytest.mark.parametrize("tolerance", [0.01, 0.1])
def test_a_pixel_takes_the_result_of_a_neighbour_only_within_the_tolerance(pines, tolerance):
    part, features = pines[0].window(slice(7, 60), slice(11, 70)), MEMBERS["object"].features
    source, pixels = TileFeatures(FeatureExtractor.fit(part, *np.nonzero(part.valid)), part), np.nonzero(part.valid)
    errors = np.linalg.norm(source.apply(np.copy, features, *pixels, tolerance) - source.at(features, *pixels), axis=1)
    assert tolerance / 2 < errors.max() < tolerance


def test_sharing_scores_between_neighbours_changes_few_pixels_and_not_the_accuracy(pines):
    train, test = hsinb.random_split(pines[1], per_class=10, random_state=3)
    model = hsinb.AutoClassifier().fit(pines[0], train)
    quick = model.predict(pines[0])
    model.members_ = {name: replace(member, tolerance=0) for name, member in model.members_.items()}
    model.likeness_.tolerance = 0
    full = model.predict(pines[0])
    assert 0.985 < np.mean(quick == full) < 1
    assert hsinb.evaluate(quick, test).oa == pytest.approx(hsinb.evaluate(full, test).oa, abs=0.003)


@pytest.fixture
def reads(monkeypatch):
    calls, read = [], LabelledFeatures.read
    monkeypatch.setattr(LabelledFeatures, "read", lambda *args: calls.append(1) or read(*args))
    return calls


def test_a_fold_that_shares_features_scores_as_one_that_reads_its_own(pines, reads, monkeypatch):
    scene, labels = pines
    train, test = hsinb.block_split(hsinb.random_split(labels, 0.06, random_state=0).train, 0.5, random_state=0)
    alone = hsinb.AutoClassifier().fit(scene, train).predict(scene, where=test)
    with sharing_work((train > 0) | (test > 0)):
        hsinb.AutoClassifier().fit(scene, test)
        model = hsinb.AutoClassifier().fit(scene, train)
    monkeypatch.setattr(TileFeatures, "_components", None)  # the scene is not read again
    shared = model.predict(scene, where=test)
    assert len(reads) == 2 and np.mean((shared == alone)[test > 0]) > 0.9
    assert hsinb.evaluate(shared, test).oa == pytest.approx(hsinb.evaluate(alone, test).oa, abs=0.04)


def test_features_that_depend_on_labels_are_never_shared(fields, reads):
    scene, labels = fields
    points = hsinb.random_split(labels, per_class=15, random_state=0).train
    hsinb.score_map(hsinb.make_pipeline(hsinb.SNV(), hsinb.AutoClassifier()), scene, points)
    assert len(reads) == 1
    hsinb.score_map(hsinb.make_pipeline(LinearDiscriminantAnalysis(), hsinb.AutoClassifier()), scene, points)
    assert len(reads) >= 1 + 3


def test_random_labels_score_as_chance(fields):
    ids = np.random.default_rng(0).integers(1, 5, fields[1].shape) * (np.indices(fields[1].shape).sum(axis=0) % 3 == 0)
    assert hsinb.score_map(hsinb.AutoClassifier(), fields[0], ids).scores.oa < 0.35


def test_classify_reads_once_and_gives_the_map_and_score_of_the_library(pines, reads, tmp_path, capsys):
    scene = hsinb.Scene(pines[0].cube[:80, :80, ::8])
    train = hsinb.random_split(np.asarray(pines[1])[:80, :80], per_class=12, random_state=0).train
    cube, labels = hsinb.write_scene(tmp_path / "cube.hdr", scene), hsinb.write_map(tmp_path / "train.hdr", train)
    out, saved = tmp_path / "map.hdr", tmp_path / "model.hsinb"
    assert main(["classify", str(cube), "-l", str(labels), "-o", str(out), "--save-model", str(saved)]) == 0
    assert len(reads) == 1
    expected = hsinb.AutoClassifier().fit(scene, train).predict(scene)
    assert np.array_equal(hsinb.read_labels(out), expected)
    assert np.array_equal(hsinb.load_model(saved).predict(scene), expected)
    assert hsinb.score_map(hsinb.AutoClassifier(), scene, train).near.describe() in capsys.readouterr().out
