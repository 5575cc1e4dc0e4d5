import numpy as np
import pandas as pd
import pytest
import rasterio
from scipy.io import savemat
from shapely import box

import hsinb
from hsinb.basics.splits import distance_to
from hsinb.cli import classify, info, predict, suggest
from hsinb.cli.main import build_parser, main
from hsinb.validation.folds import choose_folds


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, placed, vector):
    """Runs a command in a folder that holds c.hdr and f.gpkg, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    hsinb.write_scene("c.hdr", placed[0])
    corners = [(x + dx, y + dy) for y in (0, 14) for x in (0, 16) for dx, dy in ((1, 3), (10, 9))]
    vector(
        [box(x, y, x + 3, y + 3) for x, y in corners], crop=np.repeat(["Wheat", "Maize", "Grass", "Water"], 2).tolist()
    )
    return lambda line: (main(line.split()), *capsys.readouterr())


def test_classify_then_predict(run, placed):
    status, out, _ = run("classify c.hdr --labels f.gpkg -o map.tif --save-model m.hsinb")
    assert status == 0 and "whole polygons held out, buffer 4" in out and "Nearest label (control)" in out
    classes = hsinb.read_labels("map.tif", placed[0])
    assert np.array_equal(classes > 0, placed[0].valid) and classes.names[classes[20, 20]] == "Water"
    for line in ("predict m.hsinb c.hdr -o again.hdr", "predict c.img m.hsinb -o again.hdr --labels f.gpkg"):
        status, out, err = run(line)
        assert status == 0 and "note" not in err and np.array_equal(hsinb.read_labels("again.hdr"), classes)
    assert "OA 100.00%" in out
    assert classify.DEFAULT_MODEL in run("info m.hsinb")[1] and "Water" in run("info map.tif")[1]


def test_settings_reach_the_model_and_notes_are_one_line(run, placed):
    assert (
        run("classify c.hdr -l f.gpkg -o m.png -m crc --set lam=0.5 --set ratio=true --no-score --save-model m")[0] == 0
    )
    assert (hsinb.load_model("m").lam, hsinb.load_model("m").ratio) == (0.5, True)
    hsinb.write_scene("d.tif", hsinb.Scene(placed[0].cube + 0.3, placed[0].wavelengths))
    status, _, err = run("predict m d.tif -o d.png")
    assert status == 0 and err.startswith("hsinb: note: Recalibrated") and err.count("\n") == 1


def test_labels_are_matched_by_name_and_notes_name_the_options(run, placed, vector):
    out = run("classify c.hdr -l f.gpkg -o map.tif -m crc --no-score --save-model m")[1]
    assert "Classes from the field crop" in out
    classes = hsinb.read_labels("map.tif")
    names = {5 - i: name for i, name in classes.names.items()}
    hsinb.write_map("other.tif", hsinb.LabelMap(np.where(classes, 5 - classes, 0), names), placed[0])
    assert "OA 100.00%" in run("predict m c.hdr -o again.tif --labels other.tif")[1]
    vector([box(x, 5, x + 2, 7) for x in (1, 5, 9)], "zero.gpkg", label=[0, 1, 2])
    _, out, err = run("info c.hdr -l zero.gpkg")
    assert "in 3 classes" in out and "--label-zero unlabelled" in err
    assert "in 2 classes" in run("info c.hdr -l zero.gpkg --label-zero unlabelled")[1]


def test_info(run):
    out = run("info c.hdr --labels f.gpkg --drop-bands 1,3-4")[1]
    assert all(text in out for text in ("28 x 32 pixels, 21 bands", "no data: 0.7%", "EPSG:32616", "1, 3-4", "Maize"))


@pytest.mark.parametrize(
    "line, message",
    [
        ("info", "Name a file"),
        ("info none.hdr", "no file none.hdr"),
        ("info two.mat", "Choose one with --variable."),
        ("info --labels two.mat", "Choose one with --label-variable."),
        ("classify c.hdr -l f.gpkg -o c.dat", "c.hdr is an input"),
        ("classify c.img -l f.gpkg -o c.hdr", "c.img is an input"),
        ("classify c.hdr -l f.gpkg -o m.tif --save-model f.gpkg", "f.gpkg is an input"),
        ("classify c.hdr -l f.gpkg -o m.hdr --save-model m.img", "different names"),
        ("classify c.hdr -l f.gpkg -o m.jpg", "Cannot tell the format"),
        ("classify c.hdr -l f.gpkg -o m.tif -m Oracle", "CRC, "),
        ("classify c.hdr -l f.gpkg -o m.tif -m crc --set depth=3", "lam, "),
        ("classify c.hdr -l f.gpkg -o m.tif -m crc --set lam=big", "'lam' parameter"),
        ("classify c.hdr -l f.gpkg -o m.tif --folds 1", "--folds"),
        ("classify c.hdr -l f.gpkg -o m.tif --field kind", "The fields are: crop"),
        ("predict f.gpkg c.hdr -o m.tif", "not an hsinb model"),
    ],
)
def test_errors_are_one_line_and_change_nothing(run, tmp_path, cube, line, message):
    savemat("two.mat", {"a": cube, "b": cube, "c": cube[0], "d": cube[0]})
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, err = run(line)
    assert status == 1 and message in err and err.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("command", [info, classify, predict, suggest])
def test_the_examples_parse(command):
    for example in command.EXAMPLES:
        words = example.split()[1:]
        assert build_parser(words[0]).parse_args(words).run is command.run


def test_one_pixel_a_class_gives_a_map_and_no_score(run, tmp_path):
    (tmp_path / "p.csv").write_text("row,col,class\n5,5,a\n5,25,b\n20,5,c")
    status, out, _ = run("classify c.hdr -l p.csv -o m.tif")
    assert status == 0 and "The map has no score" in out and (tmp_path / "m.tif").exists()


@pytest.mark.parametrize("kind", ["points", "clumps", "full"])
def test_folds_keep_the_buffer_that_they_name(fields, kind):
    labels = fields[1]
    clumps = np.tile(np.pad(np.ones((4, 4), bool), ((5, 5), (6, 6))), (2, 2))
    points = hsinb.random_split(labels, per_class=3, random_state=0).train
    labels = {"points": points, "clumps": hsinb.LabelMap(labels * clumps, fields=labels * clumps), "full": labels}[kind]
    folds, protocol, gap = choose_folds(labels, 5, 4, 0)
    tested = np.concatenate([test for _, test in folds])
    assert len(set(tested)) == len(tested) >= 2 / 3 * (labels > 0).sum() and (f"buffer {gap}" in protocol) == (gap > 0)
    for train, test in folds:
        assert distance_to(np.isin(np.arange(labels.size), train).reshape(labels.shape)).flat[test].min() > gap
    report = hsinb.score_map(hsinb.CRC(), fields[0], labels, 5, 4)
    assert report.scores.oa > 0.9 and ("optimistic" in repr(report)) == (gap < 4) and (kind != "clumps" or gap < 4)


def test_labels_unrelated_to_the_spectra_score_as_chance():
    rng = np.random.default_rng(0)
    polygons = np.kron(np.arange(1, 101).reshape(10, 10), np.ones((4, 4), int))
    cube = rng.normal(size=(101, 8))[polygons] + rng.normal(0, 0.01, (40, 40, 8))
    labels = hsinb.LabelMap(rng.integers(1, 3, 101)[polygons], fields=polygons)
    train, test = hsinb.random_split(labels, 0.3, random_state=0)
    assert hsinb.evaluate(hsinb.svm_baseline().fit(cube, train).predict(cube), test).oa > 0.95
    assert hsinb.score_map(hsinb.svm_baseline(), cube, labels).scores.oa < 0.65


def test_potsdam_from_the_command_line(shared, tmp_path, capsys):
    cube, labels = (shared / "scenes/enmap_potsdam" / name for name in ("enmap_potsdam.tif", "landcover.tif"))
    assert (
        main(["classify", str(cube), "-l", str(labels), "-o", str(tmp_path / "m.tif"), "-m", "CRC", "--folds", "2"])
        == 0
    )
    assert "on 5,672 pixels" in capsys.readouterr().out
    with rasterio.open(cube) as source, rasterio.open(tmp_path / "m.tif") as found:
        assert (found.crs, found.transform, found.shape) == (source.crs, source.transform, source.shape)
        assert np.array_equal(found.read_masks(1), source.read_masks(1))


@pytest.mark.parametrize("name", ["visit.gpkg", "visit.geojson", "visit.csv"])
def test_suggested_points_lie_on_their_pixels_and_are_never_replaced(run, placed, vector, name):
    import pyogrio.raw
    import shapely

    vector([box(0, 0, 32, 14)], "north.gpkg", label=["reachable"])
    line = f"suggest c.hdr -l f.gpkg -o {name} -n 5 -m svm --where north.gpkg"
    assert run(line)[0] == 0
    if name.endswith("csv"):
        x, y, rows, cols = pd.read_csv(name)[["x", "y", "row", "col"]].to_numpy().T
        pd.read_csv(name).assign(**{"class": list("aabbb")}).to_csv("filled.csv", index=False)
        assert np.array_equal(np.nonzero(hsinb.read_labels("filled.csv", placed[0]))[0], np.sort(rows))
    else:
        info, _, points, (_, rows, cols, _) = pyogrio.raw.read(name)
        x, y = shapely.get_coordinates(shapely.from_wkb(points)).T
        assert info["crs"] == "EPSG:32616"
    assert np.array_equal(rasterio.transform.rowcol(placed[0].transform, x, y), [rows, cols])
    assert len(rows) == 5 and rows.max() < 14
    assert not hsinb.read_labels("f.gpkg", placed[0])[rows.astype(int), cols.astype(int)].any()
    assert "exists already" in run(line)[2]


def test_a_folder_goes_on_past_a_bad_file_and_resumes(run, tmp_path, placed):
    run("classify c.hdr -l f.gpkg -o map.tif -m lda --no-score --save-model m")
    (tmp_path / "in").mkdir()
    for name in ("a.tif", "b.hdr", "c.hdr", "c.tif"):
        hsinb.write_scene(f"in/{name}", placed[0])
    (tmp_path / "in/b.img").write_bytes(b"cut short")
    line = "predict m in -o out --confidence sure.tif --resume"
    status, out, err = run(line)
    assert status == 1 and "3 mapped, 0 done before, 1 failed" in out and "Not mapped: b.img" in err
    assert np.array_equal(hsinb.read_labels("out/in_c.tif.tif"), hsinb.read_labels("map.tif"))
    hsinb.write_scene("in/b.hdr", placed[0])
    (tmp_path / "out/a_sure.tif").unlink()
    status, out, _ = run(line)
    assert status == 0 and "2 mapped, 2 done before, 0 failed" in out and (tmp_path / "out/a_sure.tif").exists()
    run("classify c.hdr -l f.gpkg -o map.tif -m crc --no-score --save-model m")
    assert "4 mapped" in run(line)[1] and "0 mapped" in run(line)[1] and "4 mapped" in run(line + " --unknown")[1]
    assert "another folder" in run("predict m in -o in")[2] and "names a folder" in run("predict m in -o x.tif")[2]


def test_several_cubes_are_each_mapped_and_left_out(run, tmp_path, placed):
    scene, labels = placed
    hsinb.write_map("d_labels.tif", labels[2:][::-1])
    hsinb.write_scene("d.tif", hsinb.Scene(scene.cube[2:][::-1], scene.wavelengths))
    status, out, _ = run("classify c.hdr d.tif -l f.gpkg d_labels.tif -o maps -m lda --report r.html")
    assert status == 0 and "whole scenes held out" in out
    assert hsinb.evaluate(hsinb.read_labels("maps/d.tif"), labels[2:][::-1]).oa > 0.9
    assert "whole scenes held out" in (tmp_path / "maps/c_r.html").read_text(encoding="utf-8")
    assert run("classify -l f.gpkg c.hdr -o one.tif -m lda --no-score")[0] == 0
    assert "one for each" in run("classify c.hdr -l f.gpkg d_labels.tif -o one.tif")[2]


def test_a_checked_sample_gives_the_report_its_margins(run, tmp_path, placed):
    run("classify c.hdr -l f.gpkg -o map.tif -m lda --save-model m --report a.html --sample s.csv --per-class 9")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("Among the labels", "On new ground", "ENVI BIP", "field crop", "numpy"))
    points = pd.read_csv("s.csv")
    points["class"] = [placed[1].names[i] for i in placed[1][points["row"], points["col"]]]
    points.to_csv("s.csv", index=False)
    assert run("predict m c.hdr -o map.tif --reference s.csv --report b.html")[0] == 0
    areas = pd.read_csv("b_areas.csv")
    assert areas["Sample"].tolist() == [9] * 4 and areas["± (ha)"].notna().all() and "± (ha)" not in page
    assert areas["Estimated (ha)"].sum() == pytest.approx(0.04 * placed[0].valid.sum())
    assert "exists already" in run("predict m c.hdr -o map.tif --sample s.csv")[2]
    assert "different names" in run("predict m c.hdr -o map.tif --novelty map.tif")[2]


def test_certainty_is_written_tile_by_tile_on_the_scene_s_grid(placed, tmp_path, monkeypatch):
    scene, model = placed[0], hsinb.lda_baseline().fit(*placed)
    expected = {"confidence": model.confidence, "probabilities": model.predict_proba, "novelty": model.novelty}
    expected = {kind: np.atleast_3d(method(scene)) for kind, method in expected.items()}
    monkeypatch.setattr("hsinb.core.tiles.TILE_VALUES", 128 * 100)
    hsinb.write_certainty(model, scene, **{kind: tmp_path / f"{kind}.tif" for kind in expected})
    for kind, values in expected.items():
        with rasterio.open(tmp_path / f"{kind}.tif") as raster:
            np.testing.assert_allclose(raster.read().transpose(1, 2, 0), values, rtol=1e-3, atol=1e-5)
            assert (raster.crs, raster.transform) == (scene.crs, scene.transform)
            assert raster.descriptions == (tuple(placed[1].names.values()) if kind == "probabilities" else (kind,))


def test_the_table_of_objects_can_have_a_row_for_each_polygon(run, vector):
    vector([box(1, 3, 4, 6), box(20, 20, 24, 24)], "plots.gpkg", plot=["north", "south"])
    assert run("classify c.hdr -l f.gpkg -o m.tif -m crc --no-score --objects o.csv --polygons plots.gpkg")[0] == 0
    table = pd.read_csv("o.csv")
    assert table[["label", "class"]].values.tolist() == [["north", "Wheat"], ["south", "Water"]]
    assert table["area"][1] / table["area"][0] == pytest.approx(16 / 9) and set(table["unit"]) == {"hectares"}
