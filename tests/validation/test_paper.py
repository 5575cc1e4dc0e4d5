import csv
import shutil
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hsinb
from hsinb.core.paper import format_table, latex_document, to_latex
from hsinb.core.records import Record

NAMES = [
    *("Corn & soy_2", "50% #1 {a}", r"\input{absent}", "$x^2$ ~ y", "[b] first", "*star", "a--b", "<b>bold</b>"),
    *("=1+1", "+49", "-x", "@SUM(A1)", "'quoted", 'say "hi", ok', "007", "NA", "two\nlines"),
    *("Mähwiese Łąka", "λ ≥ 5 µm", "玉米", "Пшеница", "🌽"),
]
TABLE = pd.DataFrame({"=class_name": NAMES, "OA": np.linspace(-1, 99, len(NAMES)), "OA sd": 0.25})


def test_a_spreadsheet_finds_no_formula_and_numbers_stay_numbers(tmp_path):
    numbers, _, _ = hsinb.write_table(tmp_path / "t", TABLE)
    with open(numbers, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    assert not any(row[0].startswith(("=", "+", "-", "@")) for row in rows)
    assert rows[1][:2] == ["Corn & soy_2", -1.0]


def test_html_shows_names_as_text(tmp_path):
    *_, page = hsinb.write_table(tmp_path / "t.csv", TABLE, "<i>caption</i>")
    text = page.read_text(encoding="utf-8")
    assert page.name == "t.html" and "&lt;b&gt;bold" in text and "<b>" not in text and "<i>" not in text


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and poppler")
def test_latex_compiles_and_prints_the_names(tmp_path):
    letters = pd.DataFrame({"all": [chr(c) for c in (*range(1, 0x180), *range(0x391, 0x3CA), *range(0x2010, 0x2030))]})
    tables = [to_latex(table, "50% of a_b") for table in (TABLE, letters, TABLE[:0])]
    (tmp_path / "t.tex").write_text(latex_document(tables), encoding="utf-8")
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.run(["pdftotext", "-layout", "t.pdf", "-"], cwd=tmp_path, capture_output=True, text=True).stdout
    for name in (*NAMES[:12], "50% of a_b", "Mähwiese", "[U+7389]"):
        assert name in text


@given(st.lists(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")), min_size=1, max_size=5))
def test_any_text_survives_a_record(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("records")
    Record("r", {"t": pd.DataFrame({"name": names + NAMES, "n": 1})}).save(folder / "r")
    assert hsinb.load_record("r", folder)["t"].name.tolist() == names + NAMES


def test_a_record_keeps_types_maps_and_settings(tmp_path, fields):
    table = pd.DataFrame({"id": ["1", "2"], "n": [1, 2], "x": [1.0, np.nan], "ok": [True, False]})
    Record("r", {"t": table}, {"t": "Caption"}, {"a/b": fields[1]}, {"seeds": np.arange(2)}).save(tmp_path / "r")
    record = hsinb.load_record("r", tmp_path)
    pd.testing.assert_frame_equal(record["t"], table)
    assert record.about == {"seeds": [0, 1]} and record.captions == {"t": "Caption"}
    assert (record.maps["a/b"] == fields[1]).all() and record.maps["a/b"].names == fields[1].names
    with pytest.raises(FileNotFoundError, match="Found: r"):
        hsinb.load_record("other", tmp_path)
    with pytest.raises(ValueError, match="file name"):
        Record("r", {"../t": table}).save(tmp_path / "r")


def test_numbers_are_printed_as_papers_print_them():
    table = pd.DataFrame({"oa": [98.36, np.nan], "oa_sd": [0.31, np.nan], "kappa": 0.98123, "p": [1e-5, 0.25]})
    assert format_table(table).to_numpy().tolist() == [["98.4 ± 0.3", "0.981", "<0.001"], ["", "0.981", "0.250"]]


def test_figures_are_written_in_both_formats(tmp_path):
    png, pdf = hsinb.write_figure(tmp_path / "new" / "lam_0.1", plt.figure(figsize=(1, 1)))
    plt.close()
    assert png.name == "lam_0.1.png" and png.read_bytes()[1:4] == b"PNG" and pdf.read_bytes()[:4] == b"%PDF"


def test_a_per_class_table_keeps_the_digits_of_its_fractions(tmp_path):
    scores = hsinb.evaluate([[1] * 3 + [2] * 4 + [3] * 2], [[1] * 7 + [3] * 2])
    _, tex, page = (path.read_text(encoding="utf-8") for path in hsinb.write_table(tmp_path / "t", scores.per_class))
    assert r"7 & 0.429 & 0.600 \\" in tex and r"2 & 1.000 & 1.000 \\" in tex and "0.429" in page


@given(st.lists(st.sampled_from([0.0, 1.0]) | st.floats(0, 1), min_size=1, max_size=6))
def test_fractions_are_printed_as_finely_as_percentages(fractions):
    printed = format_table(pd.DataFrame({"any heading": fractions}))["any heading"].astype(float)
    assert np.allclose(printed, fractions, rtol=0, atol=0.000501)


def test_small_penalties_do_not_print_as_zero_and_leads_stay_in_points():
    table = pd.DataFrame({"lam": [1e-5, 1], "lead": [0.04, 0.96], "kappa": [-0.0234, 1], "kappa_sd": 0.0187})
    printed = format_table(table).to_numpy().tolist()
    assert printed == [["1e-05", "0.0", "-0.023 ± 0.019"], ["1", "1.0", "1.000 ± 0.019"]]
