"""Model files that earlier releases wrote must load, and give the maps that they gave then."""

import numpy as np
import pytest

import hsinb

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


def map_of(path, scene):
    model = hsinb.load_model(path)
    return model.predict(scene) if hasattr(model, "predict") else model.labels_


def changed_maps(folder, scene):
    """The models in a folder whose maps are not those in its `maps.npz`."""
    maps = np.load(folder / "maps.npz")
    assert sorted(maps) == sorted(path.stem for path in folder.glob("*.hsinb")) != []
    return [name for name in maps if not np.array_equal(map_of(folder / f"{name}.hsinb", scene), maps[name])]


@pytest.mark.parametrize("number", [1, 2])
def test_released_files_give_their_maps(shared, pines, number):
    scene = hsinb.Scene(pines[0].cube[20:68, 20:68, ::5], pines[0].wavelengths[::5])
    assert not changed_maps(shared / "saved" / f"format_{number}", scene)
