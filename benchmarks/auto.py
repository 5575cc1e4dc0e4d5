"""AutoClassifier against the SVM, and against itself on a larger scene."""

from functools import partial

import numpy as np

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import report, timed


def fit_and_map(model: hsinb.SceneClassifier, scene: hsinb.Scene, train: np.ndarray) -> hsinb.LabelMap:
    return model.fit(scene, train).predict(scene)


def main() -> None:
    scene, labels = hsinb.load_dataset("indian_pines")
    splits = {
        "10 per class": hsinb.random_split(labels, per_class=10, random_state=0),
        "separated": hsinb.separated_split(labels, random_state=0),
        "10%": hsinb.random_split(labels, 0.1, random_state=0),
    }
    model = hsinb.AutoClassifier()
    fit_and_map(model, scene, splits["separated"].train)  # compiles
    for name, (train, test) in splits.items():
        seconds, classes = timed(partial(fit_and_map, model, scene, train), budget=2)
        baseline, svm = timed(partial(fit_and_map, hsinb.svm_baseline(), scene, train))
        note = f"OA {hsinb.evaluate(classes, test).oa:.1%} against {hsinb.evaluate(svm, test).oa:.1%}"
        report(f"AutoClassifier, fit and map, {name}", seconds, "SVM", baseline, note)

    side = round(145 * 10**0.5)
    large, _ = mosaic(side, side)
    small, _ = timed(partial(model.predict, scene, same_site=False))
    seconds, _ = timed(partial(model.predict, large, same_site=False))
    report("AutoClassifier, map of 10x the pixels", seconds, "itself", small)


if __name__ == "__main__":
    main()
