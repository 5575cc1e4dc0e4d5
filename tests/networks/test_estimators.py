"""What every network promises."""

import numpy as np
import pytest
import torch
from sklearn.base import clone
from torch import nn
from torch.overrides import TorchFunctionMode

import hsinb
from hsinb.core.cubes import LazyCube

VIT = {"context": (1.5,), "n_components": 8, "token_length": 4}
MODELS = {
    "small": hsinb.SmallCNN(epochs=30),
    "autoencoder": hsinb.StackedAutoencoder(epochs=30, pretrain_epochs=1),
    "belief": hsinb.DeepBeliefNetwork(epochs=30, pretrain_epochs=1),
    "resnet": hsinb.ResNet1D(epochs=20),
    "crc": hsinb.LearntCRC(epochs=5),
    "attention": hsinb.CollaborativeAttention(epochs=20, trust=True),
    "hybridsn": hsinb.HybridSN(epochs=25, n_components=13, patch=11, half_precision=False),
    "light": hsinb.LightHybridSN(epochs=20, n_components=4, patch=7, half_precision=False),
    "cbam": hsinb.CBAMCNN(epochs=20, n_components=4, patch=5, width=8, half_precision=False),
    "vit": hsinb.SpectralViT(epochs=20, **VIT),
    "described": hsinb.SpectralViT.preset("described", epochs=20, bands=6, depth=1, width=16),
    "ssftt": hsinb.SSFTT(epochs=20, n_components=4, patch=7),
    "spectralformer": hsinb.SpectralFormer(epochs=10, patch=3, depth=1),
    "cegcn": hsinb.CEGCN(epochs=15),
    "own": hsinb.PatchClassifier(
        lambda bands, classes: nn.Sequential(nn.Conv2d(bands, classes, 3), nn.Flatten()), patch=3, epochs=20
    ),
    "distilled": hsinb.DistilledCNN(epochs=30, teacher=hsinb.SmallCNN(epochs=10)),
}
FITTED = {}


@pytest.fixture
def holed(fields):
    """The four fields with a hole of no-data, a training map and the labels."""
    scene, labels = fields
    cube = scene.cube.copy()
    cube[5:8, 5:9] = np.nan
    scene = hsinb.Scene(cube, scene.wavelengths)
    labels = labels.only(scene.valid)
    return scene, hsinb.random_split(labels, per_class=20, random_state=0).train, labels


@pytest.fixture(params=MODELS)
def model(request, holed):
    if request.param not in FITTED:
        FITTED[request.param] = clone(MODELS[request.param]).fit(*holed[:2])
    return FITTED[request.param]


def test_it_maps_every_valid_pixel_with_the_users_ids(model, holed):
    scene, _, labels = holed
    classes = model.predict(scene)
    assert np.array_equal(classes > 0, scene.valid)
    assert hsinb.evaluate(classes, labels).oa > 0.7
    assert len(model.loss_curve_) == model.epochs and model.loss_curve_[-1] < model.loss_curve_[0]


def test_its_probabilities_are_the_softmax_of_its_logits(model, holed):
    scene, train, _ = holed
    odds = np.exp(model.decision_function(scene, where=train)[train > 0])
    assert np.allclose(model.predict_proba(scene, where=train)[train > 0], odds / odds.sum(axis=1)[:, None], atol=1e-5)


@pytest.mark.parametrize("name", ["vit", "attention"])
def test_it_learns_from_two_scenes(name, holed):
    scene, train, labels = holed
    model = clone(MODELS[name]).fit([scene.cube[:14], scene.cube[14:, 2:]], [train[:14], train[14:, 2:]])
    assert model.score(scene.cube[:14], labels[:14]) > 0.7 and model.score(scene.cube[14:, 2:], labels[14:, 2:]) > 0.7


def test_tiles_and_lazy_scenes_agree_with_the_whole_image(model, holed):
    scene = holed[0]
    lazy = hsinb.Scene(LazyCube(scene.shape, lambda rows, cols: scene.cube[rows, cols]), scene.wavelengths)
    assert np.array_equal(model.predict(lazy, tile_size=11), model.predict(scene))
    rows, cols = np.array([[27, 0, 4, 13], [31, 0, 6, 16]])
    where = np.zeros(scene.shape[:2], bool)
    where[rows, cols] = True
    assert np.allclose(
        model.decision_function(scene, where=where)[where], model.decision_function(scene)[where], atol=0.02
    )
    assert np.allclose(model.features(lazy, rows, cols), model.features(scene, rows, cols), atol=0.02)


def test_the_same_seed_gives_the_same_weights_and_leaves_torch_alone(model, holed):
    state = torch.get_rng_state()
    first, again, other = (
        clone(model).set_params(epochs=2, batch_size=40, random_state=seed).fit(*holed[:2]) for seed in (3, 3, 4)
    )
    assert np.array_equal(first.decision_function(holed[0]), again.decision_function(holed[0]), equal_nan=True)
    assert first.loss_curve_ == again.loss_curve_ != other.loss_curve_
    assert torch.equal(state, torch.get_rng_state())


def test_a_saved_model_gives_the_same_logits_quantised_or_not(model, holed, tmp_path):
    for saved in (model, hsinb.quantise(model)):
        path = hsinb.save_model(saved, tmp_path / "model.hsinb")
        loaded = hsinb.load_model(path, make_module=getattr(model, "make_module", None))
        assert np.array_equal(loaded.decision_function(holed[0]), saved.decision_function(holed[0]), equal_nan=True)
        assert (loaded.predict(holed[0]) == model.predict(holed[0])).mean() > 0.98


def test_band_gradients_are_the_slope_of_the_log_odds(model, holed):
    scene, rows, cols = holed[0], np.array([0, 9, 20]), np.array([0, 6, 20])
    if isinstance(model, hsinb.CollaborativeAttention):  # its confidence term is held fixed in gradients
        model = clone(model).set_params(trust=False).fit(*holed[:2])
    step = 1e-4 * np.random.default_rng(0).normal(size=scene.n_bands)

    def odds(change):
        logits = torch.tensor(
            model.decision_function(scene.with_cube(scene.cube + change, scene.wavelengths))[rows, cols]
        )
        return (logits[:, 0].double() - logits[:, 1:].double().logsumexp(dim=1)).numpy()

    slope = model.band_gradients(scene, rows, cols, 2) @ step
    assert np.allclose(slope, (odds(step) - odds(-step)) / 2, atol=0.15 * np.abs(slope).max())


@pytest.mark.parametrize("name", MODELS)
def test_one_band_one_row_and_one_label_a_class(name):
    cube = np.linspace(0, 1, 9, dtype=np.float32).reshape(1, 9, 1)
    model = clone(MODELS[name]).set_params(epochs=2)
    if name == "described":
        model.set_params(position="learnt")
    assert np.isfinite(model.fit(cube, [[7, 0, 0, 0, 0, 0, 0, 0, 300]]).decision_function(cube)).all()


@pytest.mark.parametrize("name", ["vit", "attention", "resnet"])
def test_saturated_pixels_harm_no_others_even_among_the_labels(name, holed):
    scene, train, labels = holed
    cube, wild = scene.cube.copy(), np.zeros(labels.shape, bool)
    wild[[2, 17, 24], [20, 3, 27]] = wild[*np.argwhere(train)[::60].T] = True
    cube[wild] = 1e4
    model = clone(MODELS[name]).fit(cube, train)
    assert hsinb.evaluate(model.predict(cube), labels.only(~wild)).oa > 0.97
    assert np.abs(model.inputs_.project(cube[wild])).max() < 40


def test_it_knows_the_fields_in_other_places(model, holed):
    scene, _, labels = holed
    moved, truth = scene.cube[::-1, ::-1], np.asarray(labels)[::-1, ::-1]
    assert hsinb.evaluate(model.predict(moved), truth).oa > 0.7


@pytest.mark.parametrize("name", ["vit", "attention", "resnet"])
def test_units_do_not_matter(name, holed):
    scene, train, _ = holed
    logits = [
        clone(MODELS[name]).set_params(epochs=2).fit(s, train).decision_function(s)
        for s in (scene.cube, 1e4 * scene.cube)
    ]
    assert np.allclose(*logits, atol=0.05, equal_nan=True)


@pytest.mark.parametrize("name", MODELS)
def test_only_networks_that_declare_it_use_float64(name, holed):
    """Apple's GPU refuses float64, and `pick_device` keeps the networks that declare it on the CPU."""
    dtypes, (scene, train, _) = set(), holed

    class Watch(TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            result = func(*args, **kwargs or {})
            dtypes.add(result.dtype if isinstance(result, torch.Tensor) else None)
            return result

    with Watch():
        model = clone(MODELS[name]).set_params(epochs=1, focus=1, consistency=0.5)
        model.fit(scene.cube.astype(float) if name != "described" else scene, train, np.ones(train.shape))
        model.predict_proba(scene, where=train), model.band_gradients(scene, [0], [0])
    assert (torch.float64 in dtypes) == model.FLOAT64 and torch.float32 in dtypes
