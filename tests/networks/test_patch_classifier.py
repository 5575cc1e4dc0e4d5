"""A user's own module as a classifier. test_estimators.py holds it to the promises of every network."""

from functools import partial

import numpy as np
import pytest
from torch import nn

import hsinb
from hsinb.perception.components import Components


def small(n_bands, n_classes, activation=nn.Tanh, width=8):
    return nn.Sequential(nn.Conv2d(n_bands, width, 3), activation(), nn.Flatten(), nn.LazyLinear(n_classes))


@pytest.fixture
def train(fields):
    return hsinb.random_split(fields[1], per_class=12, random_state=0).train


def test_the_module_gets_z_scored_patches_a_few_at_a_time(fields, train):
    seen = []

    class Spy(nn.Linear):
        def forward(self, patches):
            seen.append(patches.numpy())
            return super().forward(patches.view(len(patches), -1))

    cube = fields[0].cube.copy()
    cube[1, 3], train[1, 3] = np.nan, 0
    model = hsinb.PatchClassifier(lambda bands, classes: Spy(25 * bands, classes), epochs=1).fit(cube, train)
    model.predict(cube)
    assert max(map(len, seen)) <= 256 < train.size
    model.features(cube, [0], [2])
    z = np.nan_to_num((cube - cube[train > 0].mean(axis=0)) / cube[train > 0].std(axis=0))
    assert np.allclose(seen[-1][0], np.pad(z[:3, :5], [(2, 0), (0, 0), (0, 0)]).transpose(2, 0, 1), atol=1e-4)


SHARED = nn.Sequential(nn.Flatten(), nn.Linear(24 * 25, 4))


@pytest.mark.parametrize(
    ("make_module", "cause"),
    [
        (SHARED, "Give its class"),
        (lambda bands, classes: SHARED, "same weights each time"),
        (lambda bands: None, r"make_module\(n_bands, n_classes\) failed"),
        (lambda bands, classes: None, "must return a torch.nn.Module"),
        (nn.Linear, r"failed on .* \(2, 24, 5, 5\)"),
        (partial(nn.Conv2d, kernel_size=5), r"\(2, 4\); got \(2, 4, 1, 1\)"),
        (lambda bands, classes: small(bands, 16), r"\(2, 4\); got \(2, 16\)"),
        (lambda bands, classes: small(bands, classes).append(nn.Softmax(1)), "softmax"),
    ],
)
def test_a_wrong_module_is_named(make_module, cause, fields, train):
    with pytest.raises(ValueError, match=cause):
        hsinb.PatchClassifier(make_module).fit(fields[0], train)


def test_it_is_piped_compared_and_saved_even_as_a_lambda(fields, train, tmp_path):
    scene, labels = fields
    network = hsinb.PatchClassifier(lambda bands, classes: small(bands, classes), 3, epochs=60)
    model = hsinb.make_pipeline(Components(3), network)
    table = hsinb.compare({"Mine": model}, scene, labels, ["per_class_10"], 1, cache=False)
    assert not table["failed"].any()
    path = hsinb.save_model(model.fit(scene, train), tmp_path / "model.hsinb")
    assert model.score(scene, labels) > 0.8
    assert np.array_equal(hsinb.load_model(path, make_module=small).predict_proba(scene), model.predict_proba(scene))


def test_loading_needs_the_same_code(fields, train, tmp_path):
    model = hsinb.PatchClassifier(small, epochs=2).fit(fields[0], train)
    path, name = hsinb.save_model(model, tmp_path / "model.hsinb"), f"{__name__}.small"
    with pytest.raises(ValueError, match=f"{name}.*make_module="):
        hsinb.load_model(path)
    with pytest.raises(ValueError, match="make_module="):
        hsinb.load_model(path, small)
    assert hsinb.load_model(path, trusted=[name]).make_module is small
    for edited, cause in [(partial(small, width=4), "other layers"), (partial(small, activation=nn.GELU), "else")]:
        with pytest.raises(ValueError, match=cause):
            hsinb.load_model(path, make_module=edited).predict(fields[0])
