"""Attribution and robustness, on cases whose answer is known."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.tree import DecisionTreeClassifier

import hsinb
from hsinb.validation.attribution import (
    band_attention,
    band_gradients,
    gate_profile,
    grad_cam,
    gradient_times_input,
    plant_band,
)
from hsinb.validation.robustness import add_noise, flip_labels, perturb_bands, robustness, shift_wavelengths
from hsinb.validation.windowed import Windowed

BAND = 13


@pytest.fixture
def planted():
    noise = hsinb.Scene(np.random.default_rng(0).normal(5, 1, (20, 20, 24)), np.linspace(400, 900, 24))
    scene, labels = plant_band(noise, BAND)
    return scene, *hsinb.random_split(labels, 0.8, random_state=0)


@pytest.mark.parametrize("model", [hsinb.PerPixel(RidgeClassifier()), Windowed(RidgeClassifier(), 3)])
def test_the_gradient_of_a_linear_model_is_its_weights(planted, model):
    scene, train, test = planted
    before = scene.cube.copy()
    gradients = band_gradients(model.fit(scene, train), scene, test, np.full((test > 0).sum(), 2))
    assert np.allclose(gradients, model.classifier_.coef_, atol=1e-3) and (scene.cube == before).all()


@pytest.mark.parametrize(
    "model", [hsinb.svm_baseline(), hsinb.KernelCRC(), hsinb.CRT(), hsinb.SmallCNN(n_components=24)]
)
def test_gradient_times_input_finds_the_planted_band(planted, model):
    scene, train, test = planted
    shares = gradient_times_input(model.fit(scene, train), scene, test)
    assert shares.argmax() == BAND and np.isclose(shares.sum(), 1)


def test_the_views_inside_a_network_find_the_planted_token(planted):
    scene, train, test = planted
    vit = hsinb.SpectralViT(bands="all", token_length=4, spatial=False, epochs=15).fit(scene, train)
    assert grad_cam(vit, scene, test).argmax() // 4 == BAND // 4
    attention = band_attention(vit, scene, test)
    assert np.allclose(attention.sum(axis=1), 1) and attention.mean(axis=0).argmax() // 4 == BAND // 4
    by_token = vit.gate_values(scene, *np.nonzero(test)).mean(axis=(0, 1))
    assert np.allclose(gate_profile(vit, scene, test), np.repeat(by_token, 4))
    resnet = hsinb.ResNet1D(epochs=15).fit(scene, train)
    assert abs(grad_cam(resnet, scene, test).argmax() - BAND) <= 4


def test_a_diagnostic_that_does_not_apply_says_so(planted):
    scene, train, test = planted
    tree = hsinb.PerPixel(DecisionTreeClassifier(max_depth=1)).fit(scene, train)
    for view, message in [(band_gradients, "no gradient"), (grad_cam, "SpectralViT"), (gate_profile, "SpectralViT")]:
        with pytest.raises(ValueError, match=message):
            view(tree, scene, test)


def test_the_attack_on_a_linear_model_is_the_worst_possible(planted):
    scene, train, test = planted
    model = hsinb.PerPixel(RidgeClassifier()).fit(scene, train)
    change = perturb_bands(model, scene, test).cube - scene.cube
    weights, away = np.ravel(model.classifier_.coef_), np.where(test[test > 0] == 2, -1, 1)[:, None]
    worst = 0.05 * np.ptp(scene.spectra(), axis=0) * np.sign(weights) * away
    clear = np.abs(weights) > 1e-3
    assert np.allclose(change[test > 0][:, clear], worst[:, clear], atol=1e-5) and not change[test == 0].any()


def test_noise_has_the_stated_ratio_and_leaves_no_data_alone():
    cube = np.full((50, 50, 3), [1.0, 100.0, 5000.0])
    cube[0, 0] = np.nan
    noisy = add_noise(cube, 20)
    assert np.allclose(noisy.spectra().std(axis=0), [0.1, 10, 500], rtol=0.05) and noisy.valid.sum() == 2499


def test_a_shift_moves_an_absorption_and_calibration_puts_it_back():
    def spectrum(nm):
        return 1 - sum(0.5 * np.exp(-(((nm - line) / 15) ** 2)) for line in (500, 650, 800))

    nm = np.arange(400.0, 900, 5)
    scene = hsinb.Scene(spectrum(nm)[None, None], nm)
    assert np.allclose(shift_wavelengths(scene, 4).cube, spectrum(nm + 4), atol=2e-3)
    assert np.allclose(shift_wavelengths(scene, 4, calibrated=True).cube, scene.cube, atol=5e-3)


def test_flipping_changes_the_stated_share(fields):
    train = hsinb.random_split(fields[1], per_class=25, random_state=0).train
    flipped = flip_labels(train, 0.2)
    assert (flipped != train).sum() == 20 and ((flipped > 0) == (train > 0)).all()
    assert flipped.classes.tolist() == train.classes.tolist()


def test_the_control_is_hurt_by_wrong_labels_alone(fields):
    split = hsinb.random_split(fields[1], per_class=25, random_state=0)
    control = hsinb.NearestLabel().fit(fields[0], split.train)
    table = robustness(control, fields[0], split, wrong_labels=0.4, bound=None)
    assert table.unstable.tolist() == [False] * 4 + [True] and not table["drop"][:4].any()
