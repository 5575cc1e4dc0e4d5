"""Open widgets in a real JupyterLab, on loopback, under headless Chromium. The widgets' tests use this too."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import Locator, Page, sync_playwright

from hsinb.tools.commands.lab import KEEP_STILLS

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
SERVER = [
    *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
    *("--LabApp.extension_manager=readonly", "--LabApp.news_url=None"),
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    KEEP_STILLS,
]
SETUP = """import json, pathlib, hsinb
scene, labels = hsinb.load_dataset("indian_pines")
train, test = hsinb.random_split(labels, 0.1, random_state=0)
def opened(name, widget):
    pathlib.Path(name + ".json").write_text(json.dumps(widget.maps[0].transData.get_matrix().tolist()))
    return widget"""
SLOW = """import time
from hsinb.core.threads import progress
for seconds in progress([2.1, 0.1], "Waiting"):
    time.sleep(seconds)"""
WIDGETS = {
    "cube": "hsinb.CubeExplorer(scene, labels)",
    "split": "hsinb.SplitExplorer(scene, labels)",
    "superpixels": "hsinb.SuperpixelExplorer(scene, labels)",
    "crc": "hsinb.CRCInspector(scene, train, labels=labels)",
    "fpcrc": "hsinb.CRCInspector(scene, train, hsinb.FPCRC(), labels)",
    "labeller": "hsinb.Labeller(scene, width=8.2)",
}


@dataclass
class Shown:
    """A widget on the page, and what a hand can do to it."""

    page: Page
    box: Locator
    matrix: list[list[float]]  # From a pixel's (column, row, 1) to the canvas, measured from its lower left

    @property
    def canvas(self) -> Locator:
        return self.box.locator("canvas").first

    @property
    def status(self) -> Locator:
        return self.box.get_by_role("status")

    def control(self, name: str) -> Locator:
        return self.box.locator(".widget-inline-hbox", has=self.page.get_by_text(name, exact=True))

    def point_at(self, row: float, col: float) -> None:
        area = self.canvas.bounding_box()
        assert area is not None
        x, y = (a * col + b * row + c for a, b, c in self.matrix[:2])
        self.page.mouse.move(round(area["x"] + x), round(area["y"] + area["height"] - y))  # it would be rounded down

    def drag(self, *pixels: tuple[float, float]) -> None:
        """Press on the first pixel and let go on the last. One pixel is a click."""
        self.point_at(*pixels[0])
        self.page.mouse.down()
        for pixel in pixels[1:]:
            self.page.wait_for_timeout(50)  # the canvas drops moves that come faster than a hand's
            self.point_at(*pixel)
        self.page.mouse.up()

    def slide(self, name: str) -> None:
        """Move a slider one step to the right."""
        self.control(name).locator(".noUi-handle").press("ArrowRight")

    def press(self, name: str) -> None:
        self.box.get_by_role("button", name=name, exact=True).click()

    def picture(self) -> str:
        return self.canvas.evaluate("canvas => canvas.toDataURL()")

    def wait_for_change(self, picture: str) -> None:
        changed = "([canvas, picture]) => canvas.toDataURL() != picture"
        self.page.wait_for_function(changed, arg=[self.canvas.element_handle(), picture], polling=100)


@contextmanager
def _server(folder: Path) -> Iterator[dict]:
    """A JupyterLab that keeps all of its files in `folder`; yields its address and token."""
    private = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    env = os.environ | {name: str(folder / name.lower()) for name in private}
    env["PYTHONPATH"] = str(Path(__file__).resolve().parents[1])
    with open(log := folder / "server.log", "w") as out:
        command = [sys.executable, "-m", "jupyterlab", *SERVER]
        process = subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=out)
    try:
        deadline = time.monotonic() + 120
        while "is running at" not in log.read_text():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")
            time.sleep(0.1)
        yield json.loads(next(Path(env["JUPYTER_RUNTIME_DIR"]).glob("jpserver-*.json")).read_text())
    finally:
        process.terminate()
        process.wait()


@contextmanager
def open_widgets(
    folder: Path,
    calls: dict[str, str] = WIDGETS,
    window: tuple[int, int] = (1280, 4200),  # a laptop's width, and tall enough for all
) -> Iterator[dict[str, Shown]]:
    """Run a notebook of widgets in `folder`, and yield each by name once it is drawn."""
    cells = [SETUP, *(f"opened({name!r}, {call})" for name, call in calls.items()), SLOW, "hsinb.show(labels);"]
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)), metadata=kernel)
    nbformat.write(notebook, folder / "widgets.ipynb")
    with _server(folder) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = browser.new_page(viewport={"width": window[0], "height": window[1]})
        page.set_default_timeout(120_000)
        page.goto(f"{server['url']}lab/tree/widgets.ipynb?token={server['token']}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'", polling=200
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        shown = {}
        for name, box in zip(calls, page.locator(".jp-CodeCell").all()[1:]):
            if not (saved := folder / f"{name}.json").exists():
                raise RuntimeError(f"The widget {name!r} did not open:\n{page.locator('.jp-Notebook').inner_text()}")
            shown[name] = Shown(page, box.locator(".jp-OutputArea").first, json.loads(saved.read_text()))
            drawn = "canvas => canvas.width > 500 && canvas.toDataURL().length > 20000"
            page.wait_for_function(drawn, arg=shown[name].canvas.element_handle(), polling=200)
        yield shown
        browser.close()
