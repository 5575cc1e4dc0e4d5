"""The loop, its aids, and the settings that all networks share."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import cross_entropy, pad

import hsinb
from hsinb.networks.aids import classification_loss, compactness_weights
from hsinb.networks.consistency import consistency_loss
from hsinb.networks.devices import seeded
from hsinb.networks.optimiser import AdamW
from hsinb.networks.pixels import read_pixels
from hsinb.networks.training import Schedule, train_network


def line_fit(schedule, validate=None):
    with seeded(0):
        layer, x = nn.Linear(3, 1), torch.randn(50, 3)
        check = validate and (lambda: validate(layer))
        history = train_network(layer, lambda i: [(layer(x[i])[:, 0] - x[i, 0]).square().mean()], 50, schedule, check)
    return layer, history


def test_the_loop_finds_a_line_and_accumulation_changes_nothing():
    whole, parts = (line_fit(Schedule(60, 20, 0.1, 0, accumulate=n))[0].weight for n in (1, 3))
    assert torch.allclose(whole, torch.tensor([[1.0, 0, 0]]), atol=0.01)
    assert torch.allclose(whole, parts, atol=1e-4)


def test_early_stopping_returns_the_best_epoch():
    seen, losses = [], iter([3, 1, 2, 2, 0])
    layer, history = line_fit(Schedule(patience=2), lambda layer: seen.append(layer.weight.clone()) or next(losses))
    assert history.validation == [3, 1, 2, 2] and torch.equal(layer.weight, seen[1])


@given(st.integers(0, 2**32 - 1), st.integers(0, 3), st.integers(0, 7), st.floats(0.001, 1))
def test_tiles_are_the_padded_image_turned(seed, reach, turn, density):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 80, 2)
    cube, valid = rng.normal(size=(*shape, 2)).astype(np.float32), rng.random(shape) < 0.9
    wanted = rng.random(shape) < density**3
    valid[0, -1] = wanted[0, -1] = True
    rows, cols = rng.permutation(np.argwhere(wanted & valid)).T
    pixels = replace(read_pixels(lambda r, c: cube[r, c], valid, rows, cols, reach), turn=turn)
    size = 2 * reach + 1
    padded = pad(torch.tensor(cube * valid[..., None]), (0, 0, *[reach] * 4))
    patches = padded.unfold(0, size, 1).unfold(1, size, 1)[rows, cols].permute(0, 2, 3, 1)
    patches = patches.flip([axis + 1 for axis in (0, 1) if turn >> axis & 1])
    patches = (patches.transpose(1, 2) if turn & 4 else patches).flatten(1)
    parts = list(pixels.parts(500))
    assert sorted(torch.cat(parts).tolist()) == list(range(len(rows)))
    for part in parts:
        tiles = pixels[part].tiles()
        assert tiles.images[:, 0].numel() <= 500
        assert torch.equal(tiles.pick(tiles.images, size), patches[part])


def test_only_pixels_within_reach_are_stored():
    rows = cols = np.array([5, 900])
    assert len(read_pixels(lambda r, c: np.ones((len(r), 1)), np.ones((1000, 1000), bool), rows, cols, 2).values) == 51


def test_augmentations_have_their_stated_sizes():
    rng, nm = np.random.default_rng(0), np.arange(400, 2400, 10.0)
    X = rng.uniform(1, 2, (2000, 200)).astype(np.float32)
    gain = hsinb.Augment(brightness=0.2, chance=1)(X, nm, rng) / X
    assert np.ptp(gain, axis=1).max() < 1e-5 and np.allclose([gain.min(), gain.max()], [0.8, 1.2], atol=0.01)
    noise = hsinb.Augment(noise_db=30, chance=1)(X, nm, rng) - X
    assert 10 * np.log10(np.mean(X**2) / np.mean(noise**2)) == pytest.approx(30, abs=0.1)
    dropped = hsinb.Augment(drop_bands=0.15, chance=1)(X, nm, rng) != X
    assert dropped.sum(axis=1).max() == 30 and nm[~dropped.any(axis=0)].tolist() == [680, 1450]
    assert (hsinb.Augment(noise_db=30)(X, None, rng) != X).any(axis=1).mean() == pytest.approx(0.5, abs=0.05)


def test_blur_is_scipys_gaussian_filter():
    from scipy.ndimage import gaussian_filter1d

    X = np.random.default_rng(0).random((5, 40))
    blurred = hsinb.Augment(blur=1.5, chance=1)(X, None, np.random.default_rng(0))
    assert np.allclose(blurred[:, 8:-8], gaussian_filter1d(X, 1.5)[:, 8:-8], atol=1e-3)


def test_losses_against_their_formulas():
    with seeded(0):
        logits, y, h, w = torch.randn(12, 3), torch.arange(12) % 3, torch.randn(12, 4), torch.rand(12)
    p = logits.softmax(dim=1)[range(12), y]
    assert torch.isclose(classification_loss(logits, y, w, focus=2), (-w * (1 - p) ** 2 * p.log()).mean())
    assert torch.isclose(classification_loss(logits, y, smoothing=0.2), cross_entropy(logits, y, label_smoothing=0.2))
    pairs = [(torch.cosine_similarity(h[i], h[j], 0), y[i] == y[j]) for i in range(2, 12) for j in range(2, i)]
    plain = np.mean([max(0, 0.3 - c) for c, same in pairs if same]) + np.mean(
        [max(0, c - 0.3) for c, same in pairs if not same]
    )
    assert consistency_loss(h, torch.where(torch.arange(12) < 2, -1, y)) == pytest.approx(plain)
    assert consistency_loss(h, torch.full((12,), -1)) == 0


def test_compact_classes_weigh_more():
    y = np.r_[np.repeat([0, 1, 2], 50), 3]
    weights = compactness_weights(
        np.random.default_rng(0).normal(size=(151, 5)) * np.array([0.1, 1, 10, 1])[y, None], y
    )
    assert 0.75 > weights[0] > weights[1] == weights[3] == 0.5 > weights[2] > 0.25


@pytest.mark.parametrize(
    "setting",
    [
        {"augment": hsinb.Augment(0.2, 0.15, 1.5, 30)},
        {"focus": 2},
        {"consistency": 0.5},
        {"jitter": 0.3},
        {"flips": False},
        {"patience": 3},
        {"max_pixels": 40},
        {"clip": 1e-9},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_each_aid_changes_the_training(fields, setting):
    scene, labels = fields
    train = hsinb.random_split(labels, per_class=20, random_state=0).train
    plain, aided = (hsinb.SmallCNN(epochs=5, **extra).fit(scene, train) for extra in ({}, setting))
    assert np.isfinite(aided.loss_curve_).all() and aided.loss_curve_ != plain.loss_curve_
    assert bool(aided.validation_curve_) == ("patience" in setting)


def test_a_batch_in_parts_has_the_gradient_of_the_whole(fields):
    class Cramped(hsinb.SmallCNN):
        MAX_AREA = 200

    whole, parts = (kind(epochs=3, flips=False).fit(*fields).loss_curve_ for kind in (hsinb.SmallCNN, Cramped))
    assert np.allclose(whole, parts, atol=1e-3)


def test_labels_with_no_confidence_teach_nothing(fields):
    scene, labels = fields
    doubtful = np.random.default_rng(0).random(labels.shape) < 0.7
    wrong = np.where(doubtful, np.asarray(labels)[::-1], labels)
    fooled, warned = (hsinb.SmallCNN(epochs=8).fit(scene, wrong, trust).predict(scene) for trust in (None, ~doubtful))
    assert (fooled == labels).mean() < 0.3 and (warned == labels).mean() > 0.9


def test_thinning_keeps_a_rare_class(fields):
    scene, labels = fields
    train = np.array(labels)
    train[0, 0] = 77
    assert np.bincount(hsinb.LearntCRC(epochs=1, max_pixels=41).fit(scene, train).atom_class_).tolist() == [10] * 4 + [
        1
    ]


def test_frozen_layers_stay_and_the_last_layer_is_new(fields):
    scene, labels = fields
    source = hsinb.SmallCNN(epochs=1).fit(scene, labels).weights_
    for freeze in (True, False):
        weights = hsinb.SmallCNN(epochs=1, initial_weights=source, freeze=freeze).fit(scene, 1 + (labels > 5)).weights_
        assert np.array_equal(weights["layers.0.weight"], source["layers.0.weight"]) == freeze
        assert np.allclose(weights["layers.0.weight"], source["layers.0.weight"], atol=0.04)


def test_a_refit_forgets_the_old_network(fields):
    scene, labels = fields
    model = hsinb.SmallCNN(epochs=5).fit(scene, labels)
    model.predict(scene)
    flipped = np.asarray(labels)[::-1]
    assert (model.fit(scene, flipped).predict(scene) == flipped).mean() > 0.9


@pytest.mark.parametrize(
    "model, message",
    [
        (hsinb.SmallCNN(epochs=0), "epochs"),
        (hsinb.SmallCNN(device="abacus"), "device"),
        (hsinb.SmallCNN(random_state=-1), "random_state"),
        (hsinb.SmallCNN(augment=True), "Augment"),
        (hsinb.SmallCNN(learning_rate=1e30), "Lower learning_rate"),
        (hsinb.SmallCNN(patience=3), "at least 10"),
        (hsinb.SmallCNN(initial_weights={}), "No layer"),
        (hsinb.HybridSN(patch=24), "odd"),
        (hsinb.HybridSN(n_components=5), "13"),
        (hsinb.SpectralViT(heads=5), "multiple"),
        (hsinb.SpectralViT(token_step=41), "token_step"),
        (hsinb.SpectralViT(position="wavelength"), "Components have no wavelength"),
        (hsinb.SpectralViT(context=8), "context"),
        (hsinb.SpectralViT(depth=0, spatial=False), "no path"),
        (hsinb.SpectralViT(bands=[3000]), "3000"),
        (hsinb.CollaborativeAttention(sigma_metres=40), "projected"),
        (hsinb.DistilledCNN(teacher=hsinb.CRC()), "teacher"),
        (hsinb.ImageNetViT(width=24, depth=1), "768"),
    ],
)
def test_bad_settings_are_named(fields, model, message):
    scene, labels = fields
    with pytest.raises(ValueError, match=message):
        model.fit(scene, hsinb.random_split(labels, per_class=3, random_state=0).train)
    assert not hasattr(model, "classes_")


def test_the_optimiser_takes_the_steps_of_pytorchs():
    starts = [torch.randn(3, 4, generator=torch.Generator().manual_seed(seed)) for seed in range(2)]
    ours, theirs = ([torch.nn.Parameter(start.clone()) for start in starts] for _ in range(2))
    optimiser, reference = AdamW(ours, 0.05), torch.optim.AdamW(theirs, weight_decay=0.05, fused=True)
    for step, rate in enumerate([0.1, 0.3, 0.02, 0.1]):
        for weights in (ours, theirs):
            weights[0].grad, weights[1].grad = weights[0].detach().sin(), starts[0] * step if step % 2 else None
        reference.param_groups[0]["lr"] = rate
        optimiser.step(rate)
        reference.step()
    assert all(map(torch.equal, ours, theirs)) and not any(map(torch.equal, ours, starts))
