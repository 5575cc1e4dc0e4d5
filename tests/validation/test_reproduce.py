import json
import re
import runpy
import shutil
import subprocess
from datetime import date

import pandas as pd
import pytest

import hsinb
from hsinb.cli.main import main
from hsinb.core.paper import format_table
from hsinb.core.shipped import shipped
from hsinb.experiments.lab import CLAIMS, Lab
from hsinb.experiments.reproduce import experiments
from hsinb.experiments.studies import leaderboard, learning_curves
from hsinb.experiments.studies.claims import gather_claims
from hsinb.tools.experiment import published


@pytest.fixture
def no_data(tmp_path, monkeypatch):
    """A machine with nothing but the shipped scene, on which any download fails the test."""
    monkeypatch.setenv("HSINB_DATA", str(tmp_path / "none"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "none"))
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("an experiment tried to download"))
    monkeypatch.chdir(tmp_path)


def test_a_quick_run_writes_a_paper_and_a_rerun_gives_the_same_numbers(no_data, tmp_path, capsys):
    assert main(["reproduce", "discriminability", "learning_curves", "claims", "--quick", "--fresh"]) == 0
    assert "not run: salinas_a, pavia_crop" in capsys.readouterr().out
    out = tmp_path / "hsinb-results-quick"
    written = {path.name for path in (out / "learning_curves").iterdir()}
    assert {"scores.csv", "scores.tex", "curves.png", "curves.pdf", "record.json"} <= written
    about = json.loads((out / "learning_curves" / "record.json").read_text(encoding="utf-8"))
    assert about["runs"][0]["seeds"] == [0] and "C=100" in about["runs"][0]["models"]["SVM"]
    assert len(about["data"]["indian_pines"]["scene"]) == 64 and "numpy" in about["versions"]
    assert "Quick run" in (out / "learning_curves" / "scores.tex").read_text(encoding="utf-8")
    basis = hsinb.load_record("claims", out)["basis"].set_index("id").record
    assert basis["discriminability"].endswith("quick run") and basis["random_inflation"].endswith("shipped")

    assert main(["reproduce", "learning_curves", "--quick", "--fresh", "--record-only", "--out", "again"]) == 0
    first, again = (hsinb.load_record("learning_curves", folder) for folder in (out, "again"))
    pd.testing.assert_frame_equal(first["scores"], again["scores"])
    assert again.about["runs_reused"] == 0
    if shutil.which("pdflatex"):
        subprocess.run(
            ["pdflatex", "-halt-on-error", "all_tables"], cwd=out / "claims", check=True, capture_output=True
        )


def test_results_are_not_replaced_by_lesser_ones(no_data, tmp_path, capsys):
    assert main(["reproduce", "learning_curves", "--recorded", "--record-only"]) == 0
    path = tmp_path / "hsinb-results" / "learning_curves" / "record.json"
    before = path.read_bytes()
    assert main(["reproduce", "learning_curves", "--quick", "--out", "hsinb-results"]) == 1
    assert "holds a full run" in capsys.readouterr().err and path.read_bytes() == before
    path.write_bytes(before.replace(b'"cpu_seconds": ', b'"cpu_seconds": 1'))
    assert main(["reproduce", "learning_curves", "--recorded"]) == 1
    assert "a run of your own" in capsys.readouterr().err


def test_one_broken_experiment_does_not_stop_the_rest(no_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(learning_curves, "run", lambda lab: 1 / 0)
    assert main(["reproduce", "learning_curves", "claims"]) == 1
    assert "learning_curves: ZeroDivisionError" in capsys.readouterr().err
    assert (tmp_path / "hsinb-results" / "claims" / "verdicts.tex").exists()


def test_the_list_and_a_misspelt_name(no_data, tmp_path, capsys):
    assert main(["reproduce", "--list"]) == 0
    listed = dict(re.findall(r"(?m)^(\w+)  \((.+)\)$", capsys.readouterr().out))
    assert list(listed) == list(experiments())
    assert listed["leaderboard"].startswith(
        f"{hsinb.load_record('leaderboard').about['cpu_seconds'] / 60:.0f} min; figures 6.7."
    )
    assert all("figure" in text or "tables in" in text for text in listed.values())
    assert main(["reproduce", "leekage"]) == 1
    assert "Choose from" in capsys.readouterr().err and not list(tmp_path.iterdir())


def test_a_record_counts_the_time_of_reused_runs(tmp_path):
    labs = Lab("first", cache=tmp_path), Lab("again", cache=tmp_path)
    first, again = (lab.runs({"SVM": hsinb.svm_baseline()}, splits="per_class_30") for lab in labs)
    assert labs[0].seconds_elsewhere == 0 and all(run.reused for run in again)
    assert 0 < labs[1].seconds_elsewhere < sum(run.cpu_seconds for run in first)


def test_absent_masks_and_scenes_are_listed_as_not_run(no_data):
    lab = Lab("x")
    assert [name for name, *_ in lab.scenes("salinas", "indian_pines")] == ["indian_pines"]
    assert {run.protocol for run in lab.runs({}, splits=["disjoint", "per_class_5"])} == {"per_class_5"}
    assert lab.record.about["not_run"] == ["salinas", "indian_pines disjoint"]
    with pytest.raises(FileNotFoundError, match="not on this machine"):
        lab.load("trento")


def test_scenes_and_masks_run_when_present(shared, monkeypatch):
    monkeypatch.setenv("HSINB_DATA", str(shared / "scenes"))
    lab = Lab("x")
    assert [name for name, *_ in lab.scenes("salinas_a", "potsdam")] == ["salinas_a", "potsdam"]
    (control,) = lab.runs({}, splits="fixed_695")
    assert (control.split.train > 0).sum() == 669 and control.scores.oa == pytest.approx(0.921, abs=0.003)
    assert lab.record.about["not_run"] == [] and "fixed_695" in lab.record.about["data"]["indian_pines"]


RECORDED = sorted(path.parent.name for path in shipped("data", "results").glob("*/record.json"))


@pytest.mark.parametrize("name", RECORDED)
def test_a_shipped_record_is_a_full_run_of_an_experiment(name):
    record = hsinb.load_record(name)
    assert name in experiments() and record.tables and not record.about["quick"] and not record.about["failures"]


def test_no_claim_has_two_verdicts_and_the_shipped_table_is_current():
    ids = [i for record in map(hsinb.load_record, RECORDED) if "claims" in record.tables for i in record["claims"].id]
    assert len(ids) == len(set(ids)) and set(ids) <= set(CLAIMS)
    table = hsinb.load_record("claims")["verdicts"]
    assert table.equals(gather_claims()[table.columns]), "run: hsinb reproduce claims --out data/results --record-only"


def test_published_figures_name_their_protocol_and_source():
    assert published().notna().all(axis=None)
    assert published("indian_pines", ["JSaCR"]).published_oa.tolist() == [99.23]


def test_the_results_page_and_the_readme_show_the_records():
    script = runpy.run_path(str(shipped("dev", "results_page.py")))
    for page in script["PAGES"]:
        assert script["filled"](page) == page.read_text(encoding="utf-8"), "run: python dev/results_page.py"


def test_the_leaderboard_has_every_classifier():
    public = {name: getattr(hsinb, name) for name in hsinb.__all__}
    names = {name for name, c in public.items() if isinstance(c, type) and issubclass(c, hsinb.SceneClassifier)}
    tables = hsinb.load_record("leaderboard")["all_methods"], hsinb.load_record("rivals")["scores"]
    listed = {method.split(" (")[0] for table in tables for method in table.method}
    assert names - listed <= {"SceneClassifier", "PerPixel", "NearestLabel", "ImageNetViT", "PatchClassifier"}


def test_the_readme_shows_the_clustering_controls():
    readme = shipped("README.md").read_text(encoding="utf-8").replace("`", "")
    clusters = format_table(hsinb.load_record("clustering")["accuracy"]).set_index("method").indian_pines
    for method in ("S2ESCC", "k-means on untrained features", "k-means on coordinates (control)"):
        assert f"{clusters[method]}%" in readme


def test_renewing_a_method_keeps_the_other_rows_and_says_when_each_was_run(no_data):
    lab = Lab("leaderboard")
    lab.earlier, lab.methods = hsinb.load_record("leaderboard"), ["SVM"]
    with pytest.raises(ValueError, match="not all in HSINB_DATA"):
        leaderboard.run(lab)
    old = lab.earlier["main"]
    leaderboard._table(lab, "main", old[old.method == "SVM"].assign(blocks=1.0), "")
    pd.testing.assert_frame_equal(lab.record["main"], old.assign(blocks=old.blocks.mask(old.method == "SVM", 1.0)))
    lab.runs({"SVM": hsinb.svm_baseline()}, "slovenia_t2", "per_class_5")
    leaderboard._note_dates(lab)
    now, before = lab.record.about["last_run"], lab.earlier.about["last_run"]
    assert now["SVM"].startswith(str(date.today())) and now["HybridSN"] == before["HybridSN"]
    assert [entry["data"] for entry in lab.record.about["runs"] if "SVM" in entry["models"]] == ["slovenia_t2"]
    assert main(["reproduce", "leakage", "--methods", "SVM"]) == 1


def test_rows_are_not_kept_beside_rows_of_changed_data():
    lab = Lab("leaderboard")
    lab.earlier, lab.methods = hsinb.load_record("leaderboard"), ["SVM"]
    lab.earlier.about["data"] = {"slovenia_t2": {"scene": "another"}}
    with pytest.raises(ValueError, match="slovenia_t2 differs"):
        leaderboard._check_renewal(lab, lab.earlier, leaderboard.MAIN)
    lab.methods = leaderboard.MAIN  # no row on that scene is kept
    leaderboard._check_renewal(lab, lab.earlier, leaderboard.MAIN)
