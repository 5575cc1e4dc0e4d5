"""Part 4: Spectral-ViT against the SVM, HybridSN against patch by patch, scaling, and 8-bit weights."""

from functools import partial

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import in_turn, report, timed


def patch_by_patch(model: hsinb.HybridSN, scene: hsinb.Scene, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
    """The classes of the listed pixels the usual way: cut out each patch, and run every layer on it."""
    reach, network = model.reach, model.network_
    image = np.pad(model.inputs_.project(scene.filled()), ((reach, reach), (reach, reach), (0, 0)))
    patches, best = sliding_window_view(image, (model.patch, model.patch), axis=(0, 1)), []
    with torch.no_grad():
        for start in range(0, len(rows), 32):
            batch = torch.tensor(patches[rows[start : start + 32], cols[start : start + 32]])[:, None]
            windows = network.convolutions(batch).permute(0, 2, 3, 1).flatten(1)
            best.append(network.classify(network.dense(windows)).argmax(dim=1))
    return model.classes_[torch.cat(best)]


def main() -> None:
    scene, labels = hsinb.load_dataset("indian_pines")
    train, test = hsinb.random_split(labels, 0.1, random_state=0)
    hsinb.SpectralViT(epochs=1).fit(scene, train)  # torch and numba load their code on first use

    def fit_and_map(model: hsinb.SceneClassifier) -> hsinb.LabelMap:
        return model.fit(scene, train).predict(scene)

    svm, _ = timed(partial(fit_and_map, hsinb.svm_baseline()))
    large = hsinb.Scene(mosaic(435, 483)[0].cube, scene.wavelengths)
    for model in (hsinb.SpectralViT(), hsinb.CollaborativeAttention()):
        name = type(model).__name__
        seconds, classes = timed(partial(fit_and_map, model))
        report(f"{name}, fit and map", seconds, "SVM", svm, f"OA {hsinb.evaluate(classes, test).oa:.1%}")
        small, big = in_turn(partial(model.predict, scene), partial(model.predict, large), 8)
        report(f"{name}, map of 10x the pixels", big, "Indian Pines", small)

    hybrid = hsinb.HybridSN(epochs=3).fit(scene, train)  # the time of a map does not depend on the training
    seconds, classes = timed(lambda: hybrid.predict(scene), 4)
    rows, cols = np.random.default_rng(0).integers(145, size=(2, 512))
    slow, plain = timed(lambda: patch_by_patch(hybrid, scene, rows, cols), 4)
    note = f"{(plain == classes[rows, cols]).mean():.1%} of labels equal; the baseline is scaled up from 512 pixels"
    report("HybridSN, whole map", seconds, "Patch by patch", slow * classes.size / len(rows), note)

    rounded = hsinb.quantise(hybrid)
    report("HybridSN in 8 bits, whole map", timed(lambda: rounded.predict(scene), 4)[0], "In float32", seconds)


if __name__ == "__main__":
    main()
