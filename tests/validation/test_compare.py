import os
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import hsinb
from hsinb.basics.baselines import CONTROL, score_table
from hsinb.basics.runs import fresh_copy
from hsinb.core.checksums import model_checksum
from hsinb.perception.components import Components
from hsinb.validation.comparison import class_table, summarise
from hsinb.validation.protocols import PROTOCOLS, PUBLISHED_MASKS, draw_splits
from hsinb.validation.runs import run_models
from hsinb.validation.transfer import Transfer
from hsinb.validation.windowed import Windowed

TIMES = ["seconds", "cpu_seconds"]


def reader_model(body="pass", answer="self.first", **scope):
    """A model as a reader types it in a notebook: a plain class in `__main__`."""
    scope |= {"__name__": "__main__", "np": np, "os": os}
    exec(
        f"class Mine:\n  def fit(self, scene, train):\n    self.first = train.classes[0]; {body}\n"
        f"  def predict(self, scene):\n    return np.full(scene.shape[:2], {answer})",
        scope,
    )
    return scope["Mine"]()


def test_the_table_equals_a_plain_loop(fields):
    scene, labels = fields
    scene = hsinb.Scene(scene.cube + np.random.default_rng(1).normal(0, 0.4, scene.shape))
    table = hsinb.compare({"Trees": ExtraTreesClassifier(3)}, scene, labels, "per_class_5", 3).set_index("method")
    plain = []
    for seed in range(3):
        train, test = hsinb.random_split(labels, per_class=5, random_state=seed)
        models = hsinb.PerPixel(ExtraTreesClassifier(3, random_state=seed)), hsinb.NearestLabel()
        plain.append([100 * hsinb.evaluate(model.fit(scene, train).predict(scene), test).oa for model in models])
    assert table.index.tolist() == ["Trees", CONTROL]
    assert np.allclose(table.oa, np.mean(plain, axis=0)) and np.allclose(table.oa_sd, np.std(plain, axis=0, ddof=1))
    trees = table.loc["Trees"]
    assert np.isclose(trees.lead, trees.oa - table.oa[CONTROL]) and trees.oa_low < trees.oa < trees.oa_high
    assert trees.lead_low < trees.lead < trees.lead_high < 0 and trees.p < 0.05 and trees.seconds > 0


def test_a_model_is_not_significantly_better_than_itself(fields):
    table = hsinb.compare({"a": hsinb.CRC(), "b": hsinb.CRC()}, *fields, "blocks", 2, versus="a").set_index("method")
    assert table.lead["b"] == 0 and table.p["b"] == 1


def test_no_test_label_reaches_a_model(fields):
    seen = []

    class Spy:
        def fit(self, scene, train):
            seen.append(train)

        def predict(self, scene, where):
            seen.append(where)
            return np.ones(scene.shape[:2], int)

    split = hsinb.random_split(fields[1], random_state=0)
    run_models(Spy(), *fields, split, 1, cache=False)
    assert (seen[0] == split.train).all() and seen[1].dtype == bool


def test_runs_are_reused_only_while_data_settings_and_code_are_the_same(fields, tmp_path):
    scene, labels = fields

    def reused(model, scene=scene, labels=labels, splits="per_class_5", seeds=1):
        return run_models({"m": model}, scene, labels, splits, seeds, cache=tmp_path)[0].reused

    assert [reused(hsinb.CRC()), reused(hsinb.CRC()), reused(hsinb.CRC(lam=1))] == [False, True, False]
    cube, relabelled = scene.cube.copy(), np.where(labels == 2, 3, labels)
    cube[3, 4, 5] += 1e-4
    assert not reused(hsinb.CRC(), hsinb.Scene(cube, scene.wavelengths))
    assert not reused(hsinb.CRC(), hsinb.Scene(scene.cube, scene.wavelengths + 1))
    assert not reused(hsinb.CRC(), hsinb.Scene(scene.cube, scene.wavelengths, labels != 9))
    assert not reused(hsinb.CRC(), labels=relabelled) and not reused(hsinb.CRC(), seeds=[7])
    for path in tmp_path.rglob("*.pkl"):
        path.write_bytes(path.read_bytes()[:100])
    assert [reused(hsinb.CRC()), reused(hsinb.CRC())] == [False, True]


def test_a_class_edited_in_a_notebook_is_run_again(fields, tmp_path, monkeypatch):
    for answer in (2, 2, 5):
        model = reader_model(answer=answer)
        monkeypatch.setattr("__main__.Mine", type(model), raising=False)  # so that it pickles by its name
        mine, _ = run_models(model, *fields, "per_class_5", 1, cache=tmp_path)
        assert not mine.reused and set(mine.predicted) == {answer}


def brighten(spectra):
    return 2 * spectra


@cache
def remembered(spectra):
    return spectra


@pytest.mark.parametrize("func", [brighten, remembered, partial(brighten), lambda x: x, (i for i in "a")])
def test_a_library_model_that_holds_the_users_code_has_no_checksum(func):
    def holding(func):
        return hsinb.PerPixel(make_pipeline(FunctionTransformer(func), DummyClassifier()))

    assert model_checksum(holding(func)) is None
    assert None is not model_checksum(holding(np.log)) == model_checksum(holding(np.log))


def test_a_checksum_follows_the_source_of_hsinb_and_the_versions_of_libraries(tmp_path, monkeypatch):
    module, model, found = tmp_path / "module.py", DummyClassifier(), []
    monkeypatch.setattr(hsinb, "__file__", str(module))
    for source in ("a = 1", "a = 1", "a = 2"):
        module.write_text(source)
        monkeypatch.setattr(hsinb, "_IMPORTED_AT", module.stat().st_mtime + 1)
        found.append(model_checksum(model))
    monkeypatch.setattr("sklearn.__version__", "0.1")
    assert found[0] == found[1] and len({*found, model_checksum(model)} - {None}) == 3
    monkeypatch.setattr(hsinb, "_IMPORTED_AT", module.stat().st_mtime - 1)  # edited since, so the old code is running
    assert model_checksum(model) is None


@pytest.mark.parametrize(
    "steps, transductive, reach",
    [
        ([StandardScaler(), KNeighborsClassifier(1)], False, 0),
        ([Components(5), hsinb.KernelCRC()], True, 0),
        ([make_pipeline("passthrough", Components(5)), hsinb.JCR(window=5)], True, 2),
        ([FunctionTransformer(), hsinb.CRC()], False, 0),
        ([FunctionTransformer(), hsinb.ProbabilisticCRC()], True, None),
    ],
)
def test_a_scikit_learn_pipeline_is_described_by_its_steps(fields, steps, transductive, reach):
    run, _ = run_models(make_pipeline(*steps), *fields, "per_class_5", 1, cache=False)
    assert run.scores.oa > 0.9 and run.transductive == transductive and reach in (None, run.reach)


def test_every_table_scores_a_split_alike(fields):
    scene, labels = fields
    scene = hsinb.Scene(scene.cube + np.random.default_rng(1).normal(0, 0.4, scene.shape))
    train, test = hsinb.random_split(labels, per_class=5, random_state=0)
    plain = 100 * hsinb.evaluate(hsinb.CRC().fit(scene, train).predict(scene), test).oa
    renumbered = hsinb.LabelMap(np.where(test > 0, 50 - test, 0), {50 - i: name for i, name in test.names.items()})
    for pair in ((train, test), (np.array(train), np.array(test)), (train, renumbered)):
        assert score_table({"CRC": hsinb.CRC()}, scene, [pair]).iloc[0, 0] == round(plain, 1) < 90
    assert hsinb.compare(hsinb.CRC(), scene, labels, (train, test), 1).oa[0] == plain


def test_an_interrupted_grid_resumes(fields, tmp_path, monkeypatch):
    model = hsinb.CRC()
    fit, calls = hsinb.NearestLabel._fit, []

    def interrupted(*args):
        calls.append(1)
        if len(calls) == 2:
            raise KeyboardInterrupt
        fit(*args)

    monkeypatch.setattr(hsinb.NearestLabel, "_fit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_models(model, *fields, "per_class_5", 3, cache=tmp_path)
    runs = run_models(model, *fields, "per_class_5", 3, cache=tmp_path)
    assert [run.reused for run in runs] == [True] * 3 + [False] * 3


def test_a_failed_run_is_recorded_and_the_rest_are_kept(fields):
    with pytest.warns(RuntimeWarning, match="2 of 8 runs failed.*n_neighbors"):
        runs = run_models({"k": KNeighborsClassifier(30)}, *fields, ["per_class_5", "per_class_10"], 2)
    table = summarise(runs)
    assert table.failed.tolist() == [2, 0, 0, 0] and table.runs.tolist() == [0, 2, 2, 2]
    assert "n_neighbors" in table.error[0] and np.isnan(table.oa[0]) and table.oa[1:].notna().all()
    assert hsinb.paper_table(table).method[0] == "k (2 of 4 runs failed)"
    assert class_table(runs[:2])["k"].isna().all()


def test_processes_give_the_same_numbers_and_survive_a_dead_worker(fields):
    models = {"Guess": reader_model(answer="np.random.choice([2, 5], scene.shape[:2])"), "CRC": hsinb.CRC()}
    split = hsinb.random_split(fields[1], random_state=0)
    serial = hsinb.compare(models, *fields, split, 2, cache=False)
    assert serial.oa_sd[0] > 0  # each seed reaches the global generator
    pd.testing.assert_frame_equal(
        serial.drop(columns=TIMES), hsinb.compare(models, *fields, split, 2, cache=False, n_jobs=2).drop(columns=TIMES)
    )
    with pytest.warns(RuntimeWarning, match="process died"):
        table = hsinb.compare({"Exit": reader_model("os._exit(1)")}, *fields, split, 1, cache=False, n_jobs=2)
    assert table.failed.tolist() == [1, 0]


def test_slow_methods_can_have_fewer_draws(fields):
    runs = run_models({"fast": hsinb.CRC()}, *fields, "per_class_5", 3)
    runs += run_models({"slow": hsinb.KernelCRC()}, *fields, "per_class_5", 1)
    table = summarise(runs).set_index("method")
    assert table.runs.to_dict() == {"fast": 3, "slow": 1, CONTROL: 3}
    assert np.isclose(table.lead["slow"], 100 * (runs[-2].scores.oa - runs[-1].scores.oa))
    classes = class_table(runs).set_index("class")
    assert classes.index.tolist() == ["Wheat", "Maize", "Grass", "Water", "OA", "AA", "Kappa"]
    assert np.isclose(classes[CONTROL]["OA"], table.oa[CONTROL])


def test_named_protocols_are_repeatable_and_never_share_a_pixel(pines):
    names = [name for name in PROTOCOLS if name not in PUBLISHED_MASKS]
    draws, again = (draw_splits(pines[1], names, 1) for _ in range(2))
    assert len(draws) == len(names) + 4  # five folds
    for (*_, (train, test)), (*_, other) in zip(draws, again):
        tested = test[::-1, ::-1] if isinstance(other, Transfer) else test  # a simulated flight runs the other way
        assert not ((train > 0) & (tested > 0)).any() and (train == other.train).all()
    assert (draws[0][3].train > 0).sum() == 1027


@pytest.mark.parametrize(
    "change, message",
    [
        ({"splits": "tenpercent"}, "Choose from"),
        ({"splits": []}, "empty"),
        ({"splits": 0.1}, "pair"),
        ({"splits": (np.ones((28, 32), int),) * 2}, "in both"),
        ({"splits": "disjoint"}, "Indian Pines"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "seeds"),
        ({"seeds": 2.5}, "seeds"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"models": hsinb.CRC}, "fit"),
        ({"models": [hsinb.CRC(), hsinb.CRC()]}, "same name"),
        ({"versus": "SVM"}, "versus"),
        ({"labels": np.ones((3, 3), int)}, "shape"),
    ],
)
def test_bad_input_is_refused_before_any_run(fields, change, message):
    with pytest.raises(ValueError, match=message):
        hsinb.compare(**{"models": hsinb.CRC(), "scene": fields[0], "labels": fields[1]} | change)


def test_two_different_runs_under_one_name_are_refused(fields):
    first, second = (
        run_models({"mine": m}, *fields, "per_class_5", 1, cache=False) for m in (hsinb.CRC(), DummyClassifier())
    )
    assert len(summarise(first + first)) == 2
    with pytest.raises(ValueError, match="its own name"):
        summarise(first + second)


def rows_split(labels, train, test):
    row = np.indices(labels.shape)[0]
    return labels.only(np.isin(row, train), "rows"), labels.only(np.isin(row, test), "rows")


def test_compare_names_the_classes_that_were_not_tested(fields, capsys):
    labels = fields[1]
    top, bottom = (rows_split(labels, [0, 27], [row]) for row in (7, 20))
    splits = {"top": top, "folds": [top, bottom], "either": lambda _, random_state: (top, top, bottom)[random_state]}
    table = hsinb.compare({}, *fields, splits, 3)
    sometimes = "Wheat (1 of 3 draws); Maize (1 of 3 draws); Grass (2 of 3 draws); Water (2 of 3 draws)"
    assert table.untested.tolist() == ["Grass; Water", "", sometimes]
    assert capsys.readouterr().out == f"top: no test pixels of Grass; Water.\neither: no test pixels of {sometimes}.\n"


def test_compare_names_the_models_that_look_across_the_buffer(fields, capsys):
    models = {f"w{window}": Windowed(KNeighborsClassifier(1), window) for window in (1, 7, 9)}
    split = rows_split(fields[1], [0, 27], [4, 20])
    table = hsinb.compare(models | {"mine": reader_model()}, *fields, split, 1)
    assert table.reach.fillna(-1).tolist() == [0, 3, 4, -1, 0] and set(table.buffer) == {3}
    (line,) = capsys.readouterr().out.splitlines()
    assert line.startswith("rows: the buffer is 3 pixels") and line.endswith("training pixels: w9 (4).")


def test_on_one_split_each_seed_and_each_test_map_is_a_run_of_its_own(fields, tmp_path):
    train, test = hsinb.random_split(fields[1], per_class=5, random_state=0)
    fewer = test.only(np.indices(test.shape)[0] > 3)
    guesses = [
        run_models(DummyClassifier(strategy="uniform"), *fields, split, [seed], cache=tmp_path)[0]
        for split, seed in (((train, test), 0), ((train, test), 1), ((train, fewer), 0))
    ]
    assert not any(run.reused for run in guesses) and (guesses[0].predicted != guesses[1].predicted).any()


def test_the_seed_replaces_a_models_own():
    assert fresh_copy(hsinb.PerPixel(ExtraTreesClassifier(random_state=0)), 7).classifier.random_state == 7
