import json
import struct

import numpy as np
import pytest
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


def test_raster_no_data_is_unlabelled(tiff, placed):
    ids = boxes_as(1, 2, -1).astype("i2")
    assert np.array_equal(hsinb.read_labels(tiff(ids, nodata=-1), placed[0]), ids.clip(0))
    with pytest.raises(ValueError, match="If -1 means unlabelled"):
        hsinb.read_labels(tiff(ids), placed[0])
    assert np.array_equal(hsinb.read_labels(tiff(ids), no_data=-1), ids.clip(0))


def test_rasters_that_do_not_fit_are_refused(tmp_path, tiff, placed):
    scene, ids = placed[0], boxes_as(1, 2, 3).astype("u1")
    np.save(tmp_path / "t.npy", ids.T)
    for path, message in [
        (tmp_path / "t.npy", r"\(32, 28\).*\(28, 32\).*transposed"),
        (tiff(ids, "far.tif", transform=Affine(20, 0, 1000, 0, -20, 1000)), "miss the scene"),
        (tiff(ids.clip(0, 1), "one.tif"), "single class"),
        (tiff(ids / 2, "half.tif"), "whole numbers"),
        (tiff(np.dstack([ids] * 3), "rgb.tif"), "3 bands"),
    ]:
        with pytest.raises(ValueError, match=f"{path.name}.*{message}"):
            hsinb.read_labels(path, scene)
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
        "row,col,class\n3,4,Blé\n20,9,NA\n",
        "# id,row,col,class\n,px,px,\n1,3,4,Blé\0\n# 2,5,5,Rye\n3,20,9,NA\nTotal,23,13,2\n",
        "Visits, May 2019\n\n Class , Column , Row ,\nBlé,4,3,\n,,,\nNA,9.0,20.0,\nTotal: 2,,,\n",
        'sep=;\nid;X (m);Y (m);label;notes\n1;500090,5;4479930,0;Blé;"a; b"\n2;500.190,0;4.479.590;NA;\n',
        'easting,northing,crop\n"500,090","4,479,930",Blé\n"500,190","4,479,590","NA"',
        "x\ty\tspecies\n500080\t4479940\tBlé\n5.0019e5\t4479590\tNA\n",
        "latitude,longitude,class\n{0[1][0]},{0[0][0]},Blé\n{0[1][1]},{0[0][1]},NA\n",
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, placed, text):
    text = text.format(rasterio.warp.transform("EPSG:32616", "EPSG:4326", [500090, 500190], [4479930, 4479590]))
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")):
        (tmp_path / "p.csv").write_text(text, encoding, newline=newline)
        labels = hsinb.read_labels(tmp_path / "p.csv", placed[0])
        assert np.argwhere(labels).tolist() == [[3, 4], [20, 9]] and labels[3, 4] == 1
        assert labels.names == {1: "Blé", 2: "NA"} and labels.fields is None


@pytest.mark.parametrize(
    "text, message",
    [
        ("3,4,1\n5,6,2", "no header row"),
        ("row,col,class", "no points"),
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
