"""Small files in the layouts of NEON, EMIT, PRISMA, EnMAP and DESIS, written without hsinb, for tests and benchmarks.

Each writer takes a folder, (rows, cols, bands) reflectance with NaN for no data, and rising wavelengths in nm, and
returns the path to open. All but EMIT's lie on `GRID` in `EPSG`. Further arguments go to h5py's `create_dataset`.
"""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import rasterio

EPSG, GRID = 32611, rasterio.Affine(30, 0, 257000, 0, -30, 4112000)
EMIT_GRID = rasterio.Affine(0.00054, 0, 61.64, 0, -0.00054, 36.39)


def _integers(cube: np.ndarray, fill: int) -> np.ndarray:
    return np.nan_to_num(np.round(cube * 10_000), nan=fill).astype(np.int16)


def write_neon(folder: Path, cube: np.ndarray, nm: np.ndarray, **storage: Any) -> Path:
    with h5py.File(path := folder / "NEON_D17_SJER_DP3_257000_4111000_reflectance.h5", "w") as file:
        group = file.create_group("SJER/Reflectance")
        group.attrs.update(Band_Window_1_Nanometers=[1340, 1445], Band_Window_2_Nanometers=[1790, 1955])
        values = group.create_dataset("Reflectance_Data", data=_integers(cube, -9999), **storage)
        values.attrs.update(Data_Ignore_Value=-9999.0, Scale_Factor=10_000.0)
        group["Metadata/Spectral_Data/Wavelength"] = nm
        group["Metadata/Coordinate_System/EPSG Code"] = str(EPSG)
        grid = f"UTM, 1.000, 1.000, {GRID.c}, {GRID.f}, 30.0, 30.0, 11, North, WGS-84, units=Meters, 0"
        group["Metadata/Coordinate_System/Map_Info"] = grid
    return path


def write_emit(folder: Path, cube: np.ndarray, nm: np.ndarray, **storage: Any) -> Path:
    """The swath is the cube turned by a right angle, and the lookup table turns it back."""
    rows, cols = np.indices(cube.shape[:2])
    inside, good = np.isfinite(cube).all(axis=2), ~((abs(nm - 1392.5) <= 52.5) | (abs(nm - 1872.5) <= 82.5))
    with h5py.File(path := folder / "EMIT_L2A_RFL_001_20220827T060753_2223904_013.nc", "w") as file:
        swath = np.rot90(np.where(good, np.nan_to_num(cube, nan=0.5), -0.01)).astype(np.float32)
        file.create_dataset("reflectance", data=swath, **storage).attrs["_FillValue"] = np.array([-9999], np.float32)
        for dim, name in zip(file["reflectance"].dims, ("downtrack", "crosstrack", "bands")):
            dim.label = name
        file["location/glt_y"] = np.where(inside, cube.shape[1] - cols, 0).astype(np.int32)
        file["location/glt_x"] = np.where(inside, rows + 1, 0).astype(np.int32)
        file["sensor_band_parameters/wavelengths"] = nm
        file["sensor_band_parameters/wavelengths"].attrs["units"] = "nm"
        file["sensor_band_parameters/good_wavelengths"] = good.astype(np.uint8)
        file.attrs.update(geotransform=EMIT_GRID.to_gdal(), spatial_ref=rasterio.CRS.from_epsg(4326).to_wkt())
    return path


def write_prisma(folder: Path, cube: np.ndarray, nm: np.ndarray, **storage: Any) -> Path:
    """Each spectrometer also gets a band that was not recorded."""
    with h5py.File(path := folder / "PRS_L2D_STD_20201107101404_20201107101408_0001.he5", "w") as file:
        for arm, bands, low, high in (("Vnir", nm < 970, -0.1, 1.0), ("Swir", nm >= 970, -0.2, 1.5)):
            values = np.nan_to_num(np.round((cube[..., bands] - low) / (high - low) * 65535)).astype(np.uint16)
            lines = np.pad(values, ((0, 0), (0, 0), (0, 1)))[..., ::-1].transpose(0, 2, 1)
            file.create_dataset(f"HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/{arm.upper()}_Cube", data=lines, **storage)
            file.attrs[f"List_Cw_{arm}"] = centres = np.r_[0, nm[bands][::-1]]
            file.attrs[f"List_Cw_{arm}_Flags"] = np.uint8(centres > 0)
            file.attrs.update({f"L2Scale{arm}Min": np.float32(low), f"L2Scale{arm}Max": np.float32(high)})
        file.attrs.update(Epsg_Code=EPSG, Product_ULcorner_easting=GRID.c + 15, Product_ULcorner_northing=GRID.f - 15)
    return path


def _write_image(path: Path, cube: np.ndarray) -> None:
    path.parent.mkdir()
    rows, cols, bands = cube.shape
    driver = "ENVI" if path.suffix == ".BSQ" else "GTiff"
    with rasterio.open(path, "w", driver, cols, rows, bands, f"EPSG:{EPSG}", GRID, "int16") as raster:
        raster.write(_integers(cube, -32768).transpose(2, 0, 1))


def write_enmap(folder: Path, cube: np.ndarray, nm: np.ndarray, suffix: str = ".TIF") -> Path:
    name = "ENMAP01-____L2A-DT000326721_20170626T102020Z_001_V000204_20200406T201930Z"
    _write_image(folder / name / f"{name}-SPECTRAL_IMAGE{suffix}", cube)
    bands = "".join(
        f'<bandID number="{number}"><wavelengthCenterOfBand>{centre}</wavelengthCenterOfBand>'
        "<GainOfBand>0.0001</GainOfBand><OffsetOfBand>0</OffsetOfBand></bandID>"
        for number, centre in enumerate(nm, 1)
    )
    specific = f"<bandCharacterisation>{bands}</bandCharacterisation><backgroundValue>-32768</backgroundValue>"
    (path := folder / name / f"{name}-METADATA.XML").write_text(f"<level_X><specific>{specific}</specific></level_X>")
    return path


def write_desis(folder: Path, cube: np.ndarray, nm: np.ndarray) -> Path:
    """The bands are described in an ENVI header beside the GeoTIFF."""
    name = "DESIS-HSI-L2A-DT1203190212_025-20191203T021128-V0210"
    _write_image(folder / name / f"{name}-SPECTRAL_IMAGE.tif", cube)
    keys = dict(zip(("lines", "samples", "bands"), cube.shape)) | {"file type": "TIFF", "data ignore value": -32768}
    lists: dict[str, Any] = {
        "wavelength": nm,
        "data gain values": [0.0001] * len(nm),
        "data offset values": [0] * len(nm),
    }
    keys |= {key: "{" + ", ".join(map(str, values)) + "}" for key, values in lists.items()}
    (folder / name / f"{name}-SPECTRAL_IMAGE.hdr").write_text(
        "ENVI\n" + "".join(f"{k} = {v}\n" for k, v in keys.items())
    )
    (path := folder / name / f"{name}-METADATA.xml").write_text("<hsi_doc/>")
    return path


WRITERS: dict[str, Any] = {"NEON": write_neon, "EMIT": write_emit, "PRISMA": write_prisma}
WRITERS |= {"EnMAP": write_enmap, "DESIS": write_desis}
