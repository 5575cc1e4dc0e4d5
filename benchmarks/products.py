"""Reading products, against h5py or rasterio and NumPy doing the same job: `python -m benchmarks.products [SIDE ...]`.

The plain versions know the layout beforehand, load the cube whole and check nothing. Each must give hsinb's values.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
import rasterio

from benchmarks.files import load
from benchmarks.product_files import WRITERS
from benchmarks.timing import run_races

NM = np.linspace(400, 2450, 230)
GOOD = ~((abs(NM - 1392.5) <= 52.5) | (abs(NM - 1872.5) <= 82.5))


def scaled(raw: np.ndarray, fill: int) -> np.ndarray:
    cube = np.ascontiguousarray(raw, np.float32)
    cube[cube == fill] = np.nan
    cube /= 10_000
    return cube


def plain_neon(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        return scaled(file["SJER/Reflectance/Reflectance_Data"][()].compress(GOOD, axis=2), -9999)


def plain_emit(path: Path) -> np.ndarray:
    with h5py.File(path) as file:
        rows, cols = file["location/glt_y"][()], file["location/glt_x"][()]
        cube = file["reflectance"][()].compress(GOOD, axis=2)[rows - 1, cols - 1]
    cube[rows == 0] = np.nan
    return cube


def plain_prisma(path: Path) -> np.ndarray:
    parts = []
    with h5py.File(path) as file:
        for arm in ("Vnir", "Swir"):
            raw = file[f"HDFEOS/SWATHS/PRS_L2D_HCO/Data Fields/{arm.upper()}_Cube"][()][:, :0:-1].transpose(0, 2, 1)
            low, high = file.attrs[f"L2Scale{arm}Min"], file.attrs[f"L2Scale{arm}Max"]
            parts.append(low + raw * ((high - low) / 65535))
    cube = np.ascontiguousarray(np.concatenate(parts, axis=2))
    cube[~raw.any(axis=2)] = np.nan
    return cube


def plain_geotiff(path: Path) -> np.ndarray:
    with rasterio.open(next(path.parent.glob("*IMAGE.[tT]*"))) as raster:
        return scaled(raster.read().transpose(1, 2, 0), -32768)


def main(sides: list[int]) -> None:
    peers = {"NEON": plain_neon, "EMIT": plain_emit, "PRISMA": plain_prisma}
    for side in sides:
        cube = np.random.default_rng(0).random((side, side, len(NM)), np.float32) * 0.8
        cube[: side // 8, : side // 8] = np.nan
        for name, write in WRITERS.items():
            with TemporaryDirectory() as folder:
                path = write(Path(folder), cube, NM, **({"compression": "gzip"} if name == "NEON" else {}))
                ours, theirs = partial(load, path), partial(peers.get(name, plain_geotiff), path)
                np.testing.assert_allclose(ours()[::7, ::7], theirs()[::7, ::7], atol=1e-6)
                peer = "h5py" if name in peers else "rasterio"
                run_races([(f"Open and load, {name}", ours, peer, theirs)], f"{side} x {side} x {len(NM)}")


if __name__ == "__main__":
    main([int(side) for side in sys.argv[1:]] or [100, 800])
