"""A real scheduler and worker processes on the loopback address."""

import os
import sys

import numpy as np
import pytest
from distributed import LocalCluster

import hsinb
from hsinb.cli.main import main
from hsinb.core.estimator import SceneWarning
from hsinb.core.tiles import over_tiles


@pytest.fixture(scope="module")
def address():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster:
        yield cluster.scheduler_address


def test_the_map_survives_a_worker_that_is_killed_mid_run(address, fields, tmp_path):
    class Mortal(hsinb.CRC):
        def _scores(self, tile, rows, cols, same_site):
            (tmp_path / f"{os.getpid()}.pid").touch()
            if tile.origin[0] > 10 and tile.origin[1] > 10 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), 9) if os.getpid() != parent else pytest.fail("the tile ran here")
            return super()._scores(tile, rows, cols, same_site)

    parent, (scene, labels) = os.getpid(), fields
    on_disk = hsinb.read_scene(hsinb.write_scene(tmp_path / "cube.hdr", scene))
    train = hsinb.random_split(labels, per_class=2, random_state=0).train
    with hsinb.dask_cluster(address):
        classes = Mortal().fit(on_disk, train).predict(on_disk, tile_size=8)
    assert (tmp_path / "killed").exists() and len(list(tmp_path.glob("*.pid"))) >= 2
    assert np.array_equal(classes, hsinb.CRC().fit(scene, train).predict(scene))


def test_a_pipeline_of_two_scenes_gives_the_same_map(address, fields):
    scene, labels = fields
    train = hsinb.random_split(labels, per_class=2, random_state=0).train
    model = hsinb.make_pipeline(hsinb.SNV(), hsinb.SaCR()).fit([scene.cube[::-1], scene], [train[::-1], train])
    with hsinb.dask_cluster(address):
        classes = model.predict(scene, tile_size=16)
    assert np.array_equal(classes, model.predict(scene))


def test_an_error_on_a_worker_comes_back(address, fields):
    def refuse(tile, rows, cols):
        raise ValueError(f"no, from {os.getpid()}")

    with hsinb.dask_cluster(address), pytest.raises(ValueError, match="no, from") as caught:
        list(over_tiles(refuse, fields[0], fields[0].valid, tile_size=16))
    assert str(caught.value) != f"no, from {os.getpid()}"


def test_compare_gives_the_same_table_and_keeps_its_runs_here(address, fields, tmp_path, monkeypatch):
    arguments = {"CRC": hsinb.CRC(), "broken": hsinb.CRC(lam=-1)}, *fields, "per_class_5", 3
    with pytest.warns(RuntimeWarning, match="3 of 9 runs failed"):
        here = hsinb.compare(*arguments, cache=False)
        monkeypatch.setattr("hsinb.core.workers.starmap", None)
        with hsinb.dask_cluster(address):
            there = hsinb.compare(*arguments, cache=tmp_path)
    assert here[["method", "oa", "failed"]].equals(there[["method", "oa", "failed"]])
    assert len(list(tmp_path.rglob("output.pkl"))) == 6


def test_the_command_line_uses_the_cluster(address, fields, tmp_path, monkeypatch):
    scene, labels = fields
    cube, model = hsinb.write_scene(tmp_path / "cube.hdr", scene), hsinb.CRC().fit(scene, labels)
    saved = hsinb.save_model(model, tmp_path / "m.hsinb")
    expected, used = model.predict(scene), []
    original = hsinb.core.tiles.on_workers
    monkeypatch.setattr("hsinb.core.tiles.TILE_VALUES", 128 * 16**2)
    monkeypatch.setattr("hsinb.core.tiles.on_workers", lambda *job: used.append(1) or original(*job))
    assert main(["predict", str(saved), str(cube), "-o", str(tmp_path / "map.tif"), "--dask", address]) == 0
    assert used and np.array_equal(hsinb.read_labels(tmp_path / "map.tif"), expected)


def test_without_dask_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ValueError, match="pip install"), hsinb.dask_cluster("tcp://127.0.0.1:1"):
        pass


@pytest.mark.parametrize("model", [hsinb.AutoClassifier(["patch", "object vote"]), hsinb.ProbabilisticCRC()], ids=str)
def test_models_that_tile_their_tiles_run_on_the_cluster(address, fields, tmp_path, monkeypatch, model):
    scene, labels = fields
    on_disk = hsinb.read_scene(hsinb.write_scene(tmp_path / "cube.hdr", scene))
    expected = model.fit(on_disk, hsinb.random_split(labels, per_class=12, random_state=0).train).predict(on_disk)
    with hsinb.dask_cluster(address):
        assert np.array_equal(model.predict(on_disk, tile_size=16), expected)
        monkeypatch.setattr("hsinb.core.tiles.TILE_VALUES", 128 * 16**2)  # one tile here, whose parts are sent out
        assert np.array_equal(model.predict(on_disk), expected)


def test_a_recalibrated_pipeline_survives_a_lost_worker(address, pines, tmp_path):
    class Mortal(hsinb.AutoClassifier):
        def _scores(self, tile, *args):
            if os.getpid() != parent and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), 9)
            return super()._scores(tile, *args)

    parent, cube, nm = os.getpid(), pines[0].cube[:70, :70, ::5], pines[0].wavelengths[::5]
    train = hsinb.random_split(np.asarray(pines[1])[:70, :70], per_class=10, random_state=0).train
    model = hsinb.make_pipeline(hsinb.SavitzkyGolay(5), Mortal()).fit(hsinb.Scene(cube, nm), train)
    darker = hsinb.read_scene(hsinb.write_scene(tmp_path / "darker.hdr", hsinb.Scene(0.7 * cube, nm)))
    with pytest.warns(SceneWarning) as caught:
        expected = model.predict(darker, tile_size=35)
        with hsinb.dask_cluster(address):
            classes = model.predict(darker, tile_size=35)
    assert any("Recalibrated" in str(warning.message) for warning in caught)
    assert (tmp_path / "killed").exists() and np.array_equal(classes, expected)
