"""Grading in real kernels. Most cases use a tiny assignment of an instructor's own, to keep them quick."""

import csv
import re
import sys
from pathlib import Path
from subprocess import PIPE
from threading import Event

import nbformat
import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_raw_cell

from hsinb.cli.main import main
from hsinb.tools import kernel
from hsinb.tools.grading import Grade, checks_in, count_unwritten, run_submission, write_grades
from hsinb.tools.student_copies import TEXT_BLANK, read_notebook, solved_assignments, student_copy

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


def test_memory_counts_in_a_child_process_which_is_where_windows_runs_the_kernel(monkeypatch):
    monkeypatch.setattr(kernel, "MAX_MEMORY", 1e8)
    greedy = [sys.executable, "-c", "import time; kept = b'x' * 120_000_000; time.sleep(20)"]
    launcher = psutil.Popen([sys.executable, "-c", f"import subprocess; subprocess.call({greedy})"], stdout=PIPE)
    kernel._limit_memory(launcher, exceeded := Event())
    launcher.communicate(timeout=10)  # the pipe closes only when both have ended
    assert exceeded.is_set()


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


def test_the_manuals_question_works_as_printed_and_files_may_have_any_name(tmp_path, capsys):
    manual = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text("utf-8")
    section = manual.split("## Setting your own questions")[1].split("\n## ")[0]
    solved = new_notebook(cells=[new_code_cell(code) for code in re.findall(r"```py\n(.*?)```", section, re.S)])
    source, folder = tmp_path / "source", tmp_path / "submissions"
    source.mkdir()
    nbformat.write(solved, source / "week1.ipynb")
    assert main(["assignments", "--source", str(source), "--out", str(folder)]) == 0
    blank = (folder / "week1.ipynb").read_text("utf-8")
    right = blank.replace("raise NotImplementedError", "return X / np.linalg.norm(X, axis=1)[:, None]")
    (folder / "ann.ipynb.txt").write_text(right, "utf-16")
    (folder / "bo").write_text(right.replace("X, axis=1)[:, None]", "X, axis=0)"), "utf-8")
    others = {"cy.py": b"x = 1", "di.pdf": b"%PDF\xff\xfe", "ed.zip": b"PK", "flo.json": b"[1]", "week1.ipynb": b""}
    for name, content in others.items():
        (folder / name).write_bytes(content)
    write_grades(folder / "last week.csv", [])

    assert main(["grade", str(folder), "--source", str(source)]) == 0
    rows, said = read_rows(folder / "grades.csv"), capsys.readouterr().out
    assert {name: row["points"] for name, row in rows.items()} == {"ann.ipynb.txt": "2", "bo": "0"} | dict.fromkeys(
        others, ""
    )
    assert "not a column" in rows["bo"]["notes"] and "Unzip" in rows["ed.zip"]["notes"]
    assert all(f"{name}: Not graded" in said for name in others)


def test_an_instructors_check_is_graded_however_it_is_written():
    question, call = check_cell(2).rsplit("\n", 1)
    solved = notebook(
        "from hsinb.tools import checks",
        *(answer(k) for k in (1, 2, 3, 4, 5)),
        f"%matplotlib agg\n{SETUP}\n{check_cell(1)}",
        question,
        call,
        check_cell(3).replace('check("tiny.3", ', 'checks.check(name="tiny.3", answer='),
        check_cell(4).replace("\ncheck(", "\nwith checks.using_answers():\n    check("),
        "import hsinb.tools.checks\n" + check_cell(5).replace("\ncheck(", "\nhsinb.tools.checks.check("),
    )
    checks = checks_in(solved)
    assert {name: check.points for name, check in checks.items()} == {f"tiny.{k}": k for k in (1, 2, 3, 4, 5)}
    assert set(run_submission(solved, checks).values()) == {("correct", "")}
    with pytest.raises(ValueError, match="Write out the name"):
        checks_in(notebook("for k in 'ab':\n    check(f'tiny.{k}', abs)"))


def test_an_answer_that_is_put_right_later_earns_its_marks():
    first = {1: "while True: pass", 2: "import os; os._exit(1)", 3: "return 0", 4: "return times_1(4 * x)"}
    drafts = [cell for k, body in first.items() for cell in (answer(k, body), check_cell(k))]
    found = statuses(*drafts, answer(1), answer(2), answer(3), check_cell(3), "del times_3", answer(5), timeout=2)
    assert found == ["correct"] * 5


WRITING = {  # what becomes of a question and its placeholder, and whether that is an answer
    "untouched": (lambda ask, blank: [ask, blank], False),
    "emptied": (lambda ask, blank: [ask, blank | {"source": " \n"}], False),
    "deleted": (lambda ask, blank: [ask], False),
    "deleted with its question": (lambda ask, blank: [], False),
    "dots": (lambda ask, blank: [ask, blank | {"source": f"**{TEXT_BLANK}** ..."}], False),
    "question reworded": (lambda ask, blank: [ask | {"source": ask.source[:-1] + " please?"}, blank], False),
    "scratch code": (lambda ask, blank: [ask, blank, new_code_cell("x = 1  # try"), new_markdown_cell()], False),
    "replaced": (lambda ask, blank: [ask, blank | {"source": "No."}], True),
    "appended": (lambda ask, blank: [ask, blank | {"source": f"{TEXT_BLANK}\nIt leaks."}], True),
    "below": (lambda ask, blank: [ask, blank, new_markdown_cell("It leaks."), new_markdown_cell("A lot.")], True),
    "above": (lambda ask, blank: [ask, new_raw_cell("It leaks."), blank], True),
    "comments": (lambda ask, blank: [ask, blank, new_code_cell("# It leaks.")], True),
    "in the question": (lambda ask, blank: [ask | {"source": ask.source + "\n\nIt leaks."}, blank], True),
}


@pytest.fixture(scope="module")
def blank():
    return student_copy(read_notebook(solved_assignments()[1]))


@pytest.mark.parametrize("keeps_ids", [True, False])
@pytest.mark.parametrize("way", WRITING)
def test_unwritten_counts_questions_without_an_answer_wherever_it_is_typed(way, keeps_ids, blank):
    edit, is_answer = WRITING[way]
    places = [k for k, cell in enumerate(blank.cells) if cell.source == TEXT_BLANK]
    cells = [blank.cells[0], new_markdown_cell("My name is Ann."), *blank.cells[1:]]
    for place in reversed(places[1:]):  # the first question stays as it was handed out
        cells[place : place + 2] = edit(*cells[place : place + 2])
    cells = [{key: value for key, value in cell.items() if keeps_ids or key != "id"} for cell in cells]
    assert count_unwritten(nbformat.from_dict({"cells": cells}), blank) == (1 if is_answer else len(places))


@pytest.mark.parametrize("path", solved_assignments(), ids=lambda path: path.stem)
def test_a_solved_notebook_has_no_unwritten_answer_though_questions_share_cells(path):
    solved = read_notebook(path)
    assert count_unwritten(solved, student_copy(solved)) == 0


def test_a_failed_write_keeps_the_old_marks(tmp_path):
    write_grades(tmp_path / "grades.csv", [Grade("ann", "tiny", {"tiny.1": 1}, 1)])
    with pytest.raises(TypeError):
        write_grades(tmp_path / "grades.csv", [Grade("bo", "tiny", {"tiny.1": None})])
    assert read_rows(tmp_path / "grades.csv")["ann"]["points"] == "1" and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("out", ["in/a.ipynb", "in/b.txt", "solved.ipynb", "link.csv"])
def test_the_marks_never_replace_a_notebook_or_a_submission(out, tmp_path, capsys):
    (tmp_path / "in").mkdir()
    for name in "in/a.ipynb", "in/b.txt", "solved.ipynb":
        (tmp_path / name).write_text("work")
    (tmp_path / "link.csv").symlink_to(tmp_path / "in/b.txt")
    assert main(["grade", str(tmp_path / "in"), "--out", str(tmp_path / out), "--overwrite"]) == 1
    assert "another --out" in capsys.readouterr().err and (tmp_path / out).read_text() == "work"


def test_overwrite_replaces_an_earlier_table_of_marks(tmp_path):
    (tmp_path / "essay.pdf").write_text("work")
    write_grades(tmp_path / "week3.csv", [Grade("gone")])
    assert main(["grade", str(tmp_path), "--out", str(tmp_path / "week3.csv"), "--overwrite"]) == 0
    assert list(read_rows(tmp_path / "week3.csv")) == ["essay.pdf"]
