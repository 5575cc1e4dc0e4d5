"""Splits, scores, plots and start-up, against scikit-learn, Spectral Python and Matplotlib."""

import io
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import spectral
from scipy.ndimage import maximum_filter
from scipy.optimize import linear_sum_assignment
from sklearn import metrics
from sklearn.model_selection import GroupShuffleSplit, StratifiedGroupKFold, train_test_split

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import Race, report, run_races, timed
from hsinb.basics.baselines import SpectralAngleClassifier
from hsinb.basics.splits import block_grid
from hsinb.core.plots import composite

Work = Callable[[], Any]


def sklearn_split(labels: np.ndarray) -> list[np.ndarray]:
    pixels = np.flatnonzero(labels)
    sides = train_test_split(pixels, train_size=0.1, stratify=labels.flat[pixels])
    maps = [np.zeros_like(labels) for _ in sides]
    for own, side in zip(maps, sides):
        own.flat[side] = labels.flat[side]
    return maps


def sklearn_blocks(labels: np.ndarray, blocks: np.ndarray) -> list[np.ndarray]:
    """With a buffer, but without balancing the classes."""
    pixels, train = np.flatnonzero(labels), np.zeros_like(labels)
    chosen = pixels[next(GroupShuffleSplit(1, train_size=0.3).split(pixels, groups=blocks.flat[pixels]))[0]]
    train.flat[chosen] = labels.flat[chosen]
    return [train, labels * ~maximum_filter(train > 0, 9)]


def sklearn_folds(labels: np.ndarray, blocks: np.ndarray) -> list[Any]:
    """Index lists only, and with no buffer."""
    y = labels[labels > 0]
    return list(StratifiedGroupKFold(5, shuffle=True).split(y, y, blocks[labels > 0]))


def sklearn_scores(classes: np.ndarray, labels: np.ndarray) -> list[Any]:
    scores = metrics.accuracy_score, metrics.balanced_accuracy_score, metrics.cohen_kappa_score
    pair = labels[labels > 0], classes[labels > 0]
    return [score(*pair) for score in (*scores, metrics.confusion_matrix)]


def sklearn_cluster_scores(clusters: np.ndarray, labels: np.ndarray) -> list[Any]:
    truth, found = labels[labels > 0], clusters[labels > 0]
    matched = 1 + linear_sum_assignment(metrics.cluster.contingency_matrix(found, truth), maximize=True)[1][found - 1]
    scores = metrics.normalized_mutual_info_score, metrics.adjusted_rand_score, metrics.cohen_kappa_score
    return [score(truth, matched) for score in scores]


def as_png(draw: Work) -> None:
    draw()
    plt.savefig(io.BytesIO(), format="png")
    plt.close()


def races(scene: hsinb.Scene, labels: hsinb.LabelMap) -> Iterator[Race]:
    ids, cube, blocks = np.asarray(labels), np.asarray(scene), block_grid(labels, None, 4)[0]
    classes = np.random.default_rng(0).integers(1, 17, ids.shape)
    angles = hsinb.PerPixel(SpectralAngleClassifier()).fit(scene, labels)
    peer, means = "scikit-learn", angles.classifier_.means_
    yield "`random_split`", partial(hsinb.random_split, labels), peer, partial(sklearn_split, ids)
    yield "`spatial_folds`", partial(hsinb.spatial_folds, labels), peer, partial(sklearn_folds, ids, blocks)
    yield (
        "`block_split`",
        partial(hsinb.block_split, labels),
        "scikit-learn and SciPy",
        partial(sklearn_blocks, ids, blocks),
    )
    for split in (hsinb.field_split, hsinb.separated_split):
        yield f"`{split.__name__}`", partial(split, labels), "", None
    yield "`evaluate`", lambda: repr(hsinb.evaluate(classes, labels)), peer, partial(sklearn_scores, classes, ids)
    ours = partial(hsinb.evaluate_clusters, classes, labels)
    yield "`evaluate_clusters`", ours, peer, partial(sklearn_cluster_scores, classes, ids)
    peer = "Spectral Python"
    yield (
        "Spectral angle map",
        partial(angles.predict, scene),
        peer,
        lambda: spectral.spectral_angles(cube, means).argmin(2),
    )
    yield (
        "Composite",
        partial(composite, scene),
        peer,
        partial(spectral.get_rgb, cube, (60, 30, 10), stretch=(0.02, 0.98)),
    )
    theirs = partial(as_png, lambda: plt.imshow(ids, cmap="tab20", interpolation="nearest"))
    yield "A map as a PNG", partial(as_png, partial(hsinb.show, labels)), "Matplotlib `imshow`", theirs
    yield "`show_maps`", partial(as_png, partial(hsinb.show_maps, {"Scene": scene, "Labels": labels})), "", None
    yield "`plot_spectra`", partial(as_png, partial(hsinb.plot_spectra, scene, labels)), "", None


def start_up() -> None:
    def seconds(*args: str) -> float:
        return timed(partial(subprocess.run, [sys.executable, *args], capture_output=True, check=True))[0]

    peer = seconds("-c", "import spectral")
    report("`import hsinb`, in a new process", seconds("-c", "import hsinb"), "`import spectral`", peer)
    report("`hsinb --help`", seconds("-m", "hsinb.cli.main", "--help"), "`import spectral`", peer)


def main() -> None:
    plt.switch_backend("agg")
    for side in (145, 1000):
        run_races(races(*mosaic(side, side, 100)), f"{side} x {side}")
    start_up()


if __name__ == "__main__":
    main()
