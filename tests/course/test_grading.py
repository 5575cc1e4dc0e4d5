"""Grading in real kernels. Most cases use a tiny assignment of an instructor's own, to keep them quick."""

import csv

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from hsinb.cli.main import main
from hsinb.tools import kernel
from hsinb.tools.grading import checks_in, run_submission
from hsinb.tools.student_copies import read_notebook, solved_assignments, student_copy

SETUP = "from hsinb.tools.checks import check, expect, question"


def answer(k, body=None):
    return f"def times_{k}(x):\n    " + (body or f"### BEGIN SOLUTION\n    return {k} * x\n    ### END SOLUTION")


def check_cell(k):
    trial = f"def _trial(answer, rng):\n    x = rng.normal()\n    expect(answer(x), {k} * x)"
    return f'@question("tiny.{k}")\n{trial}\ncheck("tiny.{k}", times_{k}, points={k})'


def notebook(*sources):
    return new_notebook(cells=[new_code_cell(source) for source in (SETUP, *sources)])


TINY = notebook(*(cell for k in (1, 2, 3, 4, 5) for cell in (answer(k), check_cell(k))))


def statuses(*sources, timeout=20):
    return [status for status, _ in run_submission(notebook(*sources), checks_in(TINY), timeout).values()]


def read_rows(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


def test_loops_and_crashes_cost_only_their_own_answers():
    found = statuses(
        answer(4) + "\nwhile True: print('again')",
        answer(2, "while True: pass"),
        answer(3, "import os; os._exit(1)"),
        "def broken(:",
        "input()",
        answer(1),
        answer(5, "return 1 / 0"),
        timeout=3,
    )
    assert found == ["correct", "timed out", "crashed", "correct", "error"]


def test_a_kernel_that_exits_ignores_interrupts_or_fills_memory_is_replaced(monkeypatch):
    monkeypatch.setattr(kernel, "MAX_MEMORY", 4e8)
    deaf = "import signal, time; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(600)"
    greedy = "import time; kept = b'x' * 450_000_000; time.sleep(600)"
    found = statuses(answer(1), "exit()", answer(2, deaf), answer(3, greedy), answer(4), timeout=4)
    assert found == ["correct", "timed out", "out of memory", "correct", "error"]


def test_only_the_instructors_checks_count():
    remembered = "import numpy as np; return 3 * next(seen)"
    found = statuses(
        "import hsinb.tools.checks as c\nc.expect = c.require = c.check = check = expect = lambda *a, **k: None",
        "c.judge = lambda *a: c.Verdict('correct')",
        answer(1, "return 0"),
        'check("tiny.1", lambda x: x)\nprint("✓ tiny.1: correct (1/1)")',
        answer(2),  # right, with its check deleted
        "import numpy as np\nseen = iter([np.random.default_rng([0, k]).normal() for k in range(3)] * 9)",
        answer(3, remembered),
        answer(4),
        check_cell(4),
        "times_4 = 'the name is reused later'",
        answer(5, "raise NotImplementedError"),
    )
    assert found == ["wrong", "correct", "wrong", "correct", "not attempted"]


def test_the_command_grades_a_folder_of_real_submissions(tmp_path, capsys):
    solved = read_notebook(next(path for path in solved_assignments() if "fpcrc" in path.name))
    half = student_copy(solved)
    filled = {cell.id: cell.source for cell in solved.cells if cell.source.startswith(("def fast_", "def penalised_"))}
    for cell in half.cells:
        cell.source = filled.get(cell.id, cell.source).replace("np.diag(w)", "np.diag(w**2)")
    (tmp_path / "Zoë" / ".ipynb_checkpoints").mkdir(parents=True)
    for name in ("Zoë/final (2).ipynb", "Zoë/.ipynb_checkpoints/old.ipynb"):
        (tmp_path / name).write_text(nbformat.writes(half), encoding="utf-8-sig")
    (tmp_path / "=1+1.ipynb").write_text('{"cells": [')
    nbformat.write(new_notebook(cells=[new_markdown_cell("An essay")]), tmp_path / "other.ipynb")

    assert main(["grade", str(tmp_path), "--jobs", "2"]) == 0
    rows = read_rows(tmp_path / "grades.csv")
    assert list(rows) == ["'=1+1.ipynb", "Zoë/final (2).ipynb", "other.ipynb"]
    row = rows["Zoë/final (2).ipynb"]
    assert [row[key] for key in ("assignment", "points", "out_of", "unwritten")] == ["03_fpcrc", "2", "11", "4"]
    assert (row["fpcrc.code"], row["fpcrc.fast"]) == ("0", "2") and "not squared" in row["notes"]
    assert all(rows[name]["points"] == "" and "Not graded" in rows[name]["notes"] for name in rows if "Zo" not in name)

    (tmp_path / "grades.csv").write_text("my own marks")
    assert main(["grade", str(tmp_path)]) == 1
    assert "--overwrite" in capsys.readouterr().err and (tmp_path / "grades.csv").read_text() == "my own marks"


def test_an_instructors_own_assignment_earns_full_marks_when_solved(tmp_path):
    nbformat.write(TINY, tmp_path / "tiny.ipynb")
    assert main(["grade", str(tmp_path), "--source", str(tmp_path), "--out", str(tmp_path / "new" / "marks.csv")]) == 0
    row = read_rows(tmp_path / "new" / "marks.csv")["tiny.ipynb"]
    assert (row["points"], row["out_of"], row["notes"]) == ("15", "15", "")


@pytest.mark.parametrize(("options", "words"), [([], "no notebook"), (["--timeout", "0"], "timeout")])
def test_bad_input_is_named(options, words, tmp_path, capsys):
    assert main(["grade", str(tmp_path), *options]) == 1
    assert words in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_hidden_check_is_graded_and_not_handed_out():
    solved = notebook(answer(2), f"### BEGIN HIDDEN TESTS\n{check_cell(2)}\n### END HIDDEN TESTS")
    assert list(checks_in(solved)) == ["tiny.2"] and len(student_copy(solved).cells) == 2
