"""Feature perception against SciPy, scikit-learn, scikit-image, Spectral Python and plain NumPy."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import spectral
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.interpolate import CubicSpline
from skimage.segmentation import slic
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hsinb
from benchmarks.timing import Race, run_races
from hsinb.core.scene import Scene
from hsinb.perception.components import Components
from hsinb.perception.neighbourhoods import Neighbourhoods
from hsinb.perception.quality import snr_share
from hsinb.perception.resampling import resample, standard_grid
from hsinb.perception.smoothing import edge_preserving
from hsinb.perception.superpixels import superpixels
from hsinb.perception.windows import angle_mean, window_mean


def spectral_mnf(cube: np.ndarray) -> np.ndarray:
    return spectral.mnf(spectral.calc_stats(cube), spectral.noise_from_diffs(cube)).reduce(cube, num=24)


def scipy_snr_share(cube: np.ndarray) -> np.ndarray:
    mean, squares = (ndimage.uniform_filter(values, (3, 3, 1)) for values in (cube, cube**2))
    return (mean > 5 * np.sqrt(np.maximum(squares - mean**2, 0))).mean(axis=(0, 1))


def numpy_angle_mean(cube: np.ndarray, angle: float) -> np.ndarray:
    unit = cube / np.linalg.norm(cube, axis=2, keepdims=True)
    spectra, units = (sliding_window_view(np.pad(a, [(2, 2), (2, 2), (0, 0)]), (5, 5), (0, 1)) for a in (cube, unit))
    sums, total = np.zeros_like(cube), np.zeros_like(cube[..., :1])
    for i, j in product(range(5), repeat=2):
        cosine = np.einsum("rcb,rcb->rc", unit, units[..., i, j])[..., None]
        weight = np.exp(-0.5 * (np.arccos(cosine.clip(-1, 1)) / angle) ** 2)
        sums += weight * spectra[..., i, j]
        total += weight
    return sums / total


def numpy_recursive_filter(cube: np.ndarray, sigma: float, edge: float) -> np.ndarray:
    """The domain transform's usual recursion, a whole row or column at each step."""
    out = cube.copy()
    views = [(out.swapaxes(0, 1), cube.swapaxes(0, 1)), (out, cube)]
    steps = [1 + sigma / edge * np.sqrt((np.diff(g, axis=0) ** 2).mean(axis=2, keepdims=True)) for _, g in views]
    for width, ((x, _), step) in product(sigma * np.array([4, 2, 1]) / 21**0.5, zip(views, steps)):
        links = np.exp(np.float32(-(2**0.5) / width) * step)
        for i in range(1, len(x)):
            x[i] += links[i - 1] * (x[i - 1] - x[i])
        for i in range(len(x) - 2, -1, -1):
            x[i] += links[i] * (x[i + 1] - x[i])
    return out


def listed_neighbourhoods(segments: np.ndarray) -> list[set[int]]:
    flat = np.arange(segments.size).reshape(segments.shape)
    members = [np.flatnonzero(segments == k)[:50].tolist() for k in range(segments.max() + 1)]
    return [
        {*flat[max(r - 1, 0) : r + 2, max(c - 1, 0) : c + 2].ravel().tolist(), *members[k]}
        for (r, c), k in np.ndenumerate(segments)
    ]


def races(scene: Scene) -> Iterator[Race]:
    cube, nm = np.asarray(scene), np.asarray(scene.wavelengths)
    features, segments, order = Components().fit_transform(scene), superpixels(scene), np.argsort(nm)
    pca, pixels = make_pipeline(StandardScaler(), PCA(24)), np.nonzero(scene.valid)
    yield "24 MNF components", lambda: Components().fit_transform(scene), "Spectral Python", lambda: spectral_mnf(cube)
    yield (
        "24 principal components",
        lambda: Components(24, "pca").fit_transform(scene),
        "scikit-learn",
        lambda: pca.fit_transform(cube.reshape(-1, len(nm))),
    )
    yield (
        "Cubic resampling",
        lambda: resample(scene),
        "SciPy `CubicSpline`",
        lambda: CubicSpline(nm[order], cube[..., order], axis=2)(standard_grid(nm)),
    )
    yield "Local SNR rule", lambda: snr_share(scene), "SciPy filters", lambda: scipy_snr_share(cube)
    yield "5 x 5 mean", lambda: window_mean(scene), "SciPy filter", lambda: ndimage.uniform_filter(cube, (5, 5, 1))
    yield "5 x 5 mean by angle", lambda: angle_mean(scene, 5, 0.05), "NumPy", lambda: numpy_angle_mean(cube, 0.05)
    yield (
        "Edge-preserving filter",
        lambda: edge_preserving(features, 8, 4),
        "NumPy recursion",
        lambda: numpy_recursive_filter(features.filled(), 8, 4),
    )
    yield "Superpixels", lambda: superpixels(scene), "`slic` on all bands", lambda: slic(cube, segments.size // 50, 0.3)
    yield (
        "Two-scale tables",
        lambda: Neighbourhoods(segments).table(*pixels),
        "a loop over pixels",
        lambda: listed_neighbourhoods(segments),
    )


def main() -> None:
    pines, _ = hsinb.load_dataset("indian_pines")
    large = Scene(np.tile(pines.cube[..., ::2], (4, 2, 1)), np.linspace(400, 2490, 100))
    for name, scene in {"Indian Pines": pines, "580 x 290 x 100": large}.items():
        run_races(races(scene), name)


if __name__ == "__main__":
    main()
