import gzip
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio

import hsinb
from hsinb.core import cubes, mask_and_scale
from hsinb.io import stored

NM = [450, 550, 650, 800, 1600]
LIST = "wavelength = {450, 550, 650, 800, 1600}"
UTM = "UTM, 1, 1, 500000, 4480000, 20, 20, 16, North, WGS-84, units=Meters"


@pytest.mark.parametrize(
    "data, header",
    [("x" + end, "x.hdr") for end in ("", ".img", ".raw", ".dat", ".bil", ".bin")]
    + [("x.img", "x.img.hdr"), ("X.RAW", "x.Hdr"), ("a.b [1].dat", "a.b [1].hdr"), ("a.b", "a.b.hdr")],
)
def test_either_path_gives_the_scene(envi, cube, data, header):
    path = envi(cube, data=data, header=header)
    for given in (path, str(path.with_name(data))):
        assert np.array_equal(hsinb.read_scene(given).cube, cube)


def test_a_missing_or_ambiguous_partner_is_named(envi, cube):
    path = envi(cube)
    path.with_suffix(".dat").write_bytes(cube.tobytes())
    with pytest.raises(ValueError, match="any of x.img, x.dat"):
        hsinb.read_scene(path)
    with pytest.raises(OSError, match="no data file beside y.hdr"):
        hsinb.read_scene(path.rename(path.with_name("y.hdr")))
    with pytest.raises(ValueError, match="no ENVI header x.hdr"):
        hsinb.read_scene(path.with_suffix(".img"))
    with pytest.raises(FileNotFoundError):
        hsinb.read_scene(path)


@pytest.mark.parametrize("layout", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("dtype", ["u1", ">i2", "<u2", ">i4", "<u4", ">f4", "<f8", "<i8", ">u8"])
def test_layouts_and_types(envi, cube, layout, dtype):
    cube = (cube % 250).astype(dtype)
    scene = hsinb.read_scene(envi(cube, layout=layout, interleave=layout.title(), before=b"odd"))
    assert np.array_equal(scene.cube, cube) and np.asarray(scene.cube).dtype == np.float32
    assert np.array_equal(scene.cube[1:5:2, 2:6, 1:], cube[1:5:2, 2:6, 1:])


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("latin-1"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.upper().encode(),
        lambda text: text.replace("bsq", '"bsq" # by band').encode(),
        lambda text: text.replace("\n", "\n; bands = 9 {\n").encode(),
        lambda text: text.replace("\n", " ; a remark\n").encode(),
        lambda text: text.replace(", ", ", ; 7, 8 }\n; 0.3,\n").encode(),
        lambda text: text.replace("}", ",\n}").encode(),
        lambda text: text.replace("= {", "=\n\n{").encode(),
        lambda text: text.replace(" = ", "\t=").encode(),
        lambda text: text.replace("ENVI", "ENVI\nfwhm =\nbbl = {}\ndata ignore value =\nmap info = { }").encode(),
        lambda text: text.replace("ENVI", "ENVI\ndescription = {" + "long " * 9000 + "}").encode(),
        lambda text: text.replace("ENVI", "ENVI\ndescription = {a {b};\nbands = 2\n}").encode(),
    ],
)
def test_headers_as_people_save_them(envi, cube, change):
    path = envi(cube, "wavelength units = µm\nwavelength = {0.45, 0.55, 0.65, 0.8, 1.6}\nmap info = {" + UTM + "}")
    text, _, place = path.read_text(encoding="utf-8").rpartition("\n")
    path.write_bytes(change(text + "\n" + place))
    scene = hsinb.read_scene(path)
    assert np.array_equal(scene.cube, cube) and scene.wavelengths.tolist() == NM
    assert scene.crs.to_epsg() == 32616 and scene.transform @ (1, 1) == (500020, 4479980)


def test_no_byte_order_is_little_endian(envi, cube):
    scene = hsinb.read_scene(envi(cube, byte_order=None))
    assert np.array_equal(scene.cube, cube) and "little-endian assumed" in repr(scene)


@pytest.mark.parametrize(
    "keys, message",
    [
        ({"interleave": None}, "interleave"),
        ({"interleave": "bpi"}, "interleave.*bpi"),
        ({"lines": 7}, "490 bytes.*holds 420"),
        ({"lines": 5}, "350 bytes.*holds 420"),
        ({"data_type": 1}, "210 bytes.*holds 420"),
        ({"lines": 10**12, "samples": 10**12}, "holds 420"),
        ({"lines": 10**12, "file_compression": 1}, "limit for gzip"),
        ({"file_compression": 1}, "damaged"),
        ({"lines": -6}, "lines"),
        ({"bands": "five"}, "bands"),
        ({"bands": None}, "no `bands`"),
        ({"data_type": 6}, "data type"),
        ({"byte_order": 2}, "byte order"),
        ({"text": "bands = 4"}, "more than once"),
        ({"text": "wavelength = {450, 550}"}, "2 wavelengths for 5 bands"),
        ({"text": "wavelength = {450, 550"}, "never closed"),
        ({"text": "bbl = {1, 0}"}, "bbl"),
        ({"text": "bbl = {0, 0, 0, 0, 0}"}, "every band"),
        ({"text": "reflectance scale factor = 10,000"}, "one number"),
        ({"text": "map info = {UTM, 1, 1}"}, "map info"),
        ({"text": "major frame offsets = {4, 0}"}, "not supported"),
    ],
)
def test_a_wrong_header_is_refused_by_name(envi, cube, keys, message):
    with pytest.raises(ValueError, match=f"^x.hdr.*{message}"):
        hsinb.read_scene(envi(cube, **keys))


def test_padding_and_gzip(envi, cube):
    assert np.array_equal(hsinb.read_scene(envi(cube, after=bytes(16))).cube, cube)
    data = envi(cube, layout="bil", before=b"head", file_compression=1).with_suffix(".img")
    data.write_bytes(gzip.compress(data.read_bytes()))
    assert np.array_equal(hsinb.read_scene(data).cube, cube)


@pytest.mark.parametrize(
    "text",
    [
        LIST,
        LIST + "\nwavelength units = Nanometer",
        LIST + "\nwavelength units = Micrometers",
        "wavelength = {.45, .55, .65, .8, 1.6}\nwavelength units = Unknown",
        "wavelength = {4500, 5500, 6500, 8000, 16000}\nwavelength units = Angstroms",
        "wavelength units = Wavenumber\nwavelength = {" + ", ".join(str(1e7 / nm) for nm in NM) + "}",
        *(
            "band names = {" + ", ".join(name.format(i=i, nm=nm, um=nm / 1000) for i, nm in enumerate(NM, 1)) + "}"
            for name in (
                "{nm} Nanometers",
                "Band {i} ({um} Micrometers)",
                "Resize ({i} x.bsq) ({um})",
                "{nm}",
                "B{i}_{nm}nm",
            )
        ),
    ],
)
def test_wavelengths_come_in_nm(envi, cube, text):
    assert np.allclose(hsinb.read_scene(envi(cube, text)).wavelengths, NM)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "wavelength = {1, 2, 3, 4, 5}",
        "band names = {Band 1, Band 2, Band 4, Band 5, Band 7}",
        "band names = {B2, B4, B6, B8, B12}",
    ],
)
def test_band_numbers_are_not_wavelengths(envi, cube, text):
    assert hsinb.read_scene(envi(cube, text)).wavelengths is None


def test_bad_and_empty_bands_go_with_their_wavelengths(envi, cube):
    cube[..., 3] = cube[0, 0, 1] = -9999
    path = envi(cube, LIST + "\nbbl = {1, 0, 1.0, 1, 1}", data_ignore_value=-9999)
    scene = hsinb.read_scene(path)
    assert np.array_equal(scene.cube, cube[..., [0, 2, 4]]) and scene.wavelengths.tolist() == [450, 650, 1600]
    assert scene.valid.all() and "marked as bad: 2" in repr(scene) and "with no data: 4" in repr(scene)
    for given in ([401, 402, 403, 404, 405], [401, 403, 405]):
        assert hsinb.read_scene(path, wavelengths=given).wavelengths.tolist() == [401, 403, 405]
    assert hsinb.read_scene(path, drop_bands=[1]).wavelengths.tolist() == [650, 1600]


@pytest.mark.parametrize(
    "dtype, fill, stated",
    [
        ("i2", -9999, -9999),
        ("u2", 65535, "6.5535e4"),
        ("f4", np.nan, None),
        ("f8", np.inf, "nan"),
        ("f4", -3.4028235e38, "-3.40282e+38"),
        ("f8", -1.7e308, -1.7e308),
        ("f4", -0.1, -0.1),
    ],
)
def test_masking_comes_before_scaling(envi, cube, dtype, fill, stated):
    cube = cube.astype(dtype)
    cube[1, 2] = cube[3, 4, 1] = fill
    text = "data gain values = {1, 2, 3, 4, 5}\ndata offset values = {10, 10, 10, 10, 0}"
    scene = hsinb.read_scene(envi(cube, text, data_ignore_value=stated, reflectance_scale_factor=10000))
    assert np.argwhere(~scene.valid).tolist() == [[1, 2], [3, 4]]
    assert np.array_equal(np.isfinite(scene.cube).all(axis=2), scene.valid)
    assert np.allclose(scene.spectra(), (cube[scene.valid] * [1.0, 2, 3, 4, 5] + [10, 10, 10, 10, 0]) / 10000)
    assert "1 no-data pixels lack only some bands, such as 2" in repr(scene)


def test_one_scale_stated_twice_is_applied_once(envi, cube):
    path = envi(cube, "data gain values = {1e-4, 1e-4, 1e-4, 1e-4, 1e-4}", reflectance_scale_factor=10000)
    assert np.allclose(hsinb.read_scene(path).cube, cube / 10000)


def test_zero_is_no_data_only_in_every_band(envi, cube):
    cube[0, 0] = cube[2, 2, 1] = 0
    assert hsinb.read_scene(envi(cube)).valid.all()  # one black pixel is no border
    for scene in (
        hsinb.read_scene(envi(cube), no_data=0, in_memory=True),
        hsinb.read_scene(envi(cube, data_ignore_value=0)),
    ):
        assert np.argwhere(~scene.valid).tolist() == [[0, 0]] and scene.cube[2, 2, 1] == 0
        assert np.isnan(scene.cube[0, 0]).all()


def test_padding_that_the_header_omits_is_found(envi, cube):
    cube[-1, :3] = -9999
    assert (~hsinb.read_scene(envi(cube)).valid).sum() == 3


@pytest.mark.parametrize("rotation", ["rotation=30", "rotation = 30", "Rotation =30.0"])
def test_a_rotated_map_overlays_its_cube(envi, cube, tmp_path, rotation):
    with rasterio.open(envi(cube, f"map info = {{{UTM}, rotation=30}}").with_suffix(".img")) as raster:
        expected = raster.transform
    scene = hsinb.read_scene(envi(cube, f"map info = {{{UTM}, {rotation}}}"))
    for name in ("map.tif", "map.img"):
        with rasterio.open(hsinb.write_map(tmp_path / name, np.ones((6, 7), int), scene)) as raster:
            assert raster.transform.almost_equals(expected) and expected.b > 0 and raster.crs.to_epsg() == 32616


def test_the_tie_point_lies_at_its_coordinates(envi, cube):
    scene = hsinb.read_scene(envi(cube, "map info = {UTM, 3.5, 2, 1000, 2000, 2, 4, 16, South, WGS-84, rotation=30}"))
    assert np.allclose(scene.transform @ (2.5, 1), (1000, 2000)) and scene.crs.to_epsg() == 32716
    assert "2 x 4" in repr(scene) and scene.transform.is_conformal


@pytest.mark.parametrize("form", ["bsq", "bil", "bip", "band", "pixel"])
def test_windows_agree_across_strips_threads_and_pickles(envi, tiff, monkeypatch, form):
    monkeypatch.setattr(cubes, "STRIP_VALUES", 4000)
    monkeypatch.setattr(stored, "CELL_VALUES", 3000)
    monkeypatch.setattr(stored, "CACHE_BYTES", 25000)
    monkeypatch.setattr(stored, "MAPPED_BYTES", 8000)
    monkeypatch.setattr(mask_and_scale, "BLOCK_VALUES", 1500)
    cube = np.random.default_rng(0).integers(1, 99, (40, 30, 20)).astype("i2")
    cube[:35, :, 7] = cube[..., 9] = cube[38, 3] = -1  # band 8 has data only in the last strips
    tiles = {"compress": "lzw", "tiled": True, "blockxsize": 16, "blockysize": 16, "nodata": -1, "interleave": form}
    path = envi(cube, layout=form, data_ignore_value=-1) if len(form) == 3 else tiff(cube, **tiles)
    scene = hsinb.read_scene(path)
    expected = np.delete(np.where(cube < 0, np.nan, cube), 9, axis=2)
    expected[:35, :, 7] = (expected[:35, :, 6] + expected[:35, :, 8]) / 2
    assert np.array_equal(scene.valid, np.isfinite(expected).all(axis=2))
    assert len(packed := pickle.dumps(scene.cube)) < 2000
    lazy = pickle.loads(packed)
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(lambda left: lazy[:, left : left + 10], range(0, 30, 10)))
    assert np.array_equal(np.hstack(parts), expected, equal_nan=True)


def test_a_file_that_changes_is_not_misread(envi, cube):
    scene = hsinb.read_scene(envi(cube))
    envi(cube[:3])
    with pytest.raises(ValueError, match="x.img: the file has changed"):
        scene.spectra()


def test_a_spectral_library_is_not_a_scene(envi, cube):
    text = "file type = ENVI Spectral Library\nspectra names = {soil, leaf}\nbbl = {1, 1, 1, 1, 0}\n" + LIST
    path = envi(cube[0, :2, :, None], text, data="x.sli")
    with pytest.raises(ValueError, match="spectral library of 2"):
        hsinb.read_scene(path)
    spectra, names, nm = hsinb.read_library(path)
    assert np.array_equal(spectra, cube[0, :2, :4]) and names == ["soil", "leaf"] and nm.tolist() == NM[:4]
