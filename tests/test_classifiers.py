"""The promises that every public scene classifier keeps. Networks are held to them in their own tests."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hsinb
from hsinb.core.estimator import SceneWarning


def public_classifiers():
    found = [getattr(hsinb, name) for name in hsinb.__all__]
    kinds = [k for k in found if inspect.isclass(k) and issubclass(k, hsinb.SceneClassifier)]
    own = [k for k in kinds if k not in (hsinb.SceneClassifier, hsinb.PerPixel) and ".networks." not in k.__module__]
    return [pytest.param(k(), id=k.__name__) for k in own] + [pytest.param(hsinb.svm_baseline(), id="SVM")]


@pytest.fixture(params=public_classifiers())
def model(request):
    return clone(request.param)


@pytest.fixture
def train(fields):
    return hsinb.random_split(fields[1], per_class=12, random_state=0).train


def test_it_learns_and_keeps_ids_names_and_colours(model, fields, train):
    scene, labels = fields
    classes = model.fit(scene, train).predict(scene)
    assert hsinb.evaluate(classes, labels).oa > 0.85
    assert classes.classes.tolist() == [2, 5, 9, 40] and (classes.names, classes.colours) == (
        labels.names,
        labels.colours,
    )
    assert np.array_equal(model.classes_[model.decision_function(scene).argmax(axis=2)], classes)


def test_it_learns_spectra_where_position_tells_nothing(model):
    """Each crop grows in four fields, and only the top row of fields has labels. The control must fail here."""
    rng = np.random.default_rng(0)
    truth = 1 + np.kron(np.add.outer(range(4), [0, 2, 1, 3]) % 4, np.ones((10, 10), int))
    cube = rng.uniform(0.2, 0.6, (5, 24))[truth] + rng.normal(0, 0.04, (40, 40, 24))
    top = np.indices(truth.shape)[0] < 10
    train = hsinb.random_split(np.where(top, truth, 0), per_class=12, random_state=0).train
    if type(model) is hsinb.SaCR:  # as published, its position penalty never fades, and it is at chance here
        model.set_params(gamma=0)
    accuracy = (model.fit(cube, train).predict(cube) == truth)[~top].mean()
    assert accuracy < 0.25 if isinstance(model, hsinb.NearestLabel) else accuracy > 0.7


def test_units_do_not_matter(model, fields, train):
    cube = fields[0].cube
    assert np.array_equal(*(clone(model).fit(c, np.asarray(train)).predict(c) for c in (cube, cube * 10_000)))


def test_tiles_windows_and_masks_agree_with_the_whole(model, fields, train):
    scene, labels = fields
    whole = model.fit(scene, train).predict(scene)
    assert np.array_equal(model.predict(scene, tile_size=11), whole)
    assert np.array_equal(model.predict(scene, where=labels == 9), whole * (labels == 9))
    if not model.halo:
        assert np.array_equal(model.predict(scene.window(slice(9, 20), slice(5, 30))), whole[9:20, 5:30])


def test_a_pixel_with_no_data_is_0_and_harms_no_neighbour(model, fields, train):
    scene, labels = fields
    clean = clone(model).fit(scene, train).predict(scene)
    cube = scene.cube.copy()
    row, col = np.argwhere(train)[0]
    cube[6, 7, 3:9], cube[row, col], cube[20, 24] = np.nan, np.nan, np.inf
    classes, valid = model.fit(cube, train).predict(cube), np.isfinite(cube).all(axis=2)
    assert np.array_equal(classes == 0, ~valid)
    assert (classes == labels)[valid].mean() > (clean == labels).mean() - 0.03
    assert (classes[5:8, 6:9] == clean[5:8, 6:9]).sum() == 8


def test_odd_but_fair_input_works(model, fields, train):
    scene, labels = fields
    one = np.where(train == 40, 0, train)
    one[21, 24] = 40
    cube = np.dstack([scene.cube, np.zeros(labels.shape), scene.cube[..., :1]])  # a dead band and a repeated one
    cube[2, 2] = 0
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        classes = model.fit(cube, one).predict(cube)
    assert classes.all() and classes[21, 24] == 40


def test_bad_input_names_its_cause(model, fields, train):
    scene, _ = fields
    with pytest.raises(NotFittedError):
        model.predict(scene)
    for labels, cause in [(train[1:], "shape"), (0 * train, "empty"), (train * (train == 2), "single class")]:
        with pytest.raises(ValueError, match=cause):
            model.fit(scene, labels)
    model.fit(scene, train)
    with pytest.raises(ValueError, match="24 bands and the scene has 20"):
        model.predict(scene.cube[..., :20])
    with pytest.raises(ValueError, match="units"):
        model.predict(scene.cube * 10_000)


@pytest.mark.parametrize("placed", [hsinb.SaCR(), hsinb.JSaCR(), hsinb.FPCRC()], ids=str)
def test_position_is_dropped_on_another_scene(placed, fields, train):
    scene, _ = fields
    other = scene.cube[::-1]
    placed = clone(placed).fit(scene, train)
    with pytest.warns(SceneWarning, match="position"):
        scores = placed.decision_function(other)
    unplaced = clone(placed).set_params(gamma=0).fit(scene, train)
    assert np.allclose(scores, unplaced.decision_function(other), atol=1e-3)
    assert not np.allclose(scores, placed.decision_function(other, same_site=True), atol=0.1)


def test_input_past_the_limits_is_refused():
    with pytest.raises(ValueError, match="1,000 classes"):
        hsinb.CRC().fit(np.ones((40, 40, 3)), np.arange(1600).reshape(40, 40))
    with pytest.raises(ValueError, match="4,096 bands"):
        hsinb.CRC().fit(np.ones((1, 2, 5000)), [[1, 2]])
    with pytest.raises(ValueError, match="100,000 training pixels"):
        hsinb.FPCRC().fit(np.ones((400, 400, 3)), 1 + np.eye(400, dtype=int))


def test_a_second_fit_or_a_pickle_keeps_nothing_stale(model, fields, train):
    scene, labels = fields
    other = hsinb.random_split(labels, per_class=7, random_state=1).train
    model.fit(scene, other).predict(scene)
    again, fresh = (each.fit(scene, train).decision_function(scene) for each in (model, clone(model)))
    assert np.allclose(again, fresh, atol=1e-5)
    assert np.allclose(pickle.loads(pickle.dumps(model)).decision_function(scene), fresh, atol=1e-5)
