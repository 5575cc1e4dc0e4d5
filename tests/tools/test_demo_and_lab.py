import re
import shutil

import matplotlib.image
import nbformat
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from hsinb.cli.main import main
from hsinb.core.shipped import shipped
from hsinb.tools import book_copies
from hsinb.tools.book_copies import RECORD, copy_book


def test_demo_prints_both_splits_and_saves_the_figure(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "demo.png")]) == 0
    out = capsys.readouterr().out
    fpcrc, svm, control = (
        [float(line.split()[-3]) for line in out.splitlines() if line.startswith(f"  {name}")]
        for name in ("FP-CRC", "SVM", "Nearest")
    )
    assert "random 10%" in out and "buffer 4" in out
    assert fpcrc[0] > control[0] > svm[0] and fpcrc[1] > svm[1] > control[1]
    assert matplotlib.image.imread(tmp_path / "demo.png").std() > 0.1


def test_an_error_is_one_line(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path / "demo.docx")]) == 1
    assert capsys.readouterr().err.count("\n") == 1


def visible(folder):
    paths = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: (folder / name).read_text() for name in paths if "/." not in f"/{name}"}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def publish(monkeypatch, files):
    monkeypatch.setattr(book_copies, "book_files", lambda: {name: text.encode() for name, text in files.items()})


def live_links(path):
    """For each relative link in a file, whether it leads anywhere."""
    links = re.findall(r"\]\(([\w./-]+\.(?:md|ipynb|png|svg)|\.\./[\w./-]+)[#)]", path.read_text("utf-8"))
    return [(path.parent / link).exists() for link in links]


def test_lab_copies_the_book_with_its_links_but_never_over_an_edit(tmp_path):
    assert main(["lab", str(tmp_path), "--copy-only"]) == 0
    pages = {path: tmp_path / "docs" / path.name for path in shipped("docs").glob("*.md")}
    for path in shipped("nbs").glob("[!.]*/[!.]*.ipynb"):
        if path.parent.name != "assignments":
            pages[path] = tmp_path / path.relative_to(shipped("nbs"))
    pages[shipped("nbs", "index.ipynb")] = tmp_path / "index.ipynb"
    assert not [source for source, copy in pages.items() if live_links(source) != live_links(copy)]
    assert any(live_links(tmp_path / "docs" / "teaching.md"))

    (tmp_path / "index.ipynb").write_text("my notes")
    (chapter := next(tmp_path.glob("0_*/*.ipynb"))).unlink()
    assert copy_book(tmp_path) == ([chapter], [], []) and (tmp_path / "index.ipynb").read_text() == "my notes"


def test_links_to_the_manual_are_rewritten_at_any_depth(tmp_path, monkeypatch):
    links = {"index.ipynb": "../docs/a.md", "library/io/b.ipynb": "../../../docs/a.md#top"}
    pages = {name: new_notebook(cells=[new_markdown_cell(f"[manual]({link})")]) for name, link in links.items()}
    write(tmp_path / "nbs", {name: nbformat.writes(page) for name, page in pages.items()})
    write(tmp_path / "docs", {"a.md": "[b](../nbs/library/io/b.ipynb)"})
    monkeypatch.setattr(
        book_copies, "shipped", lambda *parts: (shipped() if "data" in parts else tmp_path).joinpath(*parts)
    )
    copy_book(tmp_path / "copy")
    assert [live_links(tmp_path / "copy" / name) for name in (*links, "docs/a.md")] == [[True]] * 3


BOTH = ["index.ipynb", "1/c.ipynb", "assignments/1.ipynb", "assignments/2.ipynb"]
OLD = dict.fromkeys([*BOTH, "core/a.ipynb", "core/b.ipynb", "1/same.ipynb"], "old")
NEW = dict.fromkeys([*BOTH, "library/a.ipynb"], "new") | {"1/same.ipynb": "old"}


@pytest.mark.parametrize("interrupted", [False, True])
@pytest.mark.parametrize("has_record", [True, False])
def test_an_update_shows_one_edition_and_keeps_every_edit(has_record, interrupted, tmp_path, monkeypatch):
    book = tmp_path / "book"
    publish(monkeypatch, OLD)
    copy_book(book)
    if not has_record:  # as 0.2.0 left it
        shutil.move(book / RECORD, tmp_path / "book_0.2.0.json")
        monkeypatch.setattr(book_copies, "shipped", lambda *parts: tmp_path / parts[-1])
    staying = {"1/same.ipynb": "edit 1", "assignments/1.ipynb": "edit 2", "1/mine.ipynb": "edit 3", "cube.hdr": "ENVI"}
    moving = {"index.ipynb": "edit 4", "core/a.ipynb": "edit 5"}
    checkpoints = {
        "core/.ipynb_checkpoints/a-checkpoint.ipynb": "edit 6",
        "core/.ipynb_checkpoints/b-checkpoint.ipynb": "old",
    }
    write(book, staying | moving | checkpoints)
    publish(monkeypatch, NEW)
    if interrupted:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(
                book_copies.os.path, "lexists", lambda path: 1 / 0 if path.name == "c.ipynb" else path.exists()
            )
            copy_book(book)
    copy_book(book)
    expected = NEW | staying | {f"earlier-edition/{name}": text for name, text in moving.items()}
    assert visible(book) == expected and not (book / "core").exists()
    assert (book / "earlier-edition/core/.ipynb_checkpoints/a-checkpoint.ipynb").read_text() == "edit 6"
    assert copy_book(book) == ([], [], [])

    write(book, {"index.ipynb": "edit 7"})
    publish(monkeypatch, NEW | {"index.ipynb": "newer"})
    assert copy_book(book).moved == [book / "earlier-edition-2/index.ipynb"]
    assert visible(book) == expected | {"index.ipynb": "newer", "earlier-edition-2/index.ipynb": "edit 7"}


def test_files_that_the_book_did_not_write_are_never_moved(tmp_path, monkeypatch):
    mine = {"index.ipynb": "mine", "core/scene.ipynb": "mine"}  # 0.2.0 has both names
    write(tmp_path, mine)
    for edition in "first", "second":
        publish(monkeypatch, {"index.ipynb": edition, "a.ipynb": edition})
        copy_book(tmp_path)
        assert visible(tmp_path) == mine | {"a.ipynb": edition}


def test_a_bad_port_or_record_is_named(tmp_path, capsys):
    assert main(["lab", str(tmp_path), "--port", "70000"]) == 1 and "--port" in capsys.readouterr().err
    (tmp_path / RECORD).write_text("{")
    assert main(["lab", str(tmp_path), "--copy-only"]) == 1 and "damaged" in capsys.readouterr().err
    assert not visible(tmp_path)
