"""Cubes that are valid but easily misread: each must give what the clean cube gives, or say why not."""

import errno
import pickle
import struct

import h5py
import numpy as np
import pytest
import rasterio
import tifffile
import xarray
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio.control import GroundControlPoint
from scipy.io import savemat

import hsinb
from hsinb.cli.main import main
from hsinb.core.paths import read_text
from hsinb.core.scene import NoDataWarning
from hsinb.core.wavelengths import match_bands
from hsinb.io.stored import RawWindows

NM = [450, 550, 650, 800, 1600]


@pytest.fixture(params=["envi", "tiff", "npy", "array", "memmap", "xarray"])
def opened(request, tmp_path, envi, tiff):
    """The scene of a cube, by each of the ways in."""

    def open_(cube):
        np.save(tmp_path / "x.npy", cube)
        return {
            "envi": lambda: hsinb.read_scene(envi(cube, layout="bil")),
            "tiff": lambda: hsinb.read_scene(tiff(cube, compress="lzw"), in_memory=True),
            "npy": lambda: hsinb.read_scene(tmp_path / "x.npy"),
            "array": lambda: hsinb.Scene(cube),
            "memmap": lambda: hsinb.Scene(np.load(tmp_path / "x.npy", mmap_mode="r")),
            "xarray": lambda: hsinb.read_scene(xarray.DataArray(cube, dims=("y", "x", "band"))),
        }[request.param]()

    return open_


@pytest.mark.parametrize("dtype, fill", [("u2", 0), ("u2", 65535), ("f4", -0.9999), ("f8", -0.9999), ("f4", 0)])
def test_an_undeclared_border_is_no_data(opened, cube, dtype, fill):
    cube = cube.astype(dtype)
    cube[2, 2, :4], cube[3, 3, 1:] = 0, 65535  # dark water and a bright roof are data
    padded = np.pad(cube, ((0, 1), (2, 0), (0, 0)), constant_values=fill)
    scene = opened(padded)
    assert np.array_equal(scene.valid, np.pad(np.ones((6, 7), bool), ((0, 1), (2, 0))))
    assert np.array_equal(scene.cube[:6, 2:], cube) and np.isnan(scene.cube[6]).all()
    assert f"no-data value: {fill}, assumed" in repr(scene) and (padded[6] == padded.dtype.type(fill)).all()
    assert scene.window(slice(5, 7), slice(1, 3)).valid.tolist() == [[False, True], [False, False]]


def test_a_border_is_found_beside_a_declared_value_and_an_empty_band(envi, cube):
    cube[0], cube[3, 3], cube[..., 2] = 0, -1, -1
    scene = hsinb.read_scene(envi(cube, data_ignore_value=-1))
    assert scene.n_bands == 4 and (~scene.valid).sum() == 8
    assert np.array_equal(np.isfinite(scene.cube).all(axis=2), scene.valid)


def test_what_only_resembles_a_border_is_data(envi, cube):
    stripes = np.repeat([0.0, 1, 2], 20).reshape(6, 2, 5)
    grey, black = cube.copy(), cube.copy()
    grey[0], black[0] = 30, 0
    scenes = [hsinb.Scene(each) for each in (stripes, np.zeros((3, 3, 5)), grey, black[..., :3])]
    scenes += [hsinb.Scene(black, as_is=True), hsinb.Scene(black, valid=np.ones((6, 7)))]
    scenes += [hsinb.Scene(cube).with_cube(black), hsinb.read_scene(envi(black), no_data=np.nan)]
    assert [scene.valid.all() for scene in scenes] == [True] * 8


def test_a_dead_detector_element_is_filled(opened):
    ramps = np.arange(1, 43).reshape(6, 7, 1) * np.arange(100.0, 120)
    cube = ramps.astype("f4")
    cube[:, 3, 8] = cube[1, 1, 4:6] = cube[2, 2, 0] = cube[4, 5, 10:13] = np.nan
    ramps[2, 2, 0] = ramps[2, 2, 1]
    scene = opened(cube)
    assert np.argwhere(~scene.valid).tolist() == [[4, 5]] and np.allclose(scene.spectra(), ramps[scene.valid])
    assert "8 pixels lack a few bands" in repr(scene) and np.isnan(cube[:, 3, 8]).all()
    assert np.array_equal(scene.window(slice(1, 3), slice(3, 4)).cube, np.asarray(scene)[1:3, 3:4])


@settings(max_examples=25)
@given(st.integers(0, 1000))
def test_filling_is_linear_interpolation(seed):
    rng = np.random.default_rng(seed)
    cube = np.where(rng.random((4, 5, 30)) < 0.08, np.nan, rng.random((4, 5, 30)))
    scene = hsinb.Scene(cube)
    assert np.array_equal(scene.valid, np.isnan(cube).sum(axis=2) <= 3)
    for found, given_ in zip(scene.spectra(), cube[scene.valid]):
        known = np.flatnonzero(np.isfinite(given_))
        assert np.allclose(found, np.interp(np.arange(30), known, given_[known]), atol=1e-6)


def test_a_damaged_array_gives_the_clean_map_and_says_so(fields):
    scene, labels = fields
    cube = np.pad(scene.cube, ((2, 2), (2, 2), (0, 0)))
    cube[2:-2, 9, 5] = np.nan
    with pytest.warns(NoDataWarning) as caught:
        classes = hsinb.CRC().fit(cube, np.pad(labels, 2, constant_values=2)).predict(cube)
    assert np.array_equal(classes > 0, np.pad(labels, 2) > 0) and (classes[2:-2, 9] == labels[:, 7]).all()
    assert {"no-data value: 0", "28 pixels lack a"} == {str(each.message)[24:40] for each in caught}


def test_a_model_keeps_what_a_data_array_knows(fields):
    scene, labels = fields
    cube = scene.cube.copy()
    cube[5, 5] = -7
    coords = {"y": 95 - 10.0 * np.arange(28), "x": 5 + 10.0 * np.arange(32), "wavelength": scene.wavelengths / 1000}
    array = xarray.DataArray(cube, coords, attrs={"_FillValue": -7}).transpose("wavelength", "y", "x")
    model = hsinb.CRC().fit(array, labels)
    assert np.allclose(model.wavelengths_, scene.wavelengths) and model.predict(array)[5, 5] == 0
    assert model.fingerprint_[2:8].tolist() == [10, 0, 0, 0, -10, 100]


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"tile": (16, 16)}, {"byteorder": ">"}])
def test_a_tiff_with_a_page_for_each_band(tmp_path, options):
    cube = np.random.default_rng(0).integers(1, 9000, (6, 7, 12)).astype("u2")
    with tifffile.TiffWriter(tmp_path / "x.tif", byteorder=options.pop("byteorder", None)) as file:
        for page in (cube[::2, ::2, 0], *cube.transpose(2, 0, 1)):  # a preview comes first
            file.write(page, **options)
    scene = pickle.loads(pickle.dumps(hsinb.read_scene(tmp_path / "x.tif")))
    assert np.array_equal(scene.cube, cube) and np.array_equal(scene.cube[1:4, 2:5], cube[1:4, 2:5])


def test_pages_keep_their_wavelengths_and_several_cubes_are_refused(tiff, cube):
    for band, nm in enumerate(NM):
        more = {"append_subdataset": "yes"} if band else {}
        path = tiff(cube[..., band], edit=lambda raster, nm=nm: raster.update_tags(1, wavelength=nm), **more)
    scene = hsinb.read_scene(path)
    assert np.array_equal(scene.cube, cube) and scene.wavelengths.tolist() == NM and scene.crs.to_epsg() == 32616
    with pytest.raises(ValueError, match="6 pages with several bands.*gdal_translate"):
        hsinb.read_scene(tiff(cube, append_subdataset="yes"))


def test_a_fourth_band_is_alpha_only_if_it_looks_so(tiff, tmp_path, cube):
    cube = (cube[..., :4] % 250 + 1).astype("u1")
    cube[2, 2, 3] = 0
    scene = hsinb.read_scene(tiff(cube))
    assert np.array_equal(scene.cube, cube) and scene.valid.all()
    with rasterio.open(hsinb.write_scene(tmp_path / "y.tif", scene)) as raster:
        assert "alpha" not in [kind.name for kind in raster.colorinterp] and raster.read_masks().all()
    cube[..., 3] = np.where(cube[..., 3] > 0, 255, 0)
    scene = hsinb.read_scene(tiff(cube))
    assert scene.n_bands == 3 and np.argwhere(~scene.valid).tolist() == [[2, 2]]


def test_bands_with_one_wavelength_are_matched_in_order():
    nm = np.array([400.0, 410, 420, 430, 420, 430, 440])
    second = hsinb.Scene(np.arange(8.0).reshape(1, 1, 8), [390, *nm])
    assert match_bands(second, nm, 7)[0].cube.ravel().tolist() == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize("name", ["m.tif", "m.img"])
@pytest.mark.parametrize("source", ["tiff", "envi"])
def test_control_points_reach_windows_and_written_files(tmp_path, tiff, envi, cube, source, name):
    points = [(0, 0, -87.0, 40.5), (0, 7, -86.9, 40.51), (6, 0, -87.01, 40.4)]
    if source == "tiff":
        path = tiff(cube, transform=None, crs="EPSG:4326", gcps=[GroundControlPoint(*point) for point in points])
    else:
        path = envi(cube, "geo points = {" + ", ".join(f"{c + 1}, {r + 1}, {y}, {x}" for r, c, x, y in points) + "}")
    part = hsinb.read_scene(path).window(slice(1, 5), slice(2, 7))
    expected = [(row - 1, col - 2, x, y) for row, col, x, y in points]
    with rasterio.open(hsinb.write_map(tmp_path / name, np.ones((4, 5), int), part)) as raster:
        assert np.allclose([(p.row, p.col, p.x, p.y) for p in raster.gcps[0]], expected)
    again = hsinb.read_scene(hsinb.write_scene(tmp_path / f"cube_{name}", part.map_spectra(np.sqrt)))
    assert np.allclose([(p.row, p.col, p.x, p.y) for p in again.gcps], expected) and again.crs.to_epsg() == 4326


def test_envi_holds_control_points_in_degrees(tmp_path, cube):
    scene = hsinb.Scene(cube, crs="EPSG:32616", gcps=[GroundControlPoint(0, 0, 500000, 0)])
    (point,) = hsinb.read_scene(hsinb.write_scene(tmp_path / "x.hdr", scene)).gcps
    assert np.allclose((point.x, point.y), (-87, 0))


@pytest.mark.parametrize(
    "name, world", [("m.tif", "m.tfw"), ("m.tif", "m.TFW"), ("m.tif", "m.tifw"), ("m.tif", "m.wld"), ("m.png", "m.pgw")]
)
def test_an_old_world_file_does_not_place_a_new_map(tmp_path, name, world):
    hsinb.write_map(tmp_path / name, [[1, 2]])
    (tmp_path / world).write_text("5\n0\n0\n-5\n100\n200\n")
    assert hsinb.read_scene(tmp_path / name).transform.a == 5
    assert hsinb.read_scene(hsinb.write_map(tmp_path / name, [[1, 2]])).transform is None


def test_only_the_replaced_rasters_sidecars_go(tmp_path):
    own, others = ["m.tif.vat.dbf", "m.tif.ovr", "m.tfw"], ["m.jpg", "m.wld", "m.pgw", "m.tab", "m.dbf", "m.prj"]
    for name in own + others:
        (tmp_path / name).write_text("old")
    hsinb.write_map(tmp_path / "m.tif", [[1, 2]])
    assert {path.name for path in tmp_path.iterdir()} == {"m.tif", "m.tif.aux.xml", *others}


@pytest.mark.parametrize("units, per_degree", [("Degrees", 1), ("Minutes", 60), ("Seconds", 3600)])
def test_envi_angles_in_parts_of_a_degree(envi, cube, units, per_degree):
    numbers = ", ".join(str(degrees * per_degree) for degrees in (-87, 40, 0.5, 0.5))
    path = envi(cube, f"map info = {{Geographic Lat/Lon, 1, 1, {numbers}, WGS-84, units={units}}}")
    transform = hsinb.read_scene(path).transform
    with rasterio.open(path.with_suffix(".img")) as raster:
        assert transform.almost_equals(raster.transform) and np.allclose(transform @ (2, 2), (-86, 39))


@pytest.mark.parametrize(
    "others, nm",
    [
        ({"lambda": [0.1, 1, 10]}, None),
        ({"lambda": [1e-3, 1e-2, 0.1, 1, 10]}, None),
        ({"lambda": [9.0, 4, 2, 1, 0.5], "nRow": [1, 2]}, None),
        ({"lambda": NM}, NM),
        ({"lambda": [1, 2], "wl": NM}, NM),
    ],
)
def test_a_matlab_lambda_is_wavelengths_only_if_it_could_be(tmp_path, cube, others, nm):
    savemat(tmp_path / "x.mat", {"cube": cube, **others})
    assert np.array_equal(hsinb.read_scene(tmp_path / "x.mat").wavelengths, nm)


def matlab_object(name, kind):
    """A MATLAB 5 variable of the opaque class, in which MATLAB saves a string or a table."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def matrix(class_, *parts):
        return element(14, element(6, struct.pack("<II", class_, 0)) + b"".join(parts))

    handle = matrix(13, element(5, struct.pack("<ii", 6, 1)), element(1, b""), element(6, bytes(24)))
    return matrix(17, element(1, name), element(1, b"MCOS"), element(1, kind), handle)


@pytest.mark.parametrize("version", [5, 7.3])
def test_matlab_strings_and_tables_are_passed_over(tmp_path, cube, version):
    path, labels = tmp_path / "x.mat", cube[..., 0] % 3
    if version == 5:
        savemat(path, {"cube": cube, "gt": labels})
        saved = path.read_bytes()
        objects = matlab_object(b"wavelength", b"string") + matlab_object(b"plots", b"table")
        path.write_bytes(saved[:128] + objects + saved[128:])
    else:
        with h5py.File(path, "w", userblock_size=512) as file:
            file["cube"], file["gt"], file["wavelength"] = cube.T, labels.T, np.ones((1, 6), "u4")
            file["wavelength"].attrs["MATLAB_class"] = np.bytes_("string")
    scene = hsinb.read_scene(path)
    assert np.array_equal(scene.cube, cube) and scene.wavelengths is None
    assert np.array_equal(hsinb.read_labels(path, scene), labels)


@pytest.mark.parametrize(
    "encoding, names",
    [
        ("gbk", ["小麦", "玉米", "水体"]),
        ("gbk", ["林地", "水稻"]),
        ("shift_jis", ["コムギ", "イネ"]),
        ("shift_jis", ["水田", "森林", "市街地"]),
        ("cp1252", ["Forêt", "Blé"]),
        ("cp1252", ["Gewässer", "Grünland", "Straße"]),
        ("cp1252", ["Algodão", "Água"]),
        ("cp1252", ["Maïs"]),
        ("cp1252", ["Céréales", "Île"]),
        ("latin-1", ["5 µm", "20°C"]),
        ("utf-8", ["Forêt", "森"]),
        ("utf-16", ["Forêt", "森"]),
        ("utf-16-le", ["Wheat", "Forêt"]),
    ],
)
def test_class_names_in_a_header_of_any_usual_encoding(envi, encoding, names):
    path = envi(np.arange(len(names) + 1, dtype="u1")[None, :, None], f"class names = {{None, {', '.join(names)}}}")
    path.write_bytes(path.read_text("utf-8").encode(encoding))
    assert list(hsinb.read_labels(path).names.values()) == names


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), max_size=12))
def test_utf_8_is_never_taken_for_anything_else(tmp_path_factory, name):
    path = tmp_path_factory.getbasetemp() / "names.txt"
    path.write_text(text := f"ENVI\nclass names = {{Unclassified, {name}}}\n", "utf-8")
    assert read_text(path) == text


def test_a_cube_with_its_bands_first_is_refused_by_its_axis_order(tmp_path, monkeypatch, capsys, cube):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", cube.transpose(2, 0, 1))
    np.save("gt.npy", labels := cube[..., 0] % 3)
    scene, cause = hsinb.read_scene("x.npy"), r"\(bands, rows, cols\).*transpose\(1, 2, 0\)"
    with pytest.raises(ValueError, match=cause):
        hsinb.read_labels("gt.npy", scene)
    with pytest.raises(ValueError, match=cause):
        hsinb.CRC().fit(scene, labels)
    for line in ("info x.npy --labels gt.npy", "classify x.npy --labels gt.npy -o m.tif"):
        assert main(line.split()) == 1 and "(bands, rows, cols)" in capsys.readouterr().err


@pytest.mark.parametrize("error", [MemoryError(), OSError(errno.ENOMEM, "Cannot allocate memory")])
def test_running_out_of_memory_is_not_blamed_on_the_file(envi, cube, monkeypatch, capsys, error):
    def fail(*_):
        raise error

    monkeypatch.setattr(RawWindows, "_mapped", fail)
    with pytest.raises(MemoryError, match="^Memory ran out while reading x.hdr"):
        hsinb.read_scene(path := envi(cube))
    assert main(["info", str(path)]) == 1 and "error: Memory ran out while reading" in capsys.readouterr().err
