"""Model files that earlier releases wrote must load, and give the maps that they gave then.

If one of these fails after you add or rename a setting, add a line to `nbs/library/io/migrations.ipynb`.
"""

import dataclasses
import inspect
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import hsinb
from hsinb.auto.features import GUIDES
from hsinb.auto.members import MEMBERS
from hsinb.io import migrations
from hsinb.io.model_files import FORMAT
from hsinb.io.model_state import Decoder, Encoder, find_class
from hsinb.perception.bands import KEY_BANDS

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
SAVED = Path(__file__).with_name("saved")
FREEZE = runpy.run_path(str(SAVED / "freeze.py"))
SETTINGS = json.loads((SAVED / "settings_of_format_2.json").read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def strip():
    return FREEZE["strip"]()[0]


def changed_pixels(folder, scene):
    """For each model in a folder, how many pixels of its map differ from the one in `maps.npz`."""
    maps = np.load(folder / "maps.npz")
    assert sorted(maps) == sorted(path.stem for path in folder.glob("*.hsinb")) != []
    models = {name: hsinb.load_model(folder / f"{name}.hsinb") for name in maps}
    return {name: np.count_nonzero(FREEZE["map_of"](model, scene) != maps[name]) for name, model in models.items()}


@pytest.mark.parametrize("number", [1, 2])
def test_released_files_give_their_maps(shared, pines, number):
    scene = hsinb.Scene(pines[0].cube[20:68, 20:68, ::5], pines[0].wavelengths[::5])
    changed = changed_pixels(shared / "saved" / f"format_{number}", scene)
    assert not any(changed.values()), changed


@pytest.mark.parametrize("name", ["CRC", "SVM", "FPCRC"])
def test_an_old_file_gives_probabilities(strip, name):
    model = hsinb.load_model(SAVED / "format_2" / f"{name}.hsinb")
    p = model.predict_proba(strip)
    assert (
        np.array_equal(model.classes_[p.argmax(axis=2)], model.predict(strip)) and 0.25 < np.median(p.max(axis=2)) < 1
    )


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_frozen_files_give_their_maps(strip, number):
    changed = changed_pixels(SAVED / f"format_{number}", strip)
    assert max(changed.values()) <= 2, changed  # another processor may round a tie the other way


def test_every_setting_added_since_format_2_has_a_migration(monkeypatch):
    monkeypatch.setattr(migrations, "ADDED", {owner: dict.fromkeys(added) for owner, added in migrations.ADDED.items()})
    for name, settings in SETTINGS.items():
        cls = find_class(migrations.RENAMED_CLASSES.get(name, name), "")
        state = migrations.migrate(cls, dict.fromkeys(settings.split()), None)
        assert set(state) == set(inspect.signature(cls).parameters), name


def test_an_unfitted_estimator_gains_no_learnt_state():
    assert vars(Decoder({})(Encoder()(hsinb.AutoClassifier()))) == vars(hsinb.AutoClassifier())


def retuned(value):
    """Another number of the same kind. 0 and 1 mostly mean "off" or "as it is", and stay."""
    if type(value) not in (int, float) or value in (0, 1):
        return value
    return 3 * value if isinstance(value, int) else 0.6 * value


def retune_everything(monkeypatch):
    """Empty the tables of presets, and change each numeric default of the functions and classes that models use."""
    from hsinb.networks.spectral_vit import PRESETS

    for table in MEMBERS, GUIDES, KEY_BANDS, PRESETS:
        for key in list(table):
            monkeypatch.delitem(table, key)
    packages = tuple(f"hsinb.{name}." for name in ("basics", "perception", "crc", "fpcrc", "networks", "auto"))
    modules = [module for name, module in sys.modules.items() if name.startswith(packages)]
    items = [item for m in modules for item in vars(m).values() if getattr(item, "__module__", None) == m.__name__]
    classes = list(filter(inspect.isclass, items))
    for function in filter(inspect.isfunction, items + [item for cls in classes for item in vars(cls).values()]):
        monkeypatch.setattr(function, "__defaults__", tuple(map(retuned, function.__defaults__ or ())))
        monkeypatch.setattr(
            function, "__kwdefaults__", {k: retuned(v) for k, v in (function.__kwdefaults__ or {}).items()}
        )
    for cls in filter(dataclasses.is_dataclass, classes):
        for name in {field.name for field in dataclasses.fields(cls)} & set(vars(cls)):
            monkeypatch.setattr(cls, name, retuned(vars(cls)[name]))


@pytest.mark.parametrize("number", range(2, FORMAT + 1))
def test_retuning_todays_tables_and_defaults_changes_no_loaded_model(strip, number, monkeypatch):
    def scores():
        models = {path.stem: hsinb.load_model(path) for path in (SAVED / f"format_{number}").glob("*.hsinb")}
        return {name: model.decision_function(strip) for name, model in models.items() if name != "S2ESCC"}

    before, window = scores(), hsinb.FPCRC().window
    retune_everything(monkeypatch)
    assert hsinb.FPCRC().window != window
    moved = {name: np.abs(found - before[name]).max() for name, found in scores().items()}
    assert max(moved.values()) < 1e-3, moved  # an iterative solver's tolerance is retuned too
