"""What is particular to each network."""

import os

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import save_file
from torch import nn

import hsinb
from hsinb.crc.collaborative import CRCClassifier
from hsinb.networks.cbam import CBAM
from hsinb.networks.devices import seeded
from hsinb.networks.hybridsn import HybridSNNetwork
from hsinb.networks.inputs import band_inputs
from hsinb.networks.int8 import Int8Linear, to_integers
from hsinb.networks.spectral_vit import PRESETS
from hsinb.networks.transfer import imagenet_blocks
from hsinb.networks.transformer import Block, token_table


@pytest.fixture
def few(fields):
    return fields[0], hsinb.random_split(fields[1], per_class=10, random_state=0).train


def test_hybridsn_has_the_published_size():
    assert sum(weight.numel() for weight in HybridSNNetwork(30, 16, 25).parameters()) == 5_122_176


def test_hybridsn_on_a_tile_is_hybridsn_patch_by_patch(few):
    model, scene = hsinb.HybridSN(n_components=14, patch=13, epochs=2).fit(*few), few[0]
    image = np.pad(model.inputs_.project(scene.cube), ((6, 6), (6, 6), (0, 0)))
    network, logits = model.network_, model.decision_function(scene)
    for row, col in (0, 0), (27, 3), (12, 17):
        patch = torch.tensor(image[row : row + 13, col : col + 13]).permute(2, 0, 1)[None, None]
        plain = network.classify(network.dense(network.convolutions(patch).permute(0, 2, 3, 1).flatten(1)))
        assert np.allclose(plain.detach(), logits[row, col], atol=1e-5)
    scattered = np.zeros(logits.shape[:2], bool)
    scattered[::3, ::3] = True  # too few for the dense layer to run as a convolution
    assert np.allclose(model.decision_function(scene, where=scattered)[scattered], logits[scattered], atol=1e-5)


def test_learnt_crc_leaves_each_pixel_out_of_its_dictionary(few):
    scene, train = few
    model, (rows, cols) = hsinb.LearntCRC(epochs=3).fit(scene, train), np.nonzero(train)
    X, y = model.inputs_(scene, rows, cols).astype(float) * model.band_weights_, train[rows, cols]
    found = model.network_.train()(model.pixels(scene, rows, cols)).detach() / np.exp(model.weights_["log_sharpness"])
    for i in (0, 25):
        others = CRCClassifier(model.lam_ * 40 / 39).fit(np.delete(X, i, axis=0), np.delete(y, i))
        assert np.allclose(found[i], others.class_scores(X[[i]])[0], atol=1e-3)


def test_learnt_crc_turns_down_bands_of_noise(fields):
    scene, labels = fields
    cube = np.dstack([scene.cube[..., ::3], np.random.default_rng(0).normal(size=(*labels.shape, 4))])
    weights = hsinb.LearntCRC(epochs=30, max_pixels=100).fit(cube, labels).band_weights_
    assert weights[-4:].mean() < 0.5 * weights[:-4].mean()


def test_attention_follows_its_formula_and_masks_padding(few):
    scene = few[0]
    model = hsinb.CollaborativeAttention(epochs=3, n_components=None, sigma=3).fit(*few)
    rows, cols, weights = (found[0] for found in model.neighbour_weights(scene, [0], [31]))
    real = np.r_[True, (rows[1:] != 0) | (cols[1:] != 31)]
    x = torch.tensor(model.inputs_(scene, rows[real], cols[real]))
    scores = (
        np.exp(model.weights_["log_scale"]) * torch.cosine_similarity(x, x[:1])
        - torch.tensor(np.hypot(rows, cols - 31)[real]) / 3
    )
    assert np.allclose(weights[real], scores.softmax(dim=0), atol=1e-5) and not weights[~real].any() and not real.all()
    assert np.allclose(weights @ model.own_features(scene, rows, cols), model.features(scene, [0], [31]), atol=1e-5)


@pytest.mark.parametrize("crs, size", [("EPSG:32633", 10), ("EPSG:2263", 10 / 0.3048006)])
def test_sigma_in_metres(few, crs, size):
    from rasterio import CRS, Affine

    scene = hsinb.Scene(
        few[0].cube, crs=CRS.from_string(crs), transform=Affine.rotation(30) @ Affine.scale(size, -size)
    )
    assert hsinb.CollaborativeAttention(epochs=1, sigma_metres=40).fit(scene, few[1]).sigma_ == pytest.approx(4)


def test_on_indian_pines_the_default_beats_the_control_and_has_no_seams(pines):
    scene, labels = pines
    train, test = hsinb.random_split(labels, 0.1, random_state=1)
    model = hsinb.SpectralViT().fit(scene, train)
    classes = model.predict(scene)
    assert hsinb.evaluate(classes, test).oa > 0.985
    wide = hsinb.Scene(np.tile(scene.cube[:30], (1, 3, 1)), scene.wavelengths)  # wider than the halo
    attention = hsinb.CollaborativeAttention(epochs=3).fit(scene, train)
    for fitted in model, attention:
        assert (fitted.predict(wide, tile_size=50) == fitted.predict(wide)).mean() > 0.9995


@pytest.mark.parametrize("settings", [{}, *PRESETS.values()], ids=["default", *PRESETS])
def test_the_convolutions_read_the_encoders_output(settings, pines):
    scene = pines[0].window(slice(0, 7), slice(0, 7))
    model = hsinb.SpectralViT(**settings, epochs=1).fit(scene, np.diag([1, 1, 2, 2, 0, 0, 0]))
    network, patch = model.network_, np.mgrid[1:6, 2:7].reshape(2, -1)
    with torch.no_grad():
        image = network.encoder(torch.tensor(model.inputs_(scene, *patch))).T.reshape(1, -1, 5, 5)
        paths = [image[0, :, 2, 2], *([network.spatial(image).flatten()] if model.spatial else [])]
        by_hand = network.classify(network.head(torch.cat(paths)))
    assert np.allclose(by_hand, model.decision_function(scene)[3, 4], atol=1e-3)


def test_each_pixel_is_encoded_once_a_step_and_neighbours_train_the_encoder(few):
    model, counts = hsinb.SpectralViT(epochs=1).fit(*few), []
    network, pixels = model.network_.train(), model.pixels(few[0], [10, 10, 11], [10, 11, 10])
    network.encoder.register_forward_pre_hook(lambda _, inputs: counts.append(len(inputs[0])))
    pixels.values.requires_grad_()
    (gradient,) = torch.autograd.grad(network(pixels)[0, 0], pixels.values)
    assert counts == [35] and gradient.any(dim=1).sum() == 35  # three 5 x 5 patches cover 35 pixels


def test_each_default_token_has_its_own_embedding(few):
    embed, tokens = hsinb.SpectralViT(epochs=1).fit(*few).network_.encoder.embed, torch.rand(2, 4, 40)
    plain = torch.stack([tokens[:, k] @ embed.weight[k].T for k in range(4)], dim=1)
    assert torch.allclose(embed(tokens), plain, atol=1e-5) and not torch.allclose(embed.weight[0], embed.weight[1])


def test_smoothed_copies_lose_the_noise_and_keep_the_border():
    clean = np.repeat([1.0, 3.0], 12)[None, :, None] * np.ones((24, 24, 6))
    scene = hsinb.Scene(clean + np.random.default_rng(0).normal(0, 0.2, clean.shape))
    inputs = band_inputs(scene.spectra()).with_context(scene, [8], 4.2, None)
    own, smoothed = np.split(inputs(scene, *np.nonzero(scene.valid)), 2, axis=1)
    wanted = inputs.project(clean.reshape(-1, 6))
    assert np.abs(smoothed - wanted).max() < np.abs(own - wanted).max() / 5


def test_the_transformer_alone_learns_and_its_tokens_read_each_other(few, fields):
    model = hsinb.SpectralViT(spatial=False, bands="all", token_length=8, epochs=30).fit(*few)
    assert hsinb.evaluate(model.predict(few[0]), fields[1]).oa > 0.95
    with torch.no_grad():
        z = torch.linspace(-1, 1, 3 * model.width).view(1, 3, -1).sin()
        other = torch.cat([z[:, :2], -z[:, 2:]], dim=1)
        assert not torch.allclose(*(model.network_.encoder.blocks(each)[0, 0] for each in (z, other)), atol=1e-3)


@pytest.mark.parametrize("kind", [hsinb.StackedAutoencoder, hsinb.DeepBeliefNetwork])
def test_pretraining_turns_the_first_layer_towards_the_spectra(few, kind):
    def share_in_leading_directions(epochs):
        model = kind(widths=(16,), pretrain_epochs=epochs, epochs=1, learning_rate=1e-9).fit(*few)
        leading = np.linalg.svd(model.inputs_.project(few[0].spectra()), full_matrices=False)[2][:3]
        weights = model.weights_["layers.0.weight"]
        return np.square(weights @ leading.T).sum() / np.square(weights).sum()

    assert share_in_leading_directions(15) > 2 * share_in_leading_directions(0)


def test_a_distilled_student_predicts_its_teachers_features(few):
    scene, teacher = few[0], hsinb.SmallCNN(epochs=10)
    student = hsinb.DistilledCNN(epochs=40, teacher=teacher, boundary=None).fit(*few)
    places = np.nonzero(scene.valid)
    wanted = teacher.fit(*few).features(scene, *places)
    found = student.network_.to_teacher(torch.tensor(student.features(scene, *places))).detach()
    assert np.corrcoef(found.ravel(), wanted.ravel())[0, 1] > 0.8


def test_cbam_gates_by_channel_and_then_by_position():
    with seeded(0), torch.no_grad():
        block, x = CBAM(4), 1 + torch.rand(1, 4, 3, 5, 5)
        gates = (block(x) / x).flatten(2)[0]
    assert ((gates > 0) & (gates < 1)).all() and torch.linalg.matrix_rank(gates, rtol=1e-4) == 1
    assert gates[0].std() > 1e-3 and gates[:, 0].std() > 1e-3


@given(st.integers(1, 300), st.integers(1, 30), st.integers(1, 30))
def test_tokens_hold_every_input(n, length, step):
    assert np.unique(token_table(n, length, min(step, length))).tolist() == list(range(n))


def test_a_block_is_torchs_encoder_layer():
    with seeded(0):
        block, z = Block(12, 3), torch.randn(2, 5, 12)
    layer = nn.TransformerEncoderLayer(12, 3, 48, 0.0, "gelu", 1e-12, batch_first=True, norm_first=True)
    layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = block.qkv[1].weight, block.qkv[1].bias
    layer.self_attn.out_proj, layer.linear1, layer.linear2 = block.mix, block.mlp[1], block.mlp[3]
    assert torch.allclose(block(z), layer(z), atol=1e-5)


@pytest.mark.parametrize("name", PRESETS)
def test_presets_report_their_attention_and_gates(name, pines):
    scene = pines[0].window(slice(0, 8), slice(0, 8))
    model = hsinb.SpectralViT.preset(name, epochs=1).fit(scene, np.diag([1, 1, 2, 2, 0, 0, 0, 0]))
    tokens = {"full_band": 39, "geology": 39, "edge": 6}.get(name, 11)
    attention, gates = model.attention_maps(scene, [0, 7, 2], [3, 7, 2]), model.gate_values(scene, [0, 7, 2], [3, 7, 2])
    assert attention.shape == (3, model.depth, tokens, tokens) and np.allclose(attention.sum(axis=-1), 1)
    assert gates.shape == (3, 2, tokens) and ((gates > 0) & (gates < 1)).all()
    assert model.token_bands_.shape == (tokens, 200) and np.allclose(model.token_bands_.sum(axis=1), 1)
    assert len(model.weights_["encoder.fusion"]) == (3 if name == "geology" else 1)
    assert model.transductive == (name == "described")


def test_integer_products_are_close_and_do_not_depend_on_the_batch():
    with seeded(0), torch.no_grad():
        layer, x = nn.Linear(300, 130), torch.randn(5, 2, 300) * torch.logspace(-2, 2, 5)[:, None, None]
        small = Int8Linear(layer, *to_integers(layer.weight))
        assert ((small(x) - layer(x)).norm(dim=-1) < 0.02 * layer(x).norm(dim=-1)).all()
        assert torch.equal(small(x)[:1], small(x[:1]))


def test_quantising_keeps_positions_in_float_and_the_original_whole(few):
    model = hsinb.SpectralViT(epochs=1).fit(*few)
    small = hsinb.quantise(model)
    assert small.weights_["encoder.position"].dtype == model.weights_["head.0.weight"].dtype == np.float32
    assert sum(a.nbytes for a in small.weights_.values()) < 0.3 * sum(a.nbytes for a in model.weights_.values())
    with pytest.raises(ValueError, match="after its fit"):
        hsinb.quantise(hsinb.SpectralViT())


def test_imagenet_names_reach_every_weight_of_a_block(monkeypatch, tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    layers = "layernorm_before attention.attention.query attention.attention.key attention.attention.value"
    layers += " attention.output.dense layernorm_after intermediate.dense output.dense"
    names = [f"vit.encoder.layer.0.{layer}.{kind}" for kind in ("weight", "bias") for layer in layers.split()]
    save_file({name: np.array([k]) for k, name in enumerate(names)}, tmp_path / "vit")
    monkeypatch.setattr(hub, "hf_hub_download", lambda *_: tmp_path / "vit")
    weights = imagenet_blocks(1)
    assert set(weights) == {f"encoder.blocks.0.{name}" for name in Block(4, 1).state_dict()}
    assert weights["encoder.blocks.0.qkv.1.weight"].tolist() == [1, 2, 3]  # query, key, value
    with pytest.raises(ValueError, match="at least 2 blocks"):
        imagenet_blocks(2)


@pytest.mark.skipif(not os.environ.get("HSINB_IMAGENET"), reason="downloads 350 MB; set HSINB_IMAGENET=1 to run it")
def test_frozen_imagenet_blocks_stay_as_published(few):
    model = hsinb.ImageNetViT(depth=1, token_length=12, epochs=2, freeze=True).fit(*few)
    assert all(np.array_equal(model.weights_[name], array) for name, array in imagenet_blocks(1).items())
