"""SSFTT, SpectralFormer and CEGCN against plain versions. test_estimators.py has what every network promises."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch import nn

import hsinb
from hsinb.core.cubes import LazyCube
from hsinb.networks.cegcn import GraphLayer, SeparableLayer, _discriminants
from hsinb.networks.devices import seeded
from hsinb.networks.spectralformer import SpectralFormerEncoder


@pytest.fixture(autouse=True)
def seed():
    with seeded(0):
        yield


@pytest.fixture
def train(fields):
    return hsinb.random_split(fields[1], per_class=12, random_state=0).train


@pytest.mark.parametrize(
    ("model", "count"), [(hsinb.SSFTT(), 153_224), (hsinb.SpectralFormer(), 355_577), (hsinb.CEGCN(), 166_368)], ids=str
)
def test_the_defaults_have_as_many_weights_as_the_authors_layers_on_indian_pines(model, count):
    cube = np.random.default_rng(0).random((8, 8, 200))
    model.set_params(epochs=1).fit(cube, np.kron(np.arange(1, 17).reshape(4, 4), [[1, 0], [0, 0]]))
    assert sum(weight.numel() for weight in model.network_.parameters()) == count


def test_ssftt_on_shared_tiles_is_the_tokenizer_of_each_patch(fields, train):
    model = hsinb.SSFTT(n_components=5, patch=7, epochs=2).fit(fields[0], train)
    network, pixels = model.network_, model.pixels(fields[0], *np.nonzero(fields[0].valid))
    x = network.convolutions(pixels.tiles(side=1).images[:, None]).flatten(2).mT
    tokens = (x @ network.scores.weight.T).softmax(dim=1).mT @ (x @ network.values.weight.T)
    z = torch.cat([network.class_token.expand(len(x), 1, 64), tokens], dim=1) + network.position
    plain = network.classify(network.encoder(z)[:, 0]).detach()
    assert np.allclose(model.decision_function(fields[0]).reshape(-1, 4), plain, atol=1e-4)


def test_spectralformer_groups_neighbouring_bands_and_fuses_across_a_block():
    encoder, seen = SpectralFormerEncoder(6, 1, 3, 4).eval(), {}
    for layer in encoder.embed, *encoder.blocks, *encoder.fusions:
        layer.register_forward_hook(lambda layer, given, found: seen.update({layer: (given[0], found)}))
    encoder(torch.arange(6.0).view(1, 6, 1, 1))
    assert seen[encoder.embed][0][0, [0, 3]].tolist() == [[5, 0, 1], [2, 3, 4]]
    for k, fusion in enumerate(encoder.fusions):
        assert torch.equal(seen[fusion][0], torch.cat([seen[encoder.blocks[k + 1]][1], seen[encoder.blocks[k]][0]], 1))
        assert torch.equal(seen[fusion][1], seen[encoder.blocks[k + 2]][0])


def test_spectralformer_learns_sooner_from_its_quick_start(fields, train):
    cube = fields[0].cube[..., ::3]
    quick, plain = (hsinb.SpectralFormer(epochs=2, quick_start=on).fit(cube, train) for on in (True, False))
    assert quick.loss_curve_[-1] < plain.loss_curve_[-1]


def test_the_graph_layer_is_the_dense_formula():
    layer, h, pairs = GraphLayer(3, 2).eval(), 0.1 * torch.randn(5, 3), torch.tensor([[0, 1], [1, 2], [0, 3]])
    mask, normed = torch.zeros(5, 5).index_put_(tuple(pairs.T), torch.ones(3)), layer.norm(h)
    layer.phi.bias.data.zero_()  # which keeps the sigmoid from saturating
    A = (layer.phi(normed) @ layer.phi(normed).T).sigmoid() * (mask + mask.T) + torch.eye(5)
    D = A.sum(dim=1).rsqrt().diag()
    assert torch.allclose(layer(h, pairs), nn.functional.leaky_relu(D @ A @ D @ layer.linear(normed)), atol=1e-6)


def test_the_separable_layer_reads_no_data_as_padding():
    layer, x = SeparableLayer(3, 2).eval(), torch.randn(42, 3)
    plain = nn.functional.leaky_relu(layer.spatial(layer.spectral(x).T.reshape(2, 6, 7))).flatten(1).T
    assert torch.allclose(layer(x, nn.functional.pad(torch.ones(6, 7), (1, 3, 2, 0)) > 0), plain, atol=1e-6)


def test_with_many_labels_the_discriminants_are_those_of_scikit_learn():
    rng, y = np.random.default_rng(0), np.arange(3000) % 3
    x = rng.normal(size=(3, 5))[y] + rng.normal(size=(3000, 5)) * [1, 2, 0.5, 1, 3]
    ours, theirs = x @ _discriminants(x, y), LinearDiscriminantAnalysis().fit_transform(x, y)
    assert np.abs(np.corrcoef(ours.T, theirs.T).diagonal(2)).min() > 0.99
    assert np.allclose(ours.std(axis=0), 1, atol=0.05)


def test_cegcn_reads_the_whole_scene_for_one_pixel_even_in_a_pipeline(fields, train):
    model = hsinb.make_pipeline(hsinb.SNV(), hsinb.CEGCN(size=9, epochs=3)).fit(fields[0], train)
    where = np.zeros(train.shape, bool)
    where[20, 21] = True
    whole, one = (model.decision_function(fields[0], where=wanted)[20, 21] for wanted in (None, where))
    assert np.allclose(whole, one, atol=1e-6) and model.transductive


@pytest.mark.filterwarnings("ignore::hsinb.core.estimator.SceneWarning")
def test_cegcn_refuses_a_large_scene_without_loading_it(fields, train):
    areas = []

    def read(rows, cols):
        areas.append(len(np.r_[rows]) * len(np.r_[cols]))
        return fields[0].cube[np.r_[rows] % 28][:, np.r_[cols] % 32]

    large = hsinb.Scene(LazyCube((2000, 2000, 24), read), fields[0].wavelengths)
    large.valid = np.ones((2000, 2000), bool)
    with pytest.raises(ValueError, match="at most 300,000 pixels"):
        hsinb.CEGCN().fit(large, np.pad(train, [(0, 1972), (0, 1968)]))
    with pytest.raises(ValueError, match="at most 300,000 pixels"):
        hsinb.CEGCN(epochs=1).fit(fields[0], train).predict(large)
    assert max(areas) < 2000 * 2000 / 4
