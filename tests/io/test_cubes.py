import pickle
import struct

import h5py
import numpy as np
import pytest
import rasterio
import xarray
from scipy.io import savemat

import hsinb
from hsinb.core.scene import as_scene
from hsinb.io import array_files

NM = [450, 550, 650, 800, 1600]


@pytest.mark.parametrize("where", ["tags", "descriptions", "imagery", "file"])
def test_geotiff_wavelengths_scale_and_no_data(tiff, cube, where):
    def edit(raster):
        raster.scales, raster.offsets = [0.001] * 5, [0.5] * 5
        for band, nm in enumerate(NM, 1):
            if where == "tags":
                raster.update_tags(band, Wavelength=nm / 1000, wavelength_units="Micrometers")
            elif where == "imagery":
                raster.update_tags(band, ns="IMAGERY", CENTRAL_WAVELENGTH_UM=nm / 1000)
            elif where == "descriptions":
                raster.set_band_description(band, f"band {band} ({nm} Nanometers)")
            else:
                raster.update_tags(wavelength=str(NM))

    cube[2, 3] = -1
    scene = hsinb.read_scene(tiff(cube, edit=edit, nodata=-1))
    assert scene.wavelengths.tolist() == NM and np.argwhere(~scene.valid).tolist() == [[2, 3]]
    assert np.allclose(scene.spectra(), cube[scene.valid] * 0.001 + 0.5) and scene.crs.to_epsg() == 32616


@pytest.mark.parametrize("interleave", ["band", "pixel"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"blockysize": 5},
        {"endianness": "big"},
        {"compress": "lzw"},
        {"nbits": 14},
        {"tiled": True, "blockxsize": 16, "blockysize": 16},
        {"sparse_ok": True, "blockysize": 4},
    ],
)
def test_geotiff_layouts(tiff, interleave, options):
    cube = np.random.default_rng(0).integers(1, 9000, (21, 16, 5)).astype("u2")
    cube[4:8] = 0
    scene = hsinb.read_scene(tiff(cube, interleave=interleave, **options))
    assert np.array_equal(scene.cube, cube) and np.array_equal(scene.cube[3:19, 2:9], cube[3:19, 2:9])


def test_a_geotiff_mask_is_no_data(tiff, cube):
    scene = hsinb.read_scene(tiff(cube, edit=lambda raster: raster.write_mask(cube[..., 0] > 3000)))
    assert np.array_equal(scene.valid, cube[..., 0] > 3000)
    assert np.array_equal(scene.window(slice(1, 4), slice(0, 7)).valid, scene.valid[1:4])


def test_a_side_header_serves_a_geotiff_unless_it_has_its_own_data(tiff, envi, cube):
    header = envi(cube, "wavelength = {450, 550, 650, 800, 1600}", reflectance_scale_factor=10, interleave="tif")
    path = tiff(cube)
    assert np.array_equal(hsinb.read_scene(path).cube, cube)
    header.with_suffix(".img").unlink()
    for scene in map(hsinb.read_scene, (path, header)):
        assert scene.wavelengths.tolist() == NM and np.allclose(scene.cube, cube / 10)
    scaled = tiff(cube, edit=lambda raster: setattr(raster, "scales", [0.1] * 5))
    assert np.allclose(hsinb.read_scene(scaled).cube, cube / 10)


def test_a_geotiff_that_claims_an_absurd_size_is_refused(tmp_path):
    layout = {"tiled": True, "blockxsize": 8192, "blockysize": 8192, "sparse_ok": True, "bigtiff": "yes"}
    with rasterio.open(
        tmp_path / "x.tif", "w", "GTiff", 10**5, 10**5, 3, None, rasterio.Affine.scale(2), "uint8", **layout
    ):
        pass
    with pytest.raises(ValueError, match="claims a shape"):
        hsinb.read_scene(tmp_path / "x.tif")


def save_lan(path, cube):
    head = struct.pack("<6shh6xii", b"HEAD74", 2, cube.shape[2], cube.shape[1], cube.shape[0])
    path.write_bytes(head.ljust(128, b"\0") + cube.transpose(0, 2, 1).tobytes())


def save_73(path, **arrays):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.asarray(array).T


SAVERS = {
    "x.lan": save_lan,
    "x.npy": np.save,
    "fortran.npy": lambda path, cube: np.save(path, np.asfortranarray(cube)),
    "x.npz": lambda path, cube: np.savez(path, cube=cube, about=np.array([{}]), gt=cube[..., 0]),
    "x.mat": lambda path, cube: savemat(path, {"cube": cube, "about": "text", "gt": cube[..., 0]}),
    "v73.mat": lambda path, cube: save_73(path, cube=cube, gt=cube[..., 0]),
    "unmix.mat": lambda path, cube: savemat(
        path, {"Y": cube.reshape(-1, 5, order="F").T, "nRow": np.uint8(6), "nCol": np.uint8(7), "nBand": 224}
    ),
    "unmix73.mat": lambda path, cube: save_73(path, Y=cube.reshape(-1, 5, order="F").T, nRow=[[6.0]], nCol=[[7.0]]),
}


@pytest.mark.parametrize("name", SAVERS)
def test_other_formats(tmp_path, cube, name):
    SAVERS[name](tmp_path / name, cube)
    scene = hsinb.read_scene(tmp_path / name, wavelengths=np.divide(NM, 1000))
    assert np.array_equal(scene.cube, cube) and scene.wavelengths.tolist() == NM
    assert scene.crs is None and scene.transform is None


@pytest.mark.parametrize("name", [*SAVERS, "x.tif"])
@pytest.mark.parametrize("kept", [0, 0.1, 0.7])
def test_a_cut_file_is_refused_by_name(tmp_path, tiff, cube, name, kept):
    path = tmp_path / name
    SAVERS.get(name, lambda path, cube: tiff(cube))(path, cube)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"^{name}"):
        hsinb.read_scene(path)


def test_a_large_matlab_cube_is_read_by_window(tmp_path, cube, monkeypatch):
    monkeypatch.setattr(array_files, "MATLAB_VALUES", 10)
    save_73(tmp_path / "x.mat", cube=cube, wavelength=[NM])
    scene = pickle.loads(pickle.dumps(hsinb.read_scene(tmp_path / "x.mat")))
    assert not isinstance(scene.cube, np.ndarray) and scene.wavelengths.tolist() == NM
    assert np.array_equal(scene.cube[1:3, 2:7], cube[1:3, 2:7])


def test_several_cubes_are_listed(tmp_path, cube):
    savemat(tmp_path / "x.mat", {"before": cube, "after": cube + 1})
    with pytest.raises(ValueError, match=r"before \(6 x 7 x 5\), after.*variable="):
        hsinb.read_scene(tmp_path / "x.mat")
    with pytest.raises(ValueError, match="no numeric variable `later`"):
        hsinb.read_scene(tmp_path / "x.mat", variable="later")
    assert np.array_equal(hsinb.read_scene(tmp_path / "x.mat", variable="after").cube, cube + 1)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "pickle.npy", "pickle.npz"])
def test_nothing_is_unpickled(tmp_path, name):
    class Payload:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    objects = np.full((1, 1, 1), Payload())
    if name.startswith("pickle"):
        (tmp_path / name).write_bytes(pickle.dumps(objects))
    else:
        (np.save if name == "x.npy" else np.savez)(tmp_path / name, objects)
    with pytest.raises(ValueError, match=name):
        hsinb.read_scene(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("order", [("y", "x", "wavelength"), ("wavelength", "y", "x"), ("x", "wavelength", "y")])
def test_a_data_array_goes_by_its_names(cube, order):
    coords = {"y": 95 - 10.0 * np.arange(6), "x": 5 + 10.0 * np.arange(7), "wavelength": np.divide(NM, 1000)}
    array = xarray.DataArray(cube, coords, attrs={"_FillValue": cube[1, 1, 1], "crs": "EPSG:32616"}).transpose(*order)
    assert np.array_equal(hsinb.Scene(array).cube, cube)
    for scene in (hsinb.read_scene(array), as_scene(array)):
        assert np.array_equal(scene.spectra(), cube[scene.valid]) and not scene.valid[1, 1]
        assert (
            scene.wavelengths.tolist() == NM and scene.transform @ (0, 0) == (0, 100) and scene.crs.to_epsg() == 32616
        )


def test_what_is_not_a_cube_gets_advice(cube):
    with pytest.raises(ValueError, match="Give three: y, x and band"):
        as_scene(xarray.DataArray(cube, dims=("a", "b", "c")))
    with pytest.raises(ValueError, match="read_scene"):
        hsinb.NearestLabel().fit("flight.hdr", cube[..., 0])
    with pytest.raises(ValueError, match="read_labels"):
        hsinb.NearestLabel().fit(cube, "fields.gpkg")


CENTRES = [400.02, 409.82, 419.625, 1002.5, 2498.96]
TEXTS = [
    "400.02\n409.82\n419.625\n1002.5\n2498.96",
    "400,02\n409,82\n419,625\n1.002,5\n2.498,96\n",
    "Wavelength\n400,020\n409,820\n419,625\n1002,500\n2498,960\n",
    '"400.020"\n"409.820"\n"419.625"\n"1,002.500"\n"2,498.960"\n',
    "{400.02, 409.82, 419.625,\n 1002.5, 2498.96}",
    "0.40002 0.40982 0.419625 1.0025 2.49896",
    "400.02 nm\n409.82 nm\n419.625 nm\n1002.5 nm\n2498.96 nm",
    "band,1,2,3,4,5\nnm,400.02,409.82,419.625,1002.5,2498.96",
    *(
        head
        + "".join(row.format(i=i, nm=nm, de=f"{nm:.3f}".replace(".", ",")) + "\n" for i, nm in enumerate(CENTRES, 1))
        for head, row in [
            ("band,centre_nm\n", "{i},{nm}"),
            ("", "{i},{nm}"),
            ("", "  {nm}   9.78  {i}"),
            ("", "{i} {de}"),
            ("Sensor of 2019;;\n;;\nBand;FWHM (nm);Wellenlänge\n", "{i};10,1;{de}\n;;"),
            ("sep=,\nBand,Detector,Centre,Width\n", '{i},VNIR,"{de}",10'),
            ("# from the maker\nband\tλ (µm)\n".replace("λ", "wavelength"), "B{i}\t{nm}"),
        ]
    ),
]


@pytest.mark.parametrize("text", TEXTS)
def test_wavelength_files_as_people_save_them(tmp_path, cube, text):
    np.save(tmp_path / "x.npy", cube)
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")):
        (tmp_path / "nm.csv").write_text(text, encoding, newline=newline)
        assert np.allclose(
            hsinb.read_scene(tmp_path / "x.npy", wavelengths=tmp_path / "nm.csv").wavelengths, CENTRES, 0
        )


@pytest.mark.parametrize(
    "text, message", [("400\n500\n600", "3 wavelengths"), ("none", "no numbers"), ("1\n2\n3\n4\n5", "band numbers")]
)
def test_a_wrong_wavelength_file_is_refused(tmp_path, cube, text, message):
    np.save(tmp_path / "x.npy", cube)
    (tmp_path / "nm.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        hsinb.read_scene(tmp_path / "x.npy", wavelengths=tmp_path / "nm.csv")
