"""What a reader sees without running anything."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted(path for path in (ROOT / "nbs").rglob("*.ipynb") if ".ipynb_checkpoints" not in path.parts)


def cells(path):
    return json.loads(path.read_text(encoding="utf-8"))["cells"]


def test_links_lead_to_files():
    pages = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]}
    pages |= {
        path: "\n".join("".join(c["source"]) for c in cells(path) if c["cell_type"] == "markdown") for path in NOTEBOOKS
    }
    links = [(path, link) for path, text in pages.items() for link in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", text)]
    assert len(links) > 100
    assert not [f"{path.name}: {link}" for path, link in links if not (path.parent / link).exists()]


@pytest.mark.parametrize(
    "path", [p for p in NOTEBOOKS if p.parent.name[0].isdigit() or p.stem == "index"], ids=lambda p: p.stem
)
def test_a_chapter_is_saved_with_clean_outputs(path):
    outputs = [output for cell in cells(path) for output in cell.get("outputs", [])]
    assert outputs or path.stem == "01_notation"
    assert not [output for output in outputs if output["output_type"] == "error" or "site-packages" in str(output)]
    assert path.stat().st_size < 900_000
