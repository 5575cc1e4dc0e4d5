import matplotlib.image

from hsinb.cli.main import main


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


def test_lab_copies_the_book_but_never_over_an_edit(tmp_path):
    assert main(["lab", str(tmp_path), "--copy-only"]) == 0
    (tmp_path / "index.ipynb").write_text("my notes")
    (tmp_path / "0_basics" / "03_splits.ipynb").unlink()
    assert main(["lab", str(tmp_path), "--copy-only"]) == 0
    assert (tmp_path / "index.ipynb").read_text() == "my notes" and (tmp_path / "0_basics" / "03_splits.ipynb").exists()
