"""Fit and map on scenes of few and many bands and labels, against the SVM and against scikit-learn.

`python -m benchmarks.classifiers [NAME...]` runs those named, or else all but the networks, and `SpectralViT`.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import Race, run_races, timed
from hsinb.cli.classify import classifier_named, classifier_names
from hsinb.crc.residuals import class_residuals, class_slices

CASES = [(12, 10), (12, 200), (400, 10), (400, 100)]  # bands, and training pixels in each class


def fit_and_map(model: Any, scene: hsinb.Scene, train: hsinb.LabelMap) -> hsinb.LabelMap:
    return model.fit(scene, train).predict(scene)


def peers(scene: hsinb.Scene, train: hsinb.LabelMap) -> Iterator[Race]:
    """The same methods, with their codes from scikit-learn."""
    order = np.argsort(train[train > 0], kind="stable")
    y, X, pixels = (
        np.unique(train[train > 0][order], return_inverse=True)[1],
        scene.spectra(train)[order],
        scene.spectra(),
    )

    def linear(sparse: bool) -> np.ndarray:
        atoms, Y = normalize(X.astype(float)), normalize(pixels.astype(float))
        if sparse:
            codes = sparse_encode(Y, atoms, algorithm="omp", n_nonzero_coefs=5)
        else:
            codes = Ridge(1e-4 * len(X) / X.shape[1], fit_intercept=False).fit(atoms.T, Y.T).coef_
        return class_residuals(Y, codes, atoms, y).argmin(axis=1)

    def kernel() -> np.ndarray:
        atoms, Y = ((rows - X.mean(axis=0, dtype=float)) / X.std(axis=0) for rows in (X, pixels))
        ridge = KernelRidge(3e-3, kernel="rbf", gamma=0.5 / X.shape[1]).fit(atoms, np.eye(len(X)))
        K, k = (rbf_kernel(rows, atoms, ridge.gamma) for rows in (atoms, Y))
        a = k @ ridge.dual_coef_
        return np.argmin([((a[:, c] @ K[c, c] - 2 * k[:, c]) * a[:, c]).sum(axis=1) for c in class_slices(y)], axis=0)

    yield "`CRC`", partial(fit_and_map, hsinb.CRC(), scene, train), "`Ridge`", partial(linear, False)
    yield "`SRC`", partial(fit_and_map, hsinb.SRC(), scene, train), "`sparse_encode`", partial(linear, True)
    yield "`KernelCRC`", partial(fit_and_map, hsinb.KernelCRC(), scene, train), "`KernelRidge`", kernel


def main(*names: str) -> None:
    warnings.simplefilter("ignore")
    models = {name: classifier_named(name) for name in names or classifier_names() if name != "SVM"}
    models = {name: m for name, m in models.items() if names or name == "SpectralViT" or not hasattr(m, "epochs")}
    ratios: dict[str, list[str]] = {name: [] for name in models}
    for n_bands, per_class in CASES:
        scene, labels = mosaic(120, 170, n_bands)
        train = hsinb.random_split(labels, per_class=per_class, random_state=1).train
        size = f"{n_bands} bands, {(train > 0).sum():,} training pixels"
        run_races((race for race in peers(scene, train) if race[0].strip("`") in models), size)
        svm = timed(partial(fit_and_map, hsinb.svm_baseline(), scene, train))[0]
        print(f"{size}: the SVM takes {svm:.3g} s", flush=True)
        for name, model in models.items():
            if not ratios[name]:
                fit_and_map(model, scene, train)  # compiles and imports
            ratios[name].append(f"{timed(partial(fit_and_map, model, scene, train), 0.6)[0] / svm:.2g}")
    print("Time over the SVM's, in each of those cases:")
    for name, row in ratios.items():
        print(f"| `{name}` | {' | '.join(row)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
