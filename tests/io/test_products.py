import pickle

import h5py
import numpy as np
import pytest
import rasterio
import xarray
from hypothesis import given
from hypothesis import strategies as st

import hsinb
from benchmarks import product_files as made
from hsinb.io.scene_files import cubes_in

NM = np.linspace(400, 2400, 21)  # 1400, 1800 and 1900 lie in the water bands


@pytest.fixture
def truth():
    cube = np.random.default_rng(0).uniform(0.01, 0.8, (9, 140, len(NM)))
    cube[3:5, 6:9] = np.nan
    return cube


@pytest.mark.parametrize(
    "name, options",
    [(name, {}) for name in made.WRITERS]
    + [(name, {"compression": "gzip"}) for name in ("NEON", "EMIT", "PRISMA")]
    + [("EnMAP", {"suffix": ".BSQ"})],
)
def test_a_product_gives_its_reflectance_on_its_grid(tmp_path, truth, name, options):
    scene = hsinb.read_scene(made.WRITERS[name](tmp_path, truth, NM, **options))
    kept = ~np.isin(NM, [1400, 1800, 1900] if name in ("NEON", "EMIT") else [])
    np.testing.assert_allclose(scene.wavelengths, NM[kept])
    np.testing.assert_allclose(np.asarray(scene), truth[..., kept], atol=6e-5)
    window = pickle.loads(pickle.dumps(scene.cube))[2:7, 120:135]
    np.testing.assert_allclose(window, truth[2:7, 120:135, kept], atol=6e-5)
    assert np.array_equal(scene.valid, np.isfinite(truth[..., 0])) and not isinstance(scene.cube, np.ndarray)
    assert scene.crs.to_epsg() == (4326 if name == "EMIT" else made.EPSG)
    assert scene.transform == (made.EMIT_GRID if name == "EMIT" else made.GRID)


def test_enmap_opens_from_its_folder_or_image_and_says_what_is_missing(tmp_path, truth):
    metadata = made.write_enmap(tmp_path, truth, NM)
    (image,) = metadata.parent.glob("*.TIF")
    for path in (metadata.parent, image):
        np.testing.assert_allclose(np.asarray(hsinb.read_scene(path)), truth, atol=6e-5)
    metadata.write_text(metadata.read_text().replace("<GainOfBand>0.0001</GainOfBand>", "", 1))
    with pytest.raises(ValueError, match="METADATA.XML: it describes 20 bands, but the image has 21"):
        hsinb.read_scene(image)
    metadata.rename(metadata := tmp_path / metadata.name)
    assert "is not beside the image" in repr(hsinb.read_scene(image))
    with pytest.raises(FileNotFoundError, match="SPECTRAL_IMAGE"):
        hsinb.read_scene(metadata)


def test_prisma_s_spectrometers_overlap_and_can_be_read_alone(tmp_path, truth):
    path = made.write_prisma(tmp_path, truth, NM)
    np.testing.assert_allclose(np.asarray(hsinb.read_scene(path, variable="SWIR_Cube")), truth[..., 6:], atol=6e-5)
    with h5py.File(path, "r+") as file:
        file.attrs["List_Cw_Swir"] = np.r_[file.attrs["List_Cw_Swir"][:-1], 850]
    np.testing.assert_allclose(hsinb.read_scene(path).cube[0, 0, 4:7], truth[0, 0, [4, 6, 5]], atol=6e-5)
    with h5py.File(path, "r+") as file:
        del file.attrs["Epsg_Code"]
    with pytest.raises(ValueError, match="lacks 'Epsg_Code'"):
        hsinb.read_scene(path)


@given(st.permutations(["y", "x", "wavelength"]), st.sampled_from(["classic", "plain", "gzip"]), st.booleans())
def test_a_cf_cube_in_any_axis_order(tmp_path_factory, dims, kind, timed):
    raw = np.arange(1, 61, dtype=np.int16).reshape(3, 4, 5)
    raw[1, 1] = -1
    coords = {"y": [95.0, 85, 75], "x": [5.0, 15, 25, 35], "wavelength": [0.4, 0.5, 0.6, 0.7, 0.8]}
    attrs = {"scale_factor": 0.01, "add_offset": 2.0, "_FillValue": np.int16(-1), "grid_mapping": "crs"}
    array, system = xarray.DataArray(raw, coords).transpose(*dims), {"crs_wkt": rasterio.CRS.from_epsg(32633).to_wkt()}
    array, path = array.expand_dims("time") if timed else array, tmp_path_factory.mktemp("cf") / "c.nc"
    if kind == "classic":
        xarray.Dataset({"rho": array.assign_attrs(attrs), "crs": ((), 0, system)}).to_netcdf(path, engine="scipy")
    else:
        with h5py.File(path, "w") as file:
            cube = file.create_dataset("data/rho", data=array.values, compression="gzip" if kind == "gzip" else None)
            cube.attrs.update(attrs)
            file.create_dataset("crs", data=0).attrs.update(system)
            for axis, dim in enumerate(dims, int(timed)):
                file.create_dataset(dim, data=coords[dim]).make_scale(dim)
                cube.dims[axis].attach_scale(file[dim])
    scene = hsinb.read_scene(path, variable="rho")
    np.testing.assert_allclose(np.asarray(scene), np.where(raw < 0, np.nan, 2 + raw / 100), rtol=1e-6)
    assert scene.wavelengths.tolist() == [400, 500, 600, 700, 800]
    assert (scene.crs.to_epsg(), scene.transform) == (32633, rasterio.Affine(10, 0, 0, 0, -10, 100))


def test_an_unknown_layout_lists_its_variables_and_unnamed_axes_follow_the_wavelengths(tmp_path, cube):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file["scan/counts"], file["scan/wavelength"] = cube.transpose(2, 0, 1), NM[:5]
    for variable in (None, "other", "wavelength"):
        with pytest.raises(ValueError, match=r"x.h5: .*variable=.*scan/counts \(5 x 6 x 7\), scan/wavelength \(5\)"):
            hsinb.read_scene(path, variable=variable)
    scene = hsinb.read_scene(path, variable="/scan/counts")
    assert np.array_equal(scene, cube) and "axis 1 of 5 x 6 x 7 taken for the bands" in repr(scene)
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(ValueError, match="cut short"):
        hsinb.read_scene(path, variable="counts")


def test_a_folder_s_cubes_are_each_found_once(tmp_path, truth, envi, cube):
    for write in made.WRITERS.values():
        write(tmp_path, truth, NM)
    envi(cube), envi(cube, data="y.raw", header="y.hdr")
    for name in ("notes.txt", "._x.img", "EMIT_L2A_MASK_001.nc", "ENMAP01-QL_VNIR.TIF"):
        (tmp_path / name).touch()
    assert " ".join(path.name[:5] for path in cubes_in(tmp_path)) == "DESIS EMIT_ ENMAP NEON_ PRS_L x.img y.hdr"


def test_the_real_neon_tile(shared):
    scene = hsinb.read_scene(path := shared / "files/neon/ex.h5")
    with h5py.File(path) as file:
        np.testing.assert_allclose(np.asarray(scene), file["SJER/Reflectance/Reflectance_Data"][()] / 1e4, rtol=1e-6)
    assert (scene.crs.to_epsg(), scene.transform) == (32611, rasterio.Affine(1, 0, 257000, 0, -1, 4112000))
    assert 380 < scene.wavelengths[0] < 385 and 2505 < scene.wavelengths[-1] < 2515


def test_the_real_emit_table_puts_each_pixel_at_its_own_latitude_and_longitude(shared, tmp_path):
    (real,) = (shared / "files/emit").glob("*.nc")
    with pytest.raises(ValueError, match=r"mask \(200 x 200 x 8\)"):
        hsinb.read_scene(real)
    assert hsinb.read_scene(real, variable="mask").shape == (318, 354, 8)
    (path := tmp_path / real.name).write_bytes(real.read_bytes())
    with h5py.File(path, "r+") as file:
        file["reflectance"] = np.dstack([file["location/lon"], file["location/lat"]])
    scene = hsinb.read_scene(path)
    rows, cols = np.nonzero(scene.valid)
    off = (scene.spectra() - np.column_stack(scene.transform @ (cols + 0.5, rows + 0.5))) / scene.transform.a
    assert len(rows) == 57130 and scene.crs.to_epsg() == 4326 and np.abs(off).max() < 2
    assert np.abs(off.mean(axis=0)).max() < 0.6, off.mean(axis=0)
