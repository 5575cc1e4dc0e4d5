"""Click the widgets in a real JupyterLab. Screenshots are left in pytest's temporary folder."""

import nbformat
import pytest
from playwright.sync_api import expect

import hsinb
from benchmarks.browser import CHROMIUM, SLOW, open_widgets

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")


def says(widget, text):
    expect(widget.status).to_contain_text(text, timeout=60_000)


def test_every_widget_answers_the_mouse_and_keys(tmp_path, pines):
    scene, labels = pines
    sliders = {"cube": "Band", "split": "Buffer", "superpixels": "Size (pixels)", "crc": "lam", "fpcrc": "window"}
    with open_widgets(tmp_path) as shown:
        static = shown["cube"].page.locator(".jp-CodeCell").last.locator(".jp-RenderedImage img")
        expect(static).to_be_visible(timeout=60_000)  # the widgets leave later figures as they were
        for name, widget in shown.items():  # a laptop's screen holds the whole of each figure
            canvas, room = widget.canvas.bounding_box(), widget.box.bounding_box()
            assert canvas["x"] + canvas["width"] <= room["x"] + room["width"], name
        for name, slider in sliders.items():
            widget = shown[name]
            before = widget.picture()
            widget.drag((120, 110))
            says(widget, "Row 120, column 110: Woods")
            widget.wait_for_change(before)
            before, text = widget.picture(), widget.status.inner_text()
            widget.slide(slider)
            expect(widget.status).not_to_have_text(text, timeout=60_000)
            widget.wait_for_change(before)
            widget.box.screenshot(path=tmp_path / f"{name}.png")
        says(shown["cube"], f"{scene.wavelengths[51]:.0f} nm: {scene.cube[120, 110, 51]:.0f}")
        says(shown["split"], f"{hsinb.block_split(labels, 0.3, 5, 16, 0).lost:,} lost")
        says(shown["fpcrc"], "Classified as Woods")

        labeller = shown["labeller"]
        for name, row, col, total in ("Woods", 121.5, 95.5, 100), ("Soybean <i>", 79.5, 29.5, 200):
            labeller.box.get_by_placeholder("Name of a new class").fill(name)
            labeller.press("Add class")
            expect(labeller.box).to_contain_text(f"{name} (0)", timeout=60_000)
            labeller.drag((row, col), (row, col + 10), (row + 10, col + 10), (row + 10, col))
            says(labeller, f"{total} pixels labelled")
        before = labeller.picture()
        labeller.press("Classify")
        says(labeller, "Classified from 200")
        labeller.wait_for_change(before)
        labeller.press("Save")
        says(labeller, "Saved 200")
        labeller.box.screenshot(path=tmp_path / "labeller.png")
        labeller.page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    slow = next(cell for cell in nbformat.read(tmp_path / "widgets.ipynb", 4).cells if cell.source == SLOW)
    assert [output.data for output in slow.outputs] == [{}]  # its bar was shown, and left no widget to reopen
    explorers = [cell for cell in nbformat.read(tmp_path / "widgets.ipynb", 4).cells if cell.source[:7] == "opened("]
    assert [list(cell.outputs[-1].data) for cell in explorers] == [["image/png"]] * len(shown)  # stills, to reopen with
    saved = hsinb.read_labels(tmp_path / "labels.tif", scene)
    assert saved.names == {1: "Woods", 2: "Soybean <i>"} and (saved[122:132, 96:106] == 1).all()


def test_the_labeller_on_a_small_screen(tmp_path, pines):
    hsinb.write_map(tmp_path / "mine.tif", pines[1].only(pines[1] == 14))
    call = {"labeller": "hsinb.Labeller(scene, hsinb.read_labels('mine.tif'))"}
    with open_widgets(tmp_path, call, (1024, 768)) as shown:
        widget = shown["labeller"]
        page, mouse = widget.page, widget.page.mouse
        expect(page.locator(".jp-CodeCell").last.locator(".jp-RenderedImage img")).to_be_attached(timeout=60_000)
        widget.box.evaluate("box => box.scrollIntoView()")
        widget.box.get_by_placeholder("Name of a new class").press_sequentially("Road\n")
        expect(widget.box).to_contain_text("Road (0)", timeout=60_000)
        expect(widget.canvas).to_be_in_viewport(ratio=1)
        expect(widget.status).to_be_in_viewport(ratio=1)

        def leave_below(col):
            widget.point_at(125, col)
            mouse.down()
            for pixel in (125, col + 10), (144, col + 10), (200, col + 10):
                page.wait_for_timeout(50)
                widget.point_at(*pixel)

        leave_below(10)
        mouse.up()
        expect(widget.box).not_to_contain_text("Road (0)", timeout=60_000)
        for pixel in (100, 60), (20, 20):  # no line follows the pointer
            page.wait_for_timeout(50)
            widget.point_at(*pixel)
        leave_below(40)  # this one comes back before it is let go
        for pixel in (200, 40), (144, 40), (135, 40):
            page.wait_for_timeout(50)
            widget.point_at(*pixel)
        page.wait_for_timeout(50)
        mouse.up()
        widget.press("Remove")
        expect(widget.box).not_to_contain_text("Road (", timeout=60_000)
        widget.press("Undo")
        expect(widget.box).to_contain_text("Road (", timeout=60_000)
        widget.box.get_by_placeholder("Rename it to").press_sequentially("Track\n")
        expect(widget.box).to_contain_text("Track (", timeout=60_000)
        widget.press("Classify")
        says(widget, "Classified")
        widget.press("Save")
        says(widget, "to mine.tif")
        page.screenshot(path=tmp_path / "small_screen.png")
    saved = hsinb.read_labels(tmp_path / "mine.tif")
    assert saved.names[17] == "Track" and saved[130, 18] == saved[140, 42] == 17 and not (saved[:123] == 17).any()
