"""The diagnostics of part 6 on a small and a large scene, against scikit-learn or SciPy where they have the same."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import calinski_harabasz_score, confusion_matrix
from sklearn.model_selection import GroupKFold, cross_val_score

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import Race, run_races
from hsinb.basics.splits import block_grid
from hsinb.validation import attribution, borders, curves, features, leakage, robustness, uncertainty


def scipy_mcnemar(first: np.ndarray, second: np.ndarray, test: np.ndarray) -> float:
    table = confusion_matrix(*((classes == test)[test > 0] for classes in (first, second)))
    return binomtest(table[0, 1], table[0, 1] + table[1, 0]).pvalue


def races(scene: hsinb.Scene, labels: hsinb.LabelMap) -> Iterator[Race]:
    train, test = split = hsinb.random_split(labels, per_class=20, random_state=1)
    crc, kernel = hsinb.CRC().fit(scene, train), hsinb.KernelCRC().fit(scene, train)
    maps, few = (crc.predict(scene), kernel.predict(scene)), hsinb.random_split(test, per_class=5, random_state=0).train
    yield "`mcnemar`", partial(uncertainty.mcnemar, *maps, test), "SciPy", partial(scipy_mcnemar, *maps, test)
    yield (
        "`discriminability`",
        partial(features.discriminability, scene, labels),
        "scikit-learn",
        lambda: calinski_harabasz_score(scene.spectra(labels), labels[labels > 0]),
    )
    some = hsinb.random_split(labels, per_class=200, random_state=0).train
    X, y, groups = scene.spectra(some), some[some > 0], block_grid(some)[0][some > 0]
    yield (
        "`score_map` of CRC, with its buffer and control",
        partial(hsinb.score_map, crc, scene, some),
        "`cross_val_score`, with neither",
        partial(cross_val_score, hsinb.CRCClassifier(), X, y, groups=groups, cv=GroupKFold(5)),
    )
    alone = {
        "accuracy_by_distance": partial(leakage.accuracy_by_distance, maps[0], split),
        "boundary_accuracy": partial(borders.boundary_accuracy, maps[0], test, labels),
        "collaborative_gain": partial(features.collaborative_gain, scene, scene, labels),
        "neighbour_contributions": partial(
            features.neighbour_contributions, hsinb.FPCRC().fit(scene, train), scene, 50, 50
        ),
        "gradient_times_input": partial(attribution.gradient_times_input, kernel, scene, few),
        "learning_curve": partial(curves.learning_curve, {"CRC": crc}, scene, labels, (5, 20), seeds=2, cache=False),
        "add_noise": partial(robustness.add_noise, scene, 30, 0),
    }
    yield from ((f"`{name}`", work, "", None) for name, work in alone.items())


def main() -> None:
    warnings.simplefilter("ignore")
    for side in (145, 700):
        run_races(races(*mosaic(side, side, 100)), f"{side} x {side}")


if __name__ == "__main__":
    main()
