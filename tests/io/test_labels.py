import json
import struct
import warnings
import zipfile

import numpy as np
import pyogrio
import pytest
import rasterio.shutil
import rasterio.warp
from PIL import Image
from rasterio import Affine
from scipy.io import savemat
from shapely import MultiPolygon, Point, box

import hsinb
from hsinb.core.paths import FileWarning

pytestmark = pytest.mark.filterwarnings("error::hsinb.core.paths.FileWarning")
BOXES = [box(1, 2, 5, 6), box(20, 3, 26, 5), box(5, 2, 8, 6)]


def boxes_as(first, second, third):
    ids = np.zeros((28, 32), int)
    ids[2:6, 1:5], ids[3:5, 20:26], ids[2:6, 5:8] = first, second, third
    return ids


@pytest.mark.parametrize("name", ["x.tif", "x.npy", "x.mat", "x.png", "x.gis", "x.hdr"])
def test_rasters_keep_their_ids(tmp_path, tiff, envi, placed, name):
    scene, labels = placed
    ids, path = np.asarray(labels, "u1"), tmp_path / name
    if name == "x.tif":
        tiff(ids.astype("f4"))
    elif name == "x.npy":
        np.save(path, ids.astype(float))
    elif name == "x.mat":
        savemat(path, {"cube": scene.cube, "gt": ids, "colours": np.ones((40, 3))})
    elif name == "x.png":
        image = Image.fromarray(ids)
        image.putpalette(bytes(range(123)))
        image.save(path)
    elif name == "x.gis":
        path.write_bytes(struct.pack("<6shh6xii", b"HEAD74", 0, 1, 32, 28).ljust(128, b"\0") + ids.tobytes())
    else:
        envi(ids[..., None], "class names = {Unclassified, Oats, Wheat}\nclass lookup = {0, 0, 0, 3, 4, 5, 6, 7, 8}")
    found = hsinb.read_labels(path, scene)
    assert np.array_equal(found, labels) and found.classes.tolist() == [2, 5, 9, 40]
    assert (found.colours[2] == "#060708") == (name in ("x.png", "x.hdr"))
    assert found.names[2] == ("Wheat" if name == "x.hdr" else "Class 2")
    data = found.sources[0]
    data.write_bytes(data.read_bytes()[:-30])
    if name != "x.mat":  # its last bytes belong to another variable
        with pytest.raises(ValueError, match=name):
            hsinb.read_labels(path, scene)


def test_a_raster_on_another_grid_is_aligned(tiff, placed):
    scene, labels = placed
    ids, grid = np.asarray(labels, "u1"), scene.transform
    wider = np.pad(ids, ((3, 1), (5, 2)), constant_values=7)
    assert np.array_equal(hsinb.read_labels(tiff(wider, transform=grid @ Affine.translation(-5, -3)), scene), ids)
    finer = ids.repeat(3, 0).repeat(3, 1)
    assert np.array_equal(hsinb.read_labels(tiff(finer, transform=grid @ Affine.scale(1 / 3)), scene), ids)
    shifted = hsinb.read_labels(tiff(ids, transform=grid @ Affine.translation(4, 0)), scene)
    assert np.array_equal(shifted[:, 4:], ids[:, :-4]) and not shifted[:, :4].any()
    degrees, transform = rasterio.warp.reproject(
        finer, src_transform=grid @ Affine.scale(1 / 3), src_crs=scene.crs, dst_crs="EPSG:4326"
    )
    assert np.array_equal(hsinb.read_labels(tiff(degrees[0], crs="EPSG:4326", transform=transform), scene), ids)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    "fill, kind", [(255, "u1"), (65535, "u2"), (-1, "i2"), (-9999, "f4"), (-3.4e38, "f4"), (np.nan, "f4")]
)
def test_a_background_that_is_not_zero(tiff, placed, fill, kind, declared):
    def read(*ids, **options):
        values = np.where(boxes_as(1, 1, 1), boxes_as(*ids), fill).astype(kind)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            labels = hsinb.read_labels(tiff(values, nodata=fill if declared else None), placed[0], **options)
        return labels, " ".join(str(warning.message) for warning in caught)

    labels, said = read(1, 2, 2)
    assert np.array_equal(labels, boxes_as(1, 2, 2)) and ("as unlabelled" in said) == (not declared and fill == fill)
    labels, said = read(0, 1, 2)
    assert np.array_equal(labels, boxes_as(100, 1, 2)) and labels.names[100] == "Class 0" and "the id 100" in said
    assert np.array_equal(read(0, 1, 2, zero="unlabelled")[0], boxes_as(0, 1, 2))
    assert read(0, 1, 2, names={0: "Water", 1: "Oats"})[0].names == {1: "Oats", 2: "Class 2", 100: "Water"}


def test_zero_beside_another_no_data_value(tiff, placed):
    thirds = (np.indices((28, 32))[1] // 11).astype("u1")
    with pytest.raises(ValueError, match='308 pixels that are 0 may be a class.*zero="class"'):
        hsinb.read_labels(tiff(thirds, nodata=255))
    assert hsinb.read_labels(tiff(thirds, nodata=255), zero="class").counts() == {1: 308, 2: 280, 100: 308}
    assert np.array_equal(hsinb.read_labels(tiff(thirds)), thirds)
    for options in ({}, {"nodata": -1}):
        with pytest.warns(FileWarning) as caught:
            labels = hsinb.read_labels(tiff(boxes_as(1, 2, -1).astype("i2"), **options), placed[0])
        assert np.array_equal(labels, boxes_as(1, 2, 0)) and "0 fills 96% of it" in str(caught[-1].message)
    with pytest.raises(ValueError, match="If -2 means unlabelled"):
        hsinb.read_labels(tiff(boxes_as(1, -2, -1).astype("i2")))


def test_a_raster_that_names_its_zero(envi):
    ids = boxes_as(1, 2, 255).astype("u1")[..., None]
    path = envi(ids, "class names = {Unclassified, Oats, Rye}", data_ignore_value=255)
    assert np.array_equal(hsinb.read_labels(path), boxes_as(1, 2, 0))
    path = envi(ids % 255, "class names = {Leer, Hafer, Roggen}\nclass lookup = {0, 0, 0, 3, 4, 5, 6, 7, 8}")
    assert np.array_equal(hsinb.read_labels(path), boxes_as(1, 2, 0))
    path = envi(ids % 255, "class names = {Water, Oats, Rye}")
    with pytest.raises(ValueError, match="it calls 0 `Water`.*zero="):
        hsinb.read_labels(path)
    assert hsinb.read_labels(path, zero="class").names == {1: "Oats", 2: "Rye", 100: "Water"}


def test_255_may_be_a_class(tiff, tmp_path):
    for ids in (boxes_as(255, 255, 255), boxes_as(85, 170, 255)):
        assert np.array_equal(hsinb.read_labels(tiff(ids.astype("u1"))), ids)
    ids = boxes_as(1, 2, 255).astype("u1")
    assert np.array_equal(hsinb.read_labels(tiff(ids), no_data=0), ids)
    assert np.array_equal(hsinb.read_labels(hsinb.write_map(tmp_path / "own.hdr", ids)), ids)
    assert np.array_equal(hsinb.read_labels(hsinb.write_map(tmp_path / "own.png", ids)), ids)


@pytest.mark.parametrize("form", ["QGIS", "ERDAS", "ArcGIS"])
def test_names_in_a_raster_attribute_table(tiff, tmp_path, form):
    names = {0: "Water", 1: "Forêt", 2: "Rye"}
    path = tiff(np.where(boxes_as(1, 1, 1), boxes_as(0, 1, 2), 255).astype("u1"), nodata=255)
    if form == "ArcGIS":
        columns = [np.array([2, 0, 1]), np.array([12.0, 16, 12]), np.array(["Rye", "Water", "Forêt"], object)]
        pyogrio.raw.write(
            tmp_path / "x.tif.vat.dbf", None, columns, ["Value", "Count", "Cover_de"], driver="ESRI Shapefile"
        )
    else:
        fields = [("Wert", 0, 5), ("Farbe", 2, 0), ("Klasse", 2, 2)][form == "ERDAS" :]
        field = '<FieldDefn index="{}"><Name>{}</Name><Type>{}</Type><Usage>{}</Usage></FieldDefn>'
        rows = [(i, "red", name)[form == "ERDAS" :] for i, name in names.items()][:: -1 if form == "QGIS" else 1]
        table = "".join(field.format(i, *each) for i, each in enumerate(fields)) + "".join(
            f'<Row index="{i}">' + "".join(f"<F>{cell}</F>" for cell in row) + "</Row>" for i, row in enumerate(rows)
        )
        band = f'<PAMRasterBand band="1"><GDALRasterAttributeTable>{table}</GDALRasterAttributeTable></PAMRasterBand>'
        (tmp_path / "x.tif.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>", "utf-8")
        if form == "ERDAS":
            rasterio.shutil.copy(path, path := tmp_path / "y.img", driver="HFA")
    with pytest.warns(FileWarning, match="0 is a class"):
        labels = hsinb.read_labels(path)
    assert np.array_equal(labels, boxes_as(100, 1, 2)) and labels.names == {1: "Forêt", 2: "Rye", 100: "Water"}


def test_a_training_and_a_test_map_in_one_file(tmp_path, placed):
    savemat(path := tmp_path / "x.mat", {"input": placed[0].cube, "TR": boxes_as(1, 2, 0), "TE": boxes_as(0, 0, 2)})
    with pytest.warns(FileWarning, match="joined the training map TR and the test map TE.*variable="):
        assert np.array_equal(hsinb.read_labels(path, placed[0]), boxes_as(1, 2, 2))
    assert np.array_equal(hsinb.read_labels(path, placed[0], variable="TR"), boxes_as(1, 2, 0))
    savemat(path, {"TR": boxes_as(1, 2, 1), "TE": boxes_as(0, 0, 2)})
    with pytest.raises(ValueError, match="TR.*TE.*variable="):
        hsinb.read_labels(path, placed[0])


def test_rasters_that_do_not_fit_are_refused(tmp_path, tiff, placed):
    scene, ids = placed[0], boxes_as(1, 2, 3).astype("u1")
    np.save(tmp_path / "t.npy", ids.T)
    for path, message in [
        (tmp_path / "t.npy", r"\(32, 28\).*\(28, 32\).*transposed"),
        (tiff(ids, "far.tif", transform=Affine(20, 0, 1000, 0, -20, 1000)), "miss the scene"),
        (tiff(ids.clip(0, 1), "one.tif"), "single class"),
        (tiff(ids / 2, "half.tif"), "whole numbers"),
        (tiff(np.dstack([ids] * 5), "cube.tif"), "5 bands"),
    ]:
        with pytest.raises(ValueError, match=f"{path.name}.*{message}"):
            hsinb.read_labels(path, scene)
    assert np.array_equal(hsinb.read_labels(tiff(np.dstack([ids] * 3), "greys.tif"), scene), ids)
    assert hsinb.read_labels(tmp_path / "one.tif", scene, single_class=True).classes.tolist() == [1]


@pytest.mark.parametrize("name, crs", [("f.gpkg", "EPSG:3857"), ("f.shp", "EPSG:32616"), ("f.geojson", "EPSG:4326")])
def test_polygons_are_reprojected_and_keep_their_identity(vector, placed, name, crs):
    path = vector(BOXES, name, crs, id=[1, 2, 3], Crop=["Blé, dur", "Avoine", "Blé, dur "], area=[0.5, 1.5, 2.5])
    labels = hsinb.read_labels(path, placed[0])
    assert np.array_equal(labels, boxes_as(2, 1, 2)) and labels.names == {1: "Avoine", 2: "Blé, dur"}
    assert np.array_equal(labels.fields, boxes_as(1, 2, 3))
    train, test = hsinb.field_split(labels, 0.5, random_state=0)
    assert not set(labels.fields[train > 0]) & set(labels.fields[test > 0])


def test_the_class_field(vector, placed):
    path = vector(BOXES, class_id=[7.0, 40.0, 7.0], class_name=["Oats", "Rye", "Oats"])
    labels = hsinb.read_labels(path, placed[0])
    assert np.array_equal(labels, boxes_as(7, 40, 7)) and labels.names == {7: "Oats", 40: "Rye"}
    path = vector(BOXES, "g.gpkg", level1=["a", "b", "a"], level2=[4, 5, 6])
    with pytest.raises(ValueError, match="level1, level2.*field="):
        hsinb.read_labels(path, placed[0])
    assert np.array_equal(hsinb.read_labels(path, placed[0], field="LEVEL2"), boxes_as(4, 5, 6))
    vector(BOXES, "g.gpkg", layer="more", label=[1, 2, 2])
    with pytest.raises(ValueError, match="g, more.*layer="):
        hsinb.read_labels(path, placed[0])
    assert np.array_equal(hsinb.read_labels(path, placed[0], layer="more"), boxes_as(1, 2, 2))


def test_two_files_can_be_numbered_alike(vector, placed):
    train = hsinb.read_labels(vector(BOXES, label=["Oats", "Rye", "Wheat"]), placed[0])
    path = vector(BOXES[1:], "test.gpkg", label=["Rye", "Wheat"])
    assert hsinb.evaluate(train, hsinb.read_labels(path, placed[0])).oa == 1
    assert hsinb.read_labels(path, placed[0], names=train.names).classes.tolist() == [2, 3]


def test_files_with_their_own_ids_take_the_given_numbering(vector, placed, tmp_path):
    names = {1: "Oats", 2: "Rye", 3: "Wheat"}
    raster = hsinb.write_map(tmp_path / "m.tif", hsinb.LabelMap(boxes_as(1, 2, 1), {1: "Wheat", 2: "oats"}), placed[0])
    for path in (raster, vector(BOXES, class_id=[1, 2, 1], class_name=["Wheat", "oats", "Wheat"])):
        labels = hsinb.read_labels(path, placed[0], names=names)
        assert np.array_equal(labels, boxes_as(3, 1, 3)) and labels.names == names
        with pytest.warns(FileWarning, match="went by id: Wheat as Weizen"):
            assert hsinb.read_labels(path, placed[0], names={1: "Weizen"}).names == {1: "Weizen", 2: "oats"}


@pytest.mark.parametrize(
    "classes, ids, names, message",
    [
        ([0, 1, 2], (100, 1, 2), ["Class 1", "Class 2", "Class 0"], "0 is a class here, and has the id 100"),
        ([0.0, 100.0, 2.0], (1000, 100, 2), ["Class 2", "Class 100", "Class 0"], "has the id 1000"),
        (["3", "12", "mixed"], (3, 12, 101), ["Class 3", "Class 12", "mixed"], r"mixed \(id 101\)"),
        (["wheat", "rye", "NA"], (2, 1, 0), ["rye", "wheat"], "1 of 3 shapes have no class"),
        (["None", "Some", "#N/A"], (1, 2, 0), ["None", "Some"], "1 of 3 shapes have no class"),
        (["Class 10", "Class 2", "None"], (10, 2, 0), ["Class 2", "Class 10"], "1 of 3 shapes have no class"),
    ],
)
def test_every_drawn_class_is_kept_under_its_id(vector, placed, classes, ids, names, message):
    with pytest.warns(FileWarning, match=message):
        labels = hsinb.read_labels(vector(BOXES, label=classes), placed[0])
    assert np.array_equal(labels, boxes_as(*ids)) and list(labels.names.values()) == names


def test_shapes_numbered_from_zero(vector, placed, tmp_path):
    warnings.filterwarnings("ignore", ".*0 is a class")
    path = vector(BOXES, class_id=[0, 1, 2], class_name=["Water", "Oats", "Rye"])
    named = hsinb.read_labels(path, placed[0])
    assert named.names == {1: "Oats", 2: "Rye", 100: "Water"}
    assert np.array_equal(hsinb.read_labels(path, placed[0], zero="unlabelled"), boxes_as(0, 1, 2))
    assert np.array_equal(hsinb.read_labels(path, placed[0], no_data=2), boxes_as(100, 1, 0))
    plain, wide = (hsinb.read_labels(vector(BOXES, f"{i}.gpkg", label=[0, 1, i]), placed[0]) for i in (2, 100))
    assert hsinb.evaluate(named, plain).oa == hsinb.evaluate(np.asarray(plain), plain).oa == 1
    assert hsinb.evaluate(wide, plain).recall == {1: 1, 2: 0, 100: 1}
    (tmp_path / "all.csv").write_text("row,col,class\n0,0,0\n0,1,1\n1,0,2\n1,1,0")
    with pytest.raises(ValueError, match="lists every pixel.*zero="):
        hsinb.read_labels(tmp_path / "all.csv", np.ones((2, 2, 3)))


def test_the_field_that_was_used_is_said(vector, placed):
    assert "from the field `Crop`" in repr(hsinb.read_labels(vector(BOXES, Crop=[1, 2, 1]), placed[0]))
    path = vector(BOXES, "g.gpkg", surveyor=["A", "B", "A"])
    with pytest.warns(FileWarning, match=r"took the field `surveyor` \(A, B\) as the class.*field="):
        hsinb.read_labels(path, placed[0])
    assert hsinb.read_labels(path, placed[0], field="surveyor").field == "surveyor"


@pytest.mark.parametrize("folder", ["plain", "new!;"])
@pytest.mark.parametrize("name", ["f!.shp", "f;2.gpkg", "f!.geojson"])
def test_odd_paths_zipped_folders_and_undeclared_utf8(vector, placed, tmp_path, folder, name):
    written = vector(BOXES, "f." + name.split(".")[1], label=["Blé", "水稻", "Blé"])
    written.with_suffix(".cpg").unlink(missing_ok=True)
    files = list(tmp_path.iterdir())
    (folder := tmp_path / folder).mkdir()
    with zipfile.ZipFile(folder / "all.zip", "w") as archive:
        for file in files:
            moved = file.rename((folder / name).with_suffix(file.suffix))
            archive.write(moved, f"survey 2/{moved.name}")
            archive.writestr(f"__MACOSX/survey 2/._{file.name}", "x")
    for path in (folder / name, folder / "all.zip"):
        labels = hsinb.read_labels(path, placed[0])
        assert np.array_equal(labels, boxes_as(1, 2, 1)) and labels.names == {1: "Blé", 2: "水稻"}


def test_a_shapefile_in_latin_1_with_no_cpg(vector, placed):
    path = vector(BOXES, "f.shp", label=["Bl_", "Rye", "Rye"])
    path.with_suffix(".cpg").unlink()
    path.with_suffix(".dbf").write_bytes(path.with_suffix(".dbf").read_bytes().replace(b"Bl_", b"Bl\xe9"))
    assert hsinb.read_labels(path, placed[0]).names == {1: "Blé", 2: "Rye"}


def test_holes_parts_and_points(vector, placed):
    ring = box(10, 10, 15, 15).difference(box(12, 12, 13, 13))
    shapes = [MultiPolygon(BOXES[:2]), ring, Point(12.5, 12.5), Point(31.9, 27.9)]
    labels = hsinb.read_labels(vector(shapes, label=[1, 2, 3, 3]), placed[0])
    assert labels.counts() == {1: 28, 2: 24, 3: 2} and labels[12, 12] == labels[27, 31] == 3
    assert len(np.unique(labels.fields[labels > 0])) == 5


@pytest.mark.parametrize(
    "shape, name, message, pixels",
    [
        (box(3, 2, 5, 4), "Rye", "overlap on 4 pixels.*Oats and Rye", 24),
        (Point(2.5, 2.5), "Rye", "overlap on 1 pixel", 27),
        (box(90, 2, 95, 4), "Rye", "1 of 3 shapes add no pixel", 28),
        (box(9.1, 9.1, 9.2, 9.2), "Rye", "1 of 3 shapes add no pixel", 28),
        (None, "Rye", "1 of 3 shapes have no valid coordinates", 28),
        (box(9, 9, 10, 10), "", "1 of 3 shapes have no class", 28),
        (box(9, 9, 10, 10), "RYE", "read RYE as Rye", 29),
    ],
)
def test_what_is_left_out_is_said(vector, placed, shape, name, message, pixels):
    with pytest.warns(FileWarning, match=f"f.gpkg.*{message}"):
        labels = hsinb.read_labels(vector([*BOXES[:2], shape], label=["Oats", "Rye", name]), placed[0])
    assert (labels > 0).sum() == pixels and np.array_equal(labels.fields > 0, labels > 0)


def test_spellings_and_gaps_do_not_make_classes(vector, placed):
    labels = hsinb.read_labels(vector(BOXES, label=["Bl\u00e9", "Rye", "Ble\u0301"]), placed[0])
    assert labels.names == {1: "Blé", 2: "Rye"}
    with pytest.warns(FileWarning, match="1 of 3 shapes have no class"):
        assert hsinb.read_labels(vector(BOXES, "g.gpkg", label=["7", "n/a", "40"]), placed[0]).classes.tolist() == [
            7,
            40,
        ]


def test_shapes_that_do_not_fit_are_refused(vector, placed, tmp_path):
    scene = placed[0]
    with pytest.raises(ValueError, match="miss the scene.*EPSG:4326.*EPSG:32616"):
        hsinb.read_labels(vector([box(900, 0, 910, 9)] * 2, "far.gpkg", label=[1, 2]), scene)
    with pytest.raises(ValueError, match=r"single class on the scene \(Oats\)"):
        hsinb.read_labels(vector(BOXES, "one.gpkg", label=["Oats"] * 3), scene)
    path = vector(BOXES, "f.shp", label=[1, 2, 3])
    with pytest.raises(ValueError, match="no georeference"):
        hsinb.read_labels(path, scene.cube)
    with pytest.raises(ValueError, match=r"read_labels\(path, scene\)"):
        hsinb.read_labels(path)
    path.with_suffix(".prj").unlink()
    with pytest.raises(ValueError, match="miss the scene.*crs="):
        hsinb.read_labels(path, scene)
    assert np.array_equal(hsinb.read_labels(path, scene, crs="EPSG:4326"), boxes_as(1, 2, 3))
    path.with_suffix(".dbf").unlink()
    with pytest.raises(OSError, match="f.dbf"):
        hsinb.read_labels(path, scene)


def test_geojson_in_metres_that_names_no_system(vector, placed):
    path = vector(BOXES, "f.geojson", "EPSG:32616", label=[1, 2, 3])
    path.write_text(json.dumps({key: value for key, value in json.loads(path.read_text()).items() if key != "crs"}))
    assert np.array_equal(hsinb.read_labels(path, placed[0]), boxes_as(1, 2, 3))
    point = {"type": "Point", "coordinates": ["500090", "4479930"]}
    path.write_text(json.dumps({"type": "Feature", "properties": {"class": 1}, "geometry": point}))
    with pytest.raises(ValueError, match="no shapes with valid coordinates"), warnings.catch_warnings(action="ignore"):
        hsinb.read_labels(path, placed[0])


def test_envi_regions(tmp_path, placed):
    def ring(side, numbers):
        return f"<{side}><LinearRing><Coordinates>{numbers}</Coordinates></LinearRing></{side}>"

    corners = "500400 4479940 500520 4479940 500520 4479900 500400 4479900 500400 4479940"
    (tmp_path / "r.xml").write_text(f"""<?xml version="1.0" encoding="UTF-8"?><RegionsOfInterest version="1.1">
    <Region name="Wheat" color="255,0,16"><GeometryDef><CoordSysStr>none</CoordSysStr>
      <Polygon>{ring("Exterior", "1 2 5 2 5 6 1 6 1 2")}{ring("Interior", "2 3 3 3 3 4 2 4 2 3")}</Polygon>
    </GeometryDef></Region>
    <Region name="Rye" color="0,255,0"><GeometryDef>
      <CoordSysStr>{placed[0].crs.to_wkt(version="WKT1_ESRI")}</CoordSysStr>
      <Polygon>{ring("Exterior", corners)}</Polygon></GeometryDef>
      <PixelDef><SpatialRef>dims=32,28</SpatialRef><Coordinates>30 1 31 1</Coordinates></PixelDef></Region>
    </RegionsOfInterest>""")
    labels, expected = hsinb.read_labels(tmp_path / "r.xml", placed[0]), boxes_as(1, 2, 0)
    expected[3, 2], expected[1, 30:] = 0, 2
    assert (
        np.array_equal(labels, expected) and labels.names == {1: "Wheat", 2: "Rye"} and labels.colours[1] == "#ff0010"
    )


@pytest.mark.parametrize(
    "text",
    [
        "row,col,class\n3,4,Blé\n20,9,Na\n",
        "# id,row,col,class\n,px,px,\n1,3,4,Blé\0\n# second day\n3,20,9,Na\nTotal,23,13,2\n",
        "Visits, May 2019\n\n Class , Column , Row ,\nBlé,4,3,\n,,,\nNa,9.0,20.0,\nTotal: 2,,,\n",
        'sep=;\nid;X (m);Y (m);label;notes\n1;500090,5;4479930,0;Blé;"a; b"\n2;500.190,0;4.479.590;Na;\n',
        'easting,northing,crop\n"500,090","4,479,930",Blé\n"500,190","4,479,590","Na"',
        "x\ty\tspecies\n500080\t4479940\tBlé\n5.0019e5\t4479590\tNa\n",
        "latitude,longitude,class\n{0[1][0]},{0[0][0]},Blé\n{0[1][1]},{0[0][1]},Na\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, placed, text):
    text = text.format(rasterio.warp.transform("EPSG:32616", "EPSG:4326", [500090, 500190], [4479930, 4479590]))
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")):
        (tmp_path / "p.csv").write_text(text, encoding, newline=newline)
        labels = hsinb.read_labels(tmp_path / "p.csv", placed[0])
        assert np.argwhere(labels).tolist() == [[3, 4], [20, 9]] and labels[3, 4] == 1
        assert labels.names == {1: "Blé", 2: "Na"} and labels.fields is None


@pytest.mark.parametrize(
    "text, message",
    [
        ("3,4,1\n5,6,2", "no header row"),
        ("row,col,class", "no points"),
        ("row,col\n3,4", "only coordinates"),
        ("row,col,class\n3,4,1\n28,6,2", "row 28, column 6 is outside.*from 0"),
        ("row,col,class\n3,four,1\n5,6,2", "line 2: 'four'"),
        ("row,col,class\n3,4,1\n5,,2", "line 3"),
        ("row,col,class\n#DIV/0!,4,1\n5,6,2", "line 2"),
        ("row,col,class\n3,4.5,1\n5,6,2", "line 2.*whole"),
        ("row,col,class\n3,4,Corn, no till\n5,6,Oats", "line 2 has more cells"),
        ("row,col,class\n3,4,1.5\n5,6,2", "whole numbers"),
        ("row,col,class\n3,4,1\n5,6,1", "single class"),
        ("x,y,class\n3,4,1\n5,6,2", "miss the scene"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, placed, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(ValueError, match=f"p.csv.*{message}"):
        hsinb.read_labels(tmp_path / "p.csv", placed[0])


def test_a_row_with_valid_coordinates_is_a_point(tmp_path, placed):
    path, text = tmp_path / "p.csv", "class,row,col\nTotal burn,4,7\nSum 2,5,9\n#A grade,6,2\nTotal,3,3\n"
    for end in ("", "Total,18,21", "Total: 4 points,,", "# checked, twice"):
        path.write_text(text + end)
        assert np.argwhere(hsinb.read_labels(path, placed[0])).tolist() == [[3, 3], [4, 7], [5, 9], [6, 2]]
    path.write_text(text + "# Sum 2,9,9")
    with pytest.warns(FileWarning, match="as comments: 6"):
        assert np.count_nonzero(hsinb.read_labels(path, placed[0])) == 4


def test_map_coordinates_come_before_the_rows_of_a_trial(tmp_path, placed):
    lon, lat = rasterio.warp.transform("EPSG:32616", "EPSG:4326", [500090, 500190], [4479930, 4479590])
    for titles, first, second in [
        ("x,y,easting,northing", "1,1,500090,4479930", "2,1,500190,4479590"),
        ("x,y,lon,lat", f"1,1,{lon[0]},{lat[0]}", f"2,1,{lon[1]},{lat[1]}"),
        ("easting,northing", "500090,4479930", "500190,4479590"),
    ]:
        (path := tmp_path / "p.csv").write_text(f"row,col,{titles},class\n1,1,{first},1\n1,2,{second},2")
        assert np.argwhere(hsinb.read_labels(path, placed[0])).tolist() == [[3, 4], [20, 9]]
        assert np.argwhere(hsinb.read_labels(path, placed[0], crs="pixels")).tolist() == [[1, 1], [1, 2]]
    with pytest.raises(ValueError, match='`easting, northing` and `col, row`.*no georeference.*crs="pixels"'):
        hsinb.read_labels(path, placed[0].cube)
    path.write_text("row,col,x,y,class\n3,4,4.5,3.5,1\n20,9,9.5,20.5,2")
    assert np.argwhere(hsinb.read_labels(path, placed[0].cube)).tolist() == [[3, 4], [20, 9]]
    path.write_text("row,col,x,y,class\n3,4,0.5,1.5,1\n20,9,1.5,1.5,2")
    with pytest.raises(ValueError, match="no georeference"):
        hsinb.read_labels(path, placed[0].cube)


def test_labels_are_the_same_when_laid_out_in_strips(tiff, vector, placed, monkeypatch):
    scene, labels = placed
    finer = np.asarray(labels, "u1").repeat(2, 0).repeat(2, 1)
    raster = tiff(finer, transform=scene.transform @ Affine.translation(1, -2) @ Affine.scale(0.5))
    shapes = [Point(9, 9).buffer(6.3), Point(20.5, 2.5), Point(21.5, 3.5), Point(12, 13).buffer(4.1)]
    drawn = vector(shapes, label=[1, 2, 2, 1])

    def both():
        polygons = hsinb.read_labels(drawn, scene)
        return hsinb.read_labels(raster, scene), polygons, polygons.fields

    whole = both()
    monkeypatch.setattr("hsinb.core.cubes.STRIP_VALUES", 4 * 3 * labels.shape[1])
    assert all(map(np.array_equal, both(), whole))
    assert len(np.unique(whole[2])) == 4  # none, two polygons, and one patch of two points
