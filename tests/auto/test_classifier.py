"""AutoClassifier as a user meets it."""

import tracemalloc

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import FunctionTransformer

import hsinb
from hsinb import AutoClassifier
from hsinb.auto import classifier as default
from hsinb.auto.members import MEMBERS
from hsinb.basics.baselines import SpectralAngleClassifier
from hsinb.basics.splits import field_ids
from hsinb.core.cubes import LazyCube
from hsinb.core.estimator import SceneWarning


def accuracy(model, scene, split):
    return 100 * hsinb.evaluate(model.fit(scene, split.train).predict(scene, where=split.test), split.test).oa


def mixtures(side, n_bands=30, seed=0):
    """Pixels that mix four materials, in patches a few pixels wide, labelled by the commonest."""
    rng = np.random.default_rng(seed)
    parts = np.exp(8 * gaussian_filter(rng.normal(size=(side, side, 4)), (1, 1, 0)))
    cube = parts / parts.sum(axis=2, keepdims=True) @ rng.random((4, n_bands))
    return hsinb.Scene(cube + rng.normal(0, 0.02, cube.shape)), hsinb.LabelMap(parts.argmax(axis=2) + 1)


@pytest.fixture(scope="module")
def fitted(pines):
    scene, labels = pines
    split = hsinb.random_split(labels, per_class=10, random_state=1)
    model = AutoClassifier().fit(scene, split.train)
    return model, split, model.predict_proba(scene)


def test_few_labels_on_fields(fitted):
    model, (_, test), p = fitted
    right = (model.classes_[p.argmax(axis=2)] == test)[test > 0]
    assert right.mean() > 0.88 and abs(p.max(axis=2)[test > 0].mean() - right.mean()) < 0.06
    assert all(MEMBERS[name].features.sigma for name in model.near_.weights)


def test_probabilities_map_and_confidence_agree(pines, fitted):
    model, _, p = fitted
    assert p.min() >= 0 and np.allclose(p.sum(axis=2), 1, atol=1e-5)
    assert np.array_equal(model.predict(pines[0]), model.classes_[p.argmax(axis=2)])
    assert np.array_equal(model.confidence(pines[0]), p.max(axis=2))


def test_the_explanation_names_the_choice(fitted):
    model = fitted[0]
    name, weight = max(model.near_.weights.items(), key=lambda item: item[1])
    text = " ".join(model.explain().split())
    assert f"relies most on {MEMBERS[name].description}" in text
    assert f"{weight:.0%} {model.near_.accuracy[name]:.1%}" in text
    with pytest.raises(NotFittedError):
        AutoClassifier().explain()


def test_a_saved_model_is_the_same(pines, fitted, tmp_path):
    model, _, p = fitted
    again = hsinb.load_model(hsinb.save_model(model, tmp_path / "model.hsinb"))
    assert np.array_equal(again.predict_proba(pines[0]), p) and again.explain() == model.explain()


def test_position_is_off_on_another_scene(pines, fitted):
    model, _, _ = fitted
    assert model.uses_position and model.transductive
    assert not any(MEMBERS[name].features.position for name in model.far_.weights | model.alike_.weights)
    with pytest.warns(SceneWarning, match="position"):
        flipped = model.predict(pines[0].cube[::-1], recalibrate=False)
    assert (flipped[::-1] == model.predict(pines[0], same_site=False)).mean() > 0.99


def test_clumped_labels_are_validated_spatially(pines):
    model = AutoClassifier(max_atoms=500)
    assert accuracy(model, pines[0], hsinb.separated_split(pines[1], random_state=1)) > 65
    assert model.near_radius_ == 2 and model.far_.weights["field vote"] > 0.3 and "new field" in model.explain()


@pytest.mark.parametrize("cover", ["shuffled", "mixed"])
@pytest.mark.parametrize("labelled", ["points", "blocks"])
def test_fine_cover_is_not_smoothed_away(pines, cover, labelled):
    order = np.random.default_rng(0).permutation(np.flatnonzero(pines[1]))[:3600].reshape(60, 60)
    shuffled = hsinb.Scene(pines[0].cube.reshape(-1, 200)[order]), hsinb.LabelMap(np.ravel(pines[1])[order])
    scene, labels = shuffled if cover == "shuffled" else mixtures(60)
    points, blocks = hsinb.random_split(labels, 0.05, random_state=0), hsinb.block_split(labels, 0.1, 0, 10, 0)
    split = points if labelled == "points" else blocks
    assert accuracy(AutoClassifier(), scene, split) > accuracy(hsinb.svm_baseline(), scene, split) - 1


@pytest.mark.parametrize("experts", [None, ["field vote"], ["linear vote"], ["spectrum", "field + place"]])
def test_tiles_of_a_lazy_scene_leave_no_seams(experts):
    rng = np.random.default_rng(0)
    index = np.kron(rng.integers(0, 3, (2, 24)), np.ones((10, 20), int))
    cube = (rng.random((3, 8))[index] + rng.normal(0, 0.3, (20, 480, 8))).astype(np.float32)
    train = (index + 1) * (rng.random(index.shape) < 0.02)
    lazy = hsinb.Scene(LazyCube(cube.shape, lambda rows, cols: cube[rows, cols]))
    whole = AutoClassifier(experts).fit(cube, train).predict(cube)
    assert (AutoClassifier(experts).fit(lazy, train).predict(lazy, tile_size=60) == whole).mean() > 0.9995
    assert (whole == index + 1).mean() > 0.9


def test_units_ids_and_no_data_do_not_matter(fields):
    scene, labels = fields
    train, valid = hsinb.random_split(labels, per_class=4, random_state=0).train, np.ones(labels.shape, bool)
    valid[10:13], valid[11, 5] = False, True
    holes = np.where(valid[..., None], scene.cube, np.nan)
    other = hsinb.Scene(np.where(valid[..., None], scene.cube * 10_000 + 500, -3e38), valid=valid)
    p, q = (AutoClassifier().fit(s, t).predict_proba(s) for s, t in [(holes, train), (other, train * 7)])
    assert np.array_equal(np.isnan(p[..., 0]), ~valid) and np.allclose(p[valid], q[valid], atol=0.01)


@pytest.mark.parametrize(
    "change",
    [
        lambda cube, labels: (cube[..., 3:4] + labels[..., None], labels),
        lambda cube, labels: (cube[..., ::8], labels),
        lambda cube, labels: (cube[:1], labels[:1]),
        lambda cube, labels: (cube[:, 3:4], labels[:, 3:4]),
        lambda cube, labels: (np.dstack([cube, cube, cube[..., :1] * 0]), labels),
        lambda cube, labels: (np.dstack([labels, labels**2, labels % 3]), labels),
    ],
    ids=["one band", "three bands", "one row", "one column", "repeated and dead bands", "no noise"],
)
def test_odd_scenes(fields, change):
    cube, labels = change(fields[0].cube, np.asarray(fields[1]))
    assert accuracy(AutoClassifier(), cube, hsinb.random_split(labels, per_class=5, random_state=0)) > 97


@pytest.mark.parametrize("counts", [(1, 1, 1, 1), (1, 8, 8, 8), (2, 2, 2, 200), (1, 1, 1, 30)])
def test_tiny_and_unbalanced_classes(fields, counts):
    scene, labels = fields
    train, rng = np.zeros(labels.shape, int), np.random.default_rng(0)
    for i, count in zip(labels.classes, counts):
        train.flat[rng.choice(np.flatnonzero(labels == i), count, replace=False)] = i
    model = AutoClassifier().fit(scene, train)
    assert (model.predict(scene) == labels).mean() > 0.95 and ("a guess" in model.explain()) == (max(counts) == 1)


def test_a_blank_scene_gives_even_odds():
    cube, train = np.ones((8, 8, 5)), np.zeros((8, 8), int)
    train[1, 1:5], train[6, 1:5] = 1, 2
    assert np.allclose(AutoClassifier().fit(cube, train).predict_proba(cube, same_site=False), 0.5, atol=0.05)


def test_many_training_pixels_need_no_square_matrix(monkeypatch):
    monkeypatch.setattr(default, "MAX_PIXELS", 12_000)
    scene, labels = mixtures(130, n_bands=12)
    split, model = hsinb.random_split(labels, 0.9, random_state=0), AutoClassifier(max_atoms=150)
    tracemalloc.start()
    found = accuracy(model, scene, split)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found > 95 and peak < 12_000**2 * 4 / 5 and len(model.positions_) <= 12_000


def test_a_seed_repeats_and_refitting_forgets(fields):
    scene, labels = fields
    model = AutoClassifier(max_atoms=40, random_state=3)
    first = clone(model).fit(scene, labels).predict_proba(scene)
    assert np.array_equal(model.fit(scene, labels.only(labels > 2)).fit(scene, labels).predict_proba(scene), first)


@pytest.mark.parametrize(
    "settings",
    [{"experts": ["svm"]}, {"experts": []}, {"experts": 3}, {"experts": ["field + place"]}, {"max_atoms": 10**5}],
)
def test_bad_settings(fields, settings):
    with pytest.raises(ValueError, match="experts|atoms"):
        AutoClassifier(**settings).fit(*fields)


@pytest.mark.parametrize("experts", [["object vote", "field vote"], ["spectrum", "patch", "object vote"]])
def test_tiles_within_tiles_leave_no_seams(experts, monkeypatch):
    rng = np.random.default_rng(1)
    index = np.kron(rng.integers(0, 3, (3, 30)), np.ones((10, 20), int))
    cube = (rng.random((3, 8))[index] + rng.normal(0, 0.3, (30, 600, 8))).astype(np.float32)
    train = (index + 1) * (rng.random(index.shape) < 0.03) * (np.arange(600) < 200)
    model = AutoClassifier(experts).fit(cube, train)
    whole = model.predict_proba(cube)
    monkeypatch.setattr("hsinb.core.tiles.TILE_VALUES", 2**16)
    tiled = model.predict_proba(hsinb.Scene(LazyCube(cube.shape, lambda rows, cols: cube[rows, cols])))
    assert np.abs(tiled - whole).max() < 0.01 and np.allclose(tiled.sum(axis=2), 1, atol=1e-5)


def test_votes_alone_do_not_claim_to_leave_out_single_pixels(fields):
    train = hsinb.random_split(fields[1], per_class=12, random_state=0).train
    said = [" ".join(AutoClassifier(name).fit(fields[0], train).explain().split()) for name in ("field vote", "patch")]
    assert ["leaving out one at a time" in text for text in said] == [False, True]


def test_unvisited_fields_do_not_copy_the_field_next_door(pines):
    scene, labels = pines
    fields = field_ids(labels)
    train = hsinb.random_split(labels.only(fields % 2 == 0), per_class=40, random_state=0).train
    test = labels.only((fields % 2 == 1) & np.isin(labels, train))
    model, copying = (AutoClassifier(experts).fit(scene, train) for experts in (None, ["field", "field + place"]))
    assert model.score(scene, test) > copying.score(scene, test) + 0.05


@pytest.mark.filterwarnings("ignore::hsinb.core.estimator.SceneWarning")
@pytest.mark.parametrize("piped", [False, True])
def test_a_shift_between_scenes_is_ignored_and_the_model_is_left_as_it_was(piped, monkeypatch):
    monkeypatch.setattr("hsinb.core.estimator.find_correction", lambda known, spectra: (None, ""))
    rng, index = np.random.default_rng(0), np.indices((30, 30))[1] // 15
    crops = 1 + 0.03 * rng.normal(size=(2, 20))
    first, second = crops[index] + rng.normal(0, 0.01, (2, 30, 30, 20))
    second += crops[1] - crops[0] + 0.06 * rng.normal(size=20)
    model = hsinb.make_pipeline(FunctionTransformer(), AutoClassifier()) if piped else AutoClassifier()
    before = model.fit(first, (index + 1) * (rng.random(index.shape) < 0.1)).predict(second, recalibrate=False)
    assert (before == index + 1).mean() < 0.7 and model.score(second, index + 1) > 0.95
    assert np.array_equal(model.predict(second, recalibrate=False), before)
    assert (model.predict(first[::-1, :15]) == 1).all()  # a scene of one class has another mean too


def test_wild_training_pixels_do_no_harm(pines):
    scene, labels = hsinb.Scene(pines[0].cube[:80, :80, ::4]), pines[1][:80, :80]
    split = hsinb.random_split(labels, per_class=15, random_state=0)
    cube, (rows, cols) = scene.cube.copy(), np.argwhere(split.train)[[5, 60]].T
    cube[rows[0], cols[0]], cube[rows[1], cols[1], 7] = 65535, 1e6
    for experts in None, ["spectrum", "denoised", "linear vote"]:
        assert accuracy(AutoClassifier(experts), cube, split) > accuracy(AutoClassifier(experts), scene, split) - 2


@pytest.mark.filterwarnings("ignore::hsinb.core.estimator.SceneWarning")
@pytest.mark.parametrize("per_class", [1, 3])
def test_a_small_library_does_as_well_as_the_spectral_angle(per_class):
    rng, y = np.random.default_rng(0), np.arange(300) % 6
    materials = 1 + 0.3 * gaussian_filter(rng.normal(size=(6, 50)), (0, 2))
    spectra = (materials[y] * rng.uniform(0.5, 1.5, (300, 1)) + rng.normal(0, 0.05, (300, 50)))[:, None]
    library, ids = spectra[: 6 * per_class], 1 + y[:, None]
    ours, angle = (
        model.fit(library, ids[: len(library)]).score(spectra, ids)
        for model in (AutoClassifier(), hsinb.PerPixel(SpectralAngleClassifier()))
    )
    assert ours > angle - 0.02 > 0.8


@pytest.mark.parametrize("per_class", [2, 15])
def test_a_library_from_another_instrument_gets_the_spectral_angle_and_the_scenes_own_does_not(per_class):
    rng, index = np.random.default_rng(0), np.indices((30, 30))[1] // 10
    materials, tilt = 1 + 0.05 * rng.normal(size=(3, 30)), np.linspace(-0.2, 0.2, 30)
    cube = materials[index] * (1 + tilt * rng.normal(size=(30, 30, 1))) + rng.normal(0, 0.005, (30, 30, 30))
    own, ids = cube[:per_class, ::10].reshape(-1, 1, 30), 1 + index[:per_class, ::10].reshape(-1, 1)
    angle, foreign = hsinb.PerPixel(SpectralAngleClassifier()), own * (1 + 0.03 * rng.normal(size=30))
    assert AutoClassifier().fit(own, ids).score(cube, index + 1) > angle.fit(own, ids).score(cube, index + 1) + 0.05
    with pytest.warns(SceneWarning, match="angle gets 100%"):
        assert np.array_equal(AutoClassifier().fit(foreign, ids).predict(cube), angle.fit(foreign, ids).predict(cube))


def test_a_label_across_the_border_gives_the_near_ensemble_a_third_of_an_unlike_field():
    rng, index = np.random.default_rng(0), np.indices((20, 30))[1] // 10
    corn, soybean = 1 + rng.random((2, 10))
    cube = np.array([corn, soybean, (corn + soybean) / 2])[index] + rng.normal(0, 0.01, (20, 30, 10))
    model = AutoClassifier(["object", "object + place", "linear vote"]).fit(cube, np.where(index < 2, index + 1, 0))
    found = []
    for trust in model.beside_trust_, 0, 1:
        model.beside_trust_ = trust
        found.append(model.predict_proba(cube)[:, 21])
    default, far, near = found
    assert np.allclose(default, (near + 2 * far) / 3, atol=1e-4) and np.abs(near - far).min() > 0.02
