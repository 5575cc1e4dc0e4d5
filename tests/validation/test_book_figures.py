import json
import re

import pytest

import hsinb
from hsinb.cli.main import main
from hsinb.core.shipped import shipped
from hsinb.experiments import book_figures
from hsinb.experiments.book_figures import book_cells, find_figures, shown_in


@pytest.fixture
def small_book(tmp_path, monkeypatch):
    """A book whose only chapter is 3.2."""
    sources = [
        "import hsinb, matplotlib.pyplot as plt",
        'curves, other = hsinb.load_record("learning_curves"), hsinb.load_record("leakage")',
        '# Figure 1: Names.\nplt.title(f"{[curves for curves in range(3)]}");',
        'rows = len(curves["scores"])\nassert rows > 3\nother.show("buffers")',
        '# Figure 2: A dot a row.\nplt.plot(range(rows), "o");',
        "# Figure 3: Broken.\n1 / 0",
    ]
    for name, cells in {"index": [], "3_part/01_chapter": sources}.items():
        (path := tmp_path / "nbs" / f"{name}.ipynb").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": source} for source in cells]}))
    monkeypatch.setattr(book_figures, "shipped", tmp_path.joinpath)
    monkeypatch.chdir(tmp_path)


def test_a_record_is_followed_through_variables(small_book):
    cells = list(book_cells())
    assert [shown_in(name, cells) for name in ("learning_curves", "leakage", "jsacr")] == [
        "figure 3.2.2",
        "tables in 3.2",
        "",
    ]


def test_a_figure_is_drawn_from_your_own_run_unless_told_otherwise(small_book, tmp_path, capsys):
    record = hsinb.load_record("learning_curves")
    record.tables["scores"] = record["scores"][:2]  # which the chapter's assert would refuse
    record.save(tmp_path / "out" / "learning_curves")
    assert main(["reproduce", "--figure", "3.2.2", "--out", "out"]) == 0
    assert "from the run in out" in capsys.readouterr().out
    own = (tmp_path / "out" / "figure_3.2.2.pdf").read_bytes()
    assert b"/FontFile2" in own and not re.search(rb"/Type3|/Subtype /Image", own)

    assert main(["reproduce", "--figure", "3.2", "--out", "out", "--recorded"]) == 1
    said = capsys.readouterr()
    assert "from the shipped record" in said.out and "short of figure 3.2.3, at ZeroDivisionError" in said.err
    assert (tmp_path / "out" / "figure_3.2.2.pdf").read_bytes() != own
    assert [path.name for path in sorted(tmp_path.glob("out/*.pdf"))] == ["figure_3.2.1.pdf", "figure_3.2.2.pdf"]


@pytest.mark.parametrize("number", ["3.2.4", "3.20", "3.2.", "9", "", "two"])
def test_a_number_that_does_not_exist_is_refused_before_any_work(small_book, tmp_path, capsys, number):
    assert main(["reproduce", "leakage", "--figure", number]) == 1
    assert "from 3.2.1 to 3.2.3" in capsys.readouterr().err and not (tmp_path / "hsinb-results").exists()


def test_chapters_are_numbered_as_in_the_contents():
    contents = dict(
        re.findall(r"\[(\d\.\d) [^]]+\]\((\S+?\.ipynb)\)", shipped("nbs", "index.ipynb").read_text("utf-8"))
    )
    drawn = [cell.chapter for cell in find_figures(*"01234567")]
    assert len(contents) > 30
    for chapter, path in contents.items():
        assert drawn.count(chapter) == shipped("nbs", path).read_text("utf-8").count('"# Figure '), chapter
