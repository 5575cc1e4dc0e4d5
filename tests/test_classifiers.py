"""The promises that every public scene classifier keeps. Networks are held to them in their own tests."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import StandardScaler

import hsinb
from hsinb.core.estimator import SceneWarning


def public_classifiers():
    found = [getattr(hsinb, name) for name in hsinb.__all__]
    kinds = [k for k in found if inspect.isclass(k) and issubclass(k, hsinb.SceneClassifier)]
    own = [k for k in kinds if k not in (hsinb.SceneClassifier, hsinb.PerPixel) and ".networks." not in k.__module__]
    others = {"SVM": hsinb.svm_baseline(), "Pipeline": hsinb.make_pipeline(StandardScaler(), hsinb.JCR(window=3))}
    return [pytest.param(k(), id=k.__name__) for k in own] + [pytest.param(m, id=name) for name, m in others.items()]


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
    one, other = (clone(model).fit(c, np.asarray(train)).predict_proba(c) for c in (cube, cube * 10_000))
    assert np.array_equal(one.argmax(axis=2), other.argmax(axis=2)) and np.abs(one - other).mean() < 1e-3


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


def test_probabilities_confidence_and_score(model, fields, train):
    scene, labels = fields
    cube = scene.cube + np.random.default_rng(0).normal(0, 0.2, scene.shape).astype(np.float32)
    cube[3, 3] = np.nan
    classes, p = model.fit(cube, train).predict(cube), model.predict_proba(cube)
    valid = classes > 0
    assert is_classifier(model) and p.shape == (*labels.shape, 4) and np.isnan(p[3, 3]).all()
    assert np.array_equal(model.classes_[p[valid].argmax(axis=1)], classes[valid])
    assert np.allclose(p[valid].sum(axis=1), 1, atol=1e-4) and p[valid].min() >= 0
    assert np.array_equal(model.confidence(cube), p.max(axis=2), equal_nan=True)
    assert len(np.unique(p[valid].max(axis=1).round(3))) > 10 and p[valid].max(axis=1).mean() > 0.4
    renumbered = hsinb.LabelMap(50 - labels, {50 - i: name for i, name in labels.names.items()})
    assert model.score(cube, renumbered) == pytest.approx(hsinb.evaluate(classes, labels).oa)


def test_two_scenes_with_other_sizes_bands_and_ids(model, fields, train):
    scene, labels = fields
    top, bottom = np.s_[:14], np.s_[:9:-1, 2:]
    first = hsinb.Scene(scene.cube[top], scene.wavelengths)
    second = hsinb.Scene(
        np.dstack([scene.cube, scene.cube[..., 0]])[bottom][..., ::-1], [2487, *scene.wavelengths[::-1]]
    )
    renumbered = hsinb.LabelMap(np.where(train > 0, 50 - train, 0), {50 - i: name for i, name in labels.names.items()})
    first_train = hsinb.LabelMap(train[top], {2: "Wheat", 5: "Maize"})
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        model.fit([first, second], [first_train, renumbered[bottom]])
        assert model.score(first, labels[top]) > 0.85 and model.score(second, labels[bottom]) > 0.8
    assert not [note for note in notes if "position" in str(note.message)]
    assert (
        len(model.classes_) == 4
        and model.names_[2] == "Wheat"
        and set(model.names_.values()) == {*labels.names.values()}
    )


def test_the_order_of_a_table_of_spectra_does_not_matter(model, fields, train):
    if isinstance(model, hsinb.NearestLabel):
        pytest.skip("the control is there to read the order")
    spectra, ids = fields[0].spectra(train)[::2], train[train > 0][::2] * (np.arange(24) % 3 > 0)
    order = np.random.default_rng(0).permutation(24)
    column = model.fit(spectra[:, None], ids[:, None]).predict_proba(spectra[:, None])
    row = model.fit(spectra[None, order], ids[None, order]).predict_proba(spectra[None, order])
    assert np.allclose(column[order, 0], row[0], atol=0.01)
