import inspect
import json
import os
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import hsinb
from hsinb.basics.baselines import spectral_baselines
from hsinb.core.estimator import SceneWarning
from hsinb.core.paths import FileWarning
from hsinb.io import migrations
from hsinb.io.model_files import write_state
from hsinb.io.model_state import Decoder, Encoder

pytestmark = pytest.mark.filterwarnings("error::hsinb.core.paths.FileWarning")
TOKEN = {"epochs": 2, "n_epochs": 2, "pretrain_epochs": 1, "n_clusters": 4, "random_state": 0}


def reloaded(model, folder):
    return hsinb.load_model(hsinb.save_model(model, folder / "m.hsinb"))


def outputs(model, scene, train):
    """A function from a model to its results, after fitting `model` in the way that its kind is fitted."""
    first, second = [*inspect.signature(model.fit).parameters, None][:2]
    given = scene.spectra() if first == "X" else scene
    if first == "X":
        model.fit(scene.spectra(train), train[(train > 0) & scene.valid])
    else:
        model.fit(scene, *[train] * (second in ("train", "labels")))
    methods = [name for name in ("predict", "decision_function", "transform") if hasattr(model, name)]
    return lambda each: [getattr(each, name)(given) for name in methods] or [each.labels_]


@pytest.mark.parametrize("name", [name for name in hsinb.__all__ if name[0].isupper()])
def test_every_public_estimator_comes_back(tmp_path, placed, name):
    cls = getattr(hsinb, name)
    if not (isinstance(cls, type) and issubclass(cls, BaseEstimator)) or cls is hsinb.SceneClassifier:
        with pytest.raises(ValueError, match="fitted estimator"):
            hsinb.save_model(cls, tmp_path / "m.hsinb")
        return
    if name == "ImageNetViT" and not os.environ.get("HSINB_IMAGENET"):
        pytest.skip("downloads 350 MB; set HSINB_IMAGENET=1 to run it")
    if name == "PatchClassifier":
        pytest.skip("it is loaded with its make_module, in tests/networks/test_patch_classifier.py")
    parameters = inspect.signature(cls).parameters
    needed = [key for key, each in parameters.items() if each.default is each.empty and key not in TOKEN]
    inner = {key: hsinb.CRCClassifier() if key == "classifier" else hsinb.CRC() for key in needed}
    model = cls(**inner, **{key: value for key, value in TOKEN.items() if key in parameters})
    results = outputs(model, placed[0], hsinb.random_split(placed[1], per_class=8, random_state=0).train)
    again = reloaded(model, tmp_path)
    assert type(again) is cls and repr(clone(again)) == repr(model) and is_classifier(again) == is_classifier(model)
    for found, expected in zip(results(again), results(model), strict=True):
        assert np.array_equal(found, expected, equal_nan=True)
        assert getattr(found, "names", None) == getattr(expected, "names", None)


INNER = {
    **{name: model.classifier for name, model in spectral_baselines().items()},
    "ours in a pipeline": make_pipeline(FunctionTransformer(np.abs), hsinb.CRCClassifier()),
    "ours in a search": GridSearchCV(hsinb.CRCClassifier(), {"lam": [0.1, 1]}, cv=2, scoring="accuracy"),
    "k-d tree": KNeighborsClassifier(3, algorithm="kd_tree"),
    "boosting": GradientBoostingClassifier(n_estimators=3),
    "perceptron": MLPClassifier(4, tol=1),
    "calibrated": CalibratedClassifierCV(SVC(), cv=2),
}


@pytest.mark.parametrize("name", INNER)
def test_scikit_learn_classifiers_come_back(tmp_path, fields, name):
    scene, labels = fields
    model = hsinb.PerPixel(INNER[name]).fit(scene, hsinb.random_split(labels, per_class=8, random_state=0).train)
    assert np.array_equal(reloaded(model, tmp_path).predict(scene), model.predict(scene))


def test_other_types_need_the_caller_s_trust(tmp_path, fields):
    model = hsinb.PerPixel(HistGradientBoostingClassifier(max_iter=1)).fit(*fields)
    with pytest.warns(FileWarning, match="TreePredictor"):
        path = hsinb.save_model(model, tmp_path / "m.hsinb")
    with pytest.raises(ValueError, match="TreePredictor.*trusted="):
        hsinb.load_model(path)
    again = hsinb.load_model(path, ["sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor"])
    assert np.array_equal(again.predict(fields[0]), model.predict(fields[0]))


def test_what_cannot_be_saved_leaves_the_old_file(tmp_path, fields):
    (path := tmp_path / "m.hsinb").write_text("old")
    with pytest.raises(ValueError, match="not fitted"):
        hsinb.save_model(hsinb.CRC(), path)
    model = hsinb.PerPixel(make_pipeline(FunctionTransformer(lambda x: x), SVC())).fit(*fields)
    with pytest.raises(ValueError, match="function with no name"):
        hsinb.save_model(model, path)
    assert path.read_text() == "old"


def test_state_keeps_its_types():
    grid = np.arange(6.0).reshape(2, 3)
    state = [
        {1: (np.float32(2), np.int64(3), -np.inf), (4, "a"): {5}},
        grid.T,
        grid[:, ::2],
        np.array(7),
        np.empty((0, 2)),
    ]
    state += [
        np.array(["soil", "é"]),
        np.array([None, "a"]),
        np.str_("b"),
        grid > 2,
        hsinb.LabelMap([[0, 3]], {3: "Rye"}),
    ]
    encode = Encoder()
    tree = json.dumps(encode([state, sparse.csr_array(grid)]))
    again, matrix = Decoder(safetensors.numpy.load(safetensors.numpy.save(encode.arrays)))(json.loads(tree))
    assert repr(again) == repr(state) and again[1].flags.f_contiguous
    assert isinstance(matrix, sparse.csr_array) and np.array_equal(matrix.toarray(), grid)


def edited(model, path, edit):
    """A file with a right checksum whose tree was changed as text."""
    encode = Encoder()
    text = json.dumps(encode(model))
    assert edit(text) != text
    write_state(path, json.loads(edit(text)), encode.arrays)
    return path


def test_a_file_outlives_a_moved_class(tmp_path, fields):
    model = hsinb.CRC().fit(*fields)
    path = edited(model, tmp_path / "m", lambda text: text.replace('"hsinb.crc.', '"hsinb.old.'))
    assert np.array_equal(hsinb.load_model(path).predict(fields[0]), model.predict(fields[0]))


def test_a_missing_setting_comes_from_a_migration_and_never_from_the_default(tmp_path, fields, monkeypatch):
    path = edited(hsinb.CRC().fit(*fields), tmp_path / "m", lambda text: text.replace('["ratio", false], ', ""))
    with pytest.raises(ValueError, match="lacks the setting `ratio`"):
        hsinb.load_model(path)
    monkeypatch.setitem(migrations.ADDED, "BaseEstimator", {"ratio": True, "lam": "unused"})
    model = hsinb.load_model(path)
    assert model.ratio is True and model.lam == hsinb.CRC().lam


@pytest.mark.parametrize(
    "old, new, message",
    [
        ('"CRC", "module": "hsinb.crc.collaborative"', '"Popen", "module": "subprocess"', "does not have"),
        ('"CRC", "module": "hsinb.crc.collaborative"', '"write_map", "module": "hsinb.io.writers"', "does not have"),
        ('"classes_"', '"predict"', "not part of the state"),
        ('"classes_"', '"__class__"', "not part of the state"),
        ('"hsinb", "class"', '"pickle", "class"', "not those of a model"),
    ],
)
def test_only_our_own_classes_are_built(tmp_path, fields, old, new, message):
    with pytest.raises(ValueError, match=message):
        hsinb.load_model(edited(hsinb.CRC().fit(*fields), tmp_path / "m", lambda text: text.replace(old, new)))


@pytest.mark.parametrize("column, value", [("children_left", 10**6), ("children_right", 0), ("feature", 99)])
def test_a_tree_with_a_wild_index_is_refused(tmp_path, fields, column, value):
    model = hsinb.PerPixel(DecisionTreeClassifier()).fit(*fields)
    getattr(model.classifier_.tree_, column)[0] = value
    with pytest.raises(ValueError, match="decision trees is damaged"):
        reloaded(model, tmp_path)


def test_our_own_models_load_without_skops_and_name_no_other_class(tmp_path, fields, monkeypatch):
    monkeypatch.setitem(sys.modules, "skops.io", None)
    for model in hsinb.AutoClassifier(), hsinb.KernelCRC(), hsinb.svm_baseline():
        loaded = hsinb.load_model(hsinb.save_model(model.fit(*fields), tmp_path / "m.hsinb"))
        assert np.array_equal(loaded.predict(fields[0]), model.predict(fields[0]))
    with pytest.raises(ValueError, match="not those of a model"):
        Decoder({})({"kind": "sklearn", "class": "LinearSVC", "state": None})


def test_cut_damaged_foreign_and_later_files(tmp_path, fields):
    path = hsinb.save_model(hsinb.CRC().fit(*fields), tmp_path / "m.hsinb")
    whole = path.read_bytes()
    for data, message in [
        *((whole[:length], "cut short") for length in (0, 5, 100, len(whole) - 1)),
        (whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:], "checksum"),
        (b"\xff" * 8 + whole[8:], "not an hsinb model"),
        (pickle.dumps(hsinb.CRC()), "Pickles are never loaded"),
        (safetensors.numpy.save({"w": np.ones(3)}), "another program"),
        (whole.replace(b'"hsinb_format":"3"', b'"hsinb_format":"9"'), "format 9.*Upgrade"),
    ]:
        path.write_bytes(data)
        with pytest.raises(ValueError, match=f"m.hsinb.*{message}"):
            hsinb.load_model(path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("number", [1, 2])
def test_a_file_of_each_format_still_loads(fields, number):
    """Each file holds PerPixel(StandardScaler, SpectralAngleClassifier) fitted on `fields`. Never write one again."""
    model, (scene, labels) = hsinb.load_model(Path(__file__).with_name(f"format_{number}.hsinb")), fields
    classes = model.predict(scene)
    assert np.array_equal(classes, labels) and classes.names == labels.names
    assert np.array_equal(model.wavelengths_, scene.wavelengths)


def test_a_saved_model_on_second_scenes(tmp_path, placed):
    scene, labels = placed
    nm, cube = scene.wavelengths, scene.cube
    train = hsinb.random_split(labels, per_class=8, random_state=0).train
    model = reloaded(hsinb.FPCRC().fit(scene, train), tmp_path)

    def predict(cube, nm):
        path = hsinb.write_scene(tmp_path / "other.hdr", hsinb.Scene(cube, nm))
        with pytest.warns(SceneWarning) as caught:
            classes = model.predict(hsinb.read_scene(path))
        return (classes == labels[::-1]).mean(), " ".join(str(warning.message) for warning in caught)

    with warnings.catch_warnings():
        warnings.simplefilter("error", SceneWarning)
        own = model.predict(hsinb.read_scene(hsinb.write_scene(tmp_path / "own.tif", scene)))
    assert np.array_equal(own, model.predict(scene))
    right, said = predict(cube[::-1, :, ::-1], nm[::-1])
    assert right > 0.95 and "24 were matched" in said and "position term is off" in said and "Drift" not in said
    finer = np.linspace(390, 2410, 60)
    right, said = predict(np.apply_along_axis(lambda y: np.interp(finer, nm, y), 2, cube[::-1]), finer)
    assert right > 0.95 and "24 resampled" in said
    assert "Recalibrated" in predict(cube[::-1] + 0.3, nm)[1]
    for other, message in [
        ((cube[..., :12], nm[:12]), "no band at"),
        ((cube * 10000, nm), "units"),
        ((cube[..., 1:],), "need wavelengths"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.predict(hsinb.Scene(*other))
