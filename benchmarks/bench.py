"""Each step of the bench against the plain library call, on a small and a large scan. `small` runs only the first."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import spectral
from PIL import Image, ImageDraw
from scipy import ndimage
from scipy.signal import savgol_filter
from skimage.filters import threshold_otsu
from sklearn.cross_decomposition import PLSRegression

import hsinb
from benchmarks.timing import Race, run_races


def races(side: int, n_bands: int, folder: Path) -> Iterator[Race]:
    rng, nm = np.random.default_rng(0), np.linspace(950, 1700, n_bands)
    kinds = np.kron(rng.integers(1, 4, (side // 20, side // 20)), np.pad(np.ones((10, 10), int), 5))
    cube = rng.uniform(0.3, 0.6, (4, n_bands)).astype(np.float32)[kinds] * (kinds > 0)[..., None]
    cube += 0.05 + 0.01 * rng.random(cube.shape, np.float32)
    white, dark = (rng.normal(level, 0.01, (50, side, n_bands)).astype(np.float32) for level in (1, 0.02))
    scene, inside = hsinb.Scene(cube, nm), kinds > 0
    seeds, strip = scene.only(inside), scene.window(slice(0, side // 5), slice(None))

    def otsu() -> np.ndarray:
        distances = np.linalg.norm(cube - np.median(cube[0], axis=0), axis=2)
        return distances > threshold_otsu(distances)

    def pls() -> np.ndarray:
        fitted = PLSRegression(5, scale=False).fit(cube[inside], np.eye(4)[kinds[inside], 1:])
        return fitted.predict(cube[inside]).argmax(axis=1)

    def grouped() -> object:
        numbers = ndimage.label(inside)[0][inside]
        return pd.DataFrame(cube[inside]).groupby(numbers).mean(), pd.crosstab(numbers, kinds[inside])

    def drawn() -> np.ndarray:
        pen = ImageDraw.Draw(picture := Image.new("L", (side, side)))
        for shape in json.loads((folder / "mask.json").read_text())["shapes"]:
            pen.rectangle(np.ravel(shape["points"]).tolist(), int(shape["label"]))
        return np.asarray(picture)

    Image.fromarray(np.eye(4, 3, -1, np.uint8)[kinds] * np.uint8(255)).save(folder / "mask.png")
    corners = [(x, y) for x in range(5, side, 20) for y in range(5, side, 20)]
    shapes = [
        {"label": str(kinds[y, x]), "shape_type": "rectangle", "points": [[x, y], [x + 10, y + 10]]} for x, y in corners
    ]
    (folder / "mask.json").write_text(json.dumps({"shapes": shapes}))
    colours, fine = {"red": "a", "lime": "b", "blue": "c"}, np.arange(900.0, 1750)
    library = rng.uniform(0.3, 0.6, (side, len(fine))), ["a", "b"] * (side // 2), fine
    yield from [
        (
            "Reflectance",
            lambda: hsinb.to_reflectance(scene, white, dark),
            "NumPy",
            lambda: (cube - dark.mean(axis=0)) / (white.mean(axis=0) - dark.mean(axis=0)),
        ),
        ("Range", lambda: hsinb.WavelengthRange(1100).fit_transform(scene), "NumPy", lambda: cube[..., nm >= 1100]),
        (
            "Savitzky-Golay",
            lambda: hsinb.SavitzkyGolay().fit_transform(scene),
            "SciPy",
            lambda: savgol_filter(cube, 11, 2),
        ),
        (
            "Continuum removal of a fifth",
            lambda: hsinb.ContinuumRemoval().fit_transform(strip),
            "Spectral Python",
            lambda: spectral.remove_continuum(np.asarray(strip), nm),
        ),
        ("Mask", lambda: hsinb.BackgroundMask().fit_transform(scene), "scikit-image", otsu),
        ("PLS-DA", lambda: hsinb.plsda_baseline(5).fit(seeds, kinds).predict(seeds), "scikit-learn", pls),
        ("Table of objects", lambda: hsinb.object_table(kinds, scene), "pandas", grouped),
        (
            "Colour mask",
            lambda: hsinb.read_labels(folder / "mask.png", scene, colours=colours),
            "Pillow and NumPy",
            lambda: np.unique(np.asarray(Image.open(folder / "mask.png")) @ [65536, 256, 1], return_inverse=True),
        ),
        ("LabelMe", lambda: hsinb.read_labels(folder / "mask.json", scene), "Pillow", drawn),
        (
            "Library",
            lambda: hsinb.library_training(library, scene),  # type: ignore[arg-type]
            "Spectral Python",
            lambda: spectral.BandResampler(fine, nm)(library[0].T),
        ),
    ]


if __name__ == "__main__":
    for side, n_bands in [(100, 60), (1000, 200)][: 1 if "small" in sys.argv else 2]:
        with TemporaryDirectory() as folder:
            run_races(races(side, n_bands, Path(folder)), f"{side} x {side} x {n_bands}")
