"""What a reader sees without running anything."""

import re
from copy import deepcopy
from functools import cache
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parent.parent
with pytest.MonkeyPatch.context() as patch:
    patch.syspath_prepend(ROOT / "dev")
    from chapters import FIGURE, SOLUTION, apply_conventions
    from widget_output import STILL, WIDGET

NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)
CHAPTERS = [path for path in NOTEBOOKS if path.parent.name[0].isdigit() or path.stem == "index"]


@cache
def cells(path):
    return nbformat.v4.reads(path.read_text(encoding="utf-8")).cells


illustrated = pytest.mark.parametrize(
    "path", [path for path in CHAPTERS if any(FIGURE.match(cell.source) for cell in cells(path))], ids=lambda p: p.stem
)


def test_links_lead_to_files():
    pages = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
    pages |= {
        path: "\n".join(cell.source for cell in cells(path) if cell.cell_type == "markdown") for path in NOTEBOOKS
    }
    links = [(path, link) for path, text in pages.items() for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text)]
    assert len(links) > 100
    assert not [f"{path.name}: {link}" for path, link in links if not (path.parent / link).exists()]


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.stem)
def test_a_chapter_is_saved_with_clean_outputs(path):
    outputs = [output for cell in cells(path) for output in cell.get("outputs", [])]
    assert outputs and path.stat().st_size < 900_000
    assert not [output for output in outputs if output.output_type == "error" or "site-packages" in str(output)]
    assert WIDGET not in str(outputs)


@illustrated
def test_each_picture_is_a_numbered_figure_with_alt_text_and_a_caption(path):
    numbers = []
    for cell, after in pairwise([*cells(path), nbformat.v4.new_markdown_cell()]):
        shown = [output.get("data", {}) for output in cell.get("outputs", [])]
        pictures = sum(any(kind.startswith("image/") for kind in data) for data in shown)
        if figure := FIGURE.match(cell.source):
            numbers.append(int(figure[1]))
            assert pictures == 1 and len(figure[2].split()) > 3, figure[0]
            assert re.match(rf"\*\*Figure {figure[1]}\.\*\* \S", after.source), figure[0]
        else:
            assert not pictures or {"text/markdown": STILL} in shown or SOLUTION.match(cell.source), cell.source
    assert numbers == list(range(1, len(numbers) + 1))


@illustrated
def test_each_exercise_has_a_folded_solution_that_asserts(path):
    numbers = []
    for cell, after in pairwise([*cells(path), nbformat.v4.new_markdown_cell()]):
        for number in re.findall(r"(?m)^\*\*(\d+)\. (?:Predict|Implement|Investigate)", cell.source):
            numbers.append(int(number))
            assert re.search(r"(?s)<details><summary>Solution</summary>.+</details>\s*$", cell.source), number
            assert after.source.startswith(f"# Solution {number}") and re.search(r"(?m)^\s*assert ", after.source)
    assert numbers == list(range(1, len(numbers) + 1)) and (numbers or path.stem == "index")
    assert len(numbers) == sum(bool(SOLUTION.match(cell.source)) for cell in cells(path))


@illustrated
def test_folds_and_references_are_current(path):
    fresh = nbformat.v4.new_notebook()
    fresh.cells = deepcopy(cells(path))
    apply_conventions(fresh)
    assert fresh.cells == cells(path), f"python run.py refresh {path.relative_to(ROOT)}"


@illustrated
def test_a_widget_leaves_a_still(path):
    widget = re.compile(r"(?m)^(@?interact|hsinb\.(\w+Explorer|CRCInspector|Labeller))\(")
    live = [cell for cell in cells(path) if cell.cell_type == "code" and widget.search(cell.source)]
    assert not [cell.source for cell in live if STILL not in str(cell.outputs)]
