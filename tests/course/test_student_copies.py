import re

import nbformat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell, new_notebook

from hsinb.cli.main import main
from hsinb.tools.student_copies import solved_assignments, student_copy


def links(path):
    return re.findall(r"\]\((\.\./[^)#]+)", "\n".join(cell.source for cell in nbformat.read(path, 4).cells))


def test_copies_are_valid_blank_and_never_written_over(tmp_path, capsys):
    assert main(["assignments", "--out", str(tmp_path / "new")]) == 0
    paths = sorted((tmp_path / "new").iterdir())
    assert [path.name for path in paths] == [path.name for path in solved_assignments()]
    for path in paths:
        notebook = nbformat.read(path, 4)
        nbformat.validate(notebook)
        assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
        assert "raise NotImplementedError" in path.read_text("utf-8") and "SOLUTION" not in path.read_text("utf-8")
        assert not links(path)
    paths[0].write_text("my work")
    paths[1].unlink()
    assert main(["assignments", "--out", str(tmp_path / "new")]) == 0
    assert paths[0].read_text() == "my work" and paths[1].exists() and f"Kept {paths[0]}" in capsys.readouterr().out


def test_a_reader_gets_the_book_with_blank_assignments(tmp_path):
    assert main(["lab", str(tmp_path), "--copy-only"]) == 0
    paths = list((tmp_path / "assignments").iterdir())
    assert len(paths) == len(solved_assignments())
    assert not any("SOLUTION" in path.read_text("utf-8") for path in paths)
    assert links(tmp_path / "assignments" / "01_perception.ipynb")


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 3)), min_size=1, max_size=6))
def test_every_region_is_replaced_and_nothing_else(parts):
    lines = ["def f():"]
    for k, (secret, length) in enumerate(parts):
        body = [f"    {'secret' if secret else 'given'} = {k}"] * length
        lines += ["    ### BEGIN SOLUTION", *body, "    ### END SOLUTION"] if secret else body
    source = student_copy(new_notebook(cells=[new_code_cell("\n".join(lines))])).cells[0].source
    compile(source, "cell", "exec")
    assert "secret" not in source and source.count("raise NotImplementedError") == sum(s for s, _ in parts)
    assert source.count("given") == sum(length for secret, length in parts if not secret)


@pytest.mark.parametrize(
    "source",
    [
        "### BEGIN SOLUTION\nx = 1",
        "x = 1\n### END SOLUTION",
        "### BEGIN SOLUTION\nx = 1\n### BEGIN SOLUTION\ny = 2\n### END SOLUTION",
        "### begin solution\nx = 1\n### end solution",
    ],
)
def test_a_broken_marker_writes_nothing(source, tmp_path, capsys):
    nbformat.write(new_notebook(cells=[new_code_cell(source)]), tmp_path / "week.ipynb")
    assert main(["assignments", "--source", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    assert "week.ipynb" in capsys.readouterr().err and not (tmp_path / "out").exists()
