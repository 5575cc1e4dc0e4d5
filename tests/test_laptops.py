"""Conditions of other people's machines, each simulated."""

import os
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from threading import Barrier
from types import SimpleNamespace
from unittest.mock import Mock

import ipywidgets
import numpy as np
import pytest
from IPython.core.formatters import DisplayFormatter
from threadpoolctl import ThreadpoolController

import hsinb
import run
from hsinb.cli.main import main
from hsinb.core import threads


def test_loops_compile_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even root
    loops = "".join(f"@compiled()\ndef {name}(x):\n    return x + 1\n" for name in "fg")
    (tmp_path / "loops.py").write_text(f"from hsinb.core.compiled import compiled\n{loops}print(f(1), g(2))")
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__"))
    done = subprocess.run([sys.executable, tmp_path / "loops.py"], env=env, capture_output=True, text=True)
    assert done.stdout == "2 3\n"
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == 1 or os.name == "nt"  # there the user's folder cannot be hidden


@pytest.fixture
def job(tmp_path, monkeypatch, fields):
    """The arguments of a command that classifies a small scene, one of whose names is in no Western code page."""
    monkeypatch.chdir(tmp_path)
    scene, labels = fields
    hsinb.write_scene("c.hdr", scene)
    train, _ = hsinb.random_split(hsinb.LabelMap(labels, labels.names | {2: "小麦"}), per_class=20, random_state=0)
    hsinb.write_map("l.tif", train)
    return ["classify", "c.hdr", "-l", "l.tif", "-m", "crc", "-o"]


@pytest.mark.parametrize(("chosen", "name"), [({}, "小麦".encode()), ({"PYTHONIOENCODING": "cp1252"}, rb"\u5c0f")])
def test_output_that_windows_redirects_keeps_the_score(job, monkeypatch, chosen, name):
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != "PYTHONIOENCODING"} | chosen)
    monkeypatch.setattr("gc.set_threshold", lambda n: None)
    monkeypatch.setattr(sys, "argv", ["hsinb", *job, "m.tif"])
    with open("out.txt", "w", encoding="cp1252") as file, redirect_stdout(file):
        assert main() == 0
    written = Path("out.txt").read_bytes()
    assert b"Nearest label" in written and name in written and b"no score" not in written


@pytest.mark.parametrize(("name", "held"), [("m.tif", "m.tif"), ("m.hdr", "m.img"), ("m.hdr", "m.hdr")])
def test_a_map_that_is_open_in_a_gis_is_kept_elsewhere_and_the_rest_is_done(job, monkeypatch, capsys, name, held):
    hsinb.write_map(name, [[1, 2]])
    replace = os.replace

    def as_on_windows(source, target):
        if held in (Path(source).name, Path(target).name):
            raise PermissionError(13, "The process cannot access the file")
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    assert main([*job, name, "--save-model", "m.hsinb", "--confidence", "sure.tif"]) == 1
    out, err = capsys.readouterr()
    assert "Nearest label" in out and f"Wrote {name}" not in out and "Wrote sure.tif" in out
    kept = Path(err.splitlines()[-1].partition("The new one is ")[2])
    assert kept.parent.name == "m-new" and hsinb.read_labels(name).tolist() == [[1, 2]]
    assert np.array_equal(hsinb.read_labels(kept), hsinb.load_model("m.hsinb").predict(hsinb.read_scene("c.hdr")))
    with pytest.raises(PermissionError, match="m-new-2"):
        hsinb.write_map(name, [[3]])
    assert not list(Path().glob(".m.*"))


def test_batches_share_the_cores_where_blas_cannot_be_asked_as_on_apple_silicon(monkeypatch):
    monkeypatch.setattr(threads, "_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    all_at_once = Barrier(4, timeout=10)
    assert sorted(threads.on_cores(lambda _: all_at_once.wait(), range(4))) == [0, 1, 2, 3]


def test_a_widget_shows_itself_and_its_still_with_the_methods_of_ipywidgets_7(monkeypatch, fields):
    monkeypatch.delattr(ipywidgets.Widget, "_repr_mimebundle_", raising=False)
    monkeypatch.setattr(ipywidgets.Widget, "_ipython_display_", lambda self: None, raising=False)
    widget = hsinb.CubeExplorer(*fields)
    shown, _ = DisplayFormatter().format(widget)
    assert shown["application/vnd.jupyter.widget-view+json"]["model_id"] == widget.model_id and shown["image/png"]


def test_all_but_the_networks_works_without_torch_as_on_an_intel_mac(job):
    code = f"""import sys
class Absent:
    def find_spec(name, *_):
        if name == "torch":
            raise ModuleNotFoundError(name=name)
sys.meta_path.insert(0, Absent)
from hsinb.cli.main import main
print(main({[*job[:4], "-o", "m.tif", "--no-score"]}), main(["cluster", "c.hdr", "-k", "4", "-o", "k.tif"]))"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", errors="replace")
    assert done.stdout.endswith("0 1\n") and "error: This needs PyTorch" in done.stderr


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Runs `run.py`'s install on a made-up machine, and gives the arguments of each call of pip."""
    monkeypatch.setattr(run, "VENV", tmp_path)
    monkeypatch.setattr(run.venv, "create", lambda *_, **__: None)

    def on(system, machine, gpu=False, settings="", failing=None):
        calls = []
        with monkeypatch.context() as patch:
            patch.setattr(run, "sys", SimpleNamespace(platform=system, maxsize=2**63 - 1, exit=sys.exit))
            patch.setattr(run, "platform", Mock(machine=lambda: machine))
            patch.setattr(run, "sysconfig", Mock(get_platform=lambda: f"{system[:3]}-{machine}"))
            patch.setattr(run, "shutil", Mock(which=lambda _: gpu))
            pip = Mock(run=lambda *_, **__: Mock(stdout=settings), call=lambda a, **_: calls.append(a) or failing in a)
            patch.setattr(run, "subprocess", pip)
            run.install(dev=False)
        return calls

    return on


@pytest.mark.parametrize(
    ("system", "how", "cpu_build"),
    [
        ("linux", {}, True),
        ("linux", {"settings": "global.timeout='60'"}, True),
        ("linux", {"failing": run.CPU_TORCH}, True),
        ("linux", {"gpu": True}, False),
        ("linux", {"settings": ":env:.find-links='wheels'"}, False),
        ("linux", {"settings": "global.timeout='60'\nglobal.index-url='https://mirror.example'"}, False),
        ("win32", {}, False),
    ],
)
def test_linux_with_no_gpu_asks_for_torch_without_cuda(install, system, how, cpu_build):
    *first, last = install(system, "x86_64", **how)
    assert [run.CPU_TORCH in call for call in first] == ([True] if cpu_build else []) and last[-2:] == ["-e", "."]


def test_the_lock_gives_way_where_it_has_no_wheel(install):
    (call,) = install("darwin", "arm64")
    ceilings = Path(call[call.index("-c") + 1]).read_text()
    assert "--only-binary=:all:" in call and "\ntorch<=" in ceilings and "==" not in ceilings


def test_a_machine_that_cannot_have_everything_is_told(install, capsys):
    with pytest.raises(SystemExit, match="x64 build"):
        install("win32", "arm64")
    assert not capsys.readouterr().out
    with pytest.raises(SystemExit, match="no wheel for Python"):
        install("darwin", "x86_64", failing="-e")
    assert capsys.readouterr().out.startswith("PyTorch no longer builds for Intel Macs")
