"""`compare`, the block bootstrap and the collaborative gain, against the loops that they replace."""

import tempfile
from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import accuracy_score, cohen_kappa_score
from sklearn.metrics.pairwise import cosine_similarity

import hsinb
from benchmarks.timing import report, timed
from hsinb.basics.splits import block_grid
from hsinb.core.labels import LabelMap
from hsinb.core.scene import Scene
from hsinb.validation.separability import mean_cosines
from hsinb.validation.uncertainty import block_bootstrap


def plain_loop(models: dict[str, Any], scene: Scene, labels: LabelMap, seeds: int) -> list[tuple[float, float]]:
    """The usual script: for each draw and model, a whole map and its scores. It gives no interval and no test."""
    scores = []
    for seed in range(seeds):
        train, test = hsinb.block_split(labels, random_state=seed)
        for model in models.values():
            pair = test[test > 0], model.fit(scene, train).predict(scene)[test > 0]
            scores.append((accuracy_score(*pair), cohen_kappa_score(*pair)))
    return scores


def scipy_bootstrap(classes: np.ndarray, test: LabelMap) -> Any:
    """`scipy.stats.bootstrap` over the blocks' pixels."""
    blocks, right = block_grid(test)[0][test > 0], (classes == test)[test > 0]
    groups = [right[blocks == block] for block in np.unique(blocks)]

    def accuracy(picked: np.ndarray) -> float:
        return float(np.concatenate([groups[k] for k in picked]).mean())

    return stats.bootstrap((np.arange(len(groups)),), accuracy, n_resamples=4000, method="percentile")


def pairwise_cosines(X: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    cosines, same = cosine_similarity(X), y[:, None] == y
    return (cosines[same].sum() - len(y)) / (same.sum() - len(y)), cosines[~same].mean()


def main() -> None:
    scene, labels = hsinb.load_dataset("indian_pines")
    models, work = {"SVM": hsinb.svm_baseline(), "CRC": hsinb.CRC()}, "`compare`, SVM and CRC, 4 draws of `blocks`"
    loop, scores = timed(lambda: plain_loop(models, scene, labels, 4))
    with tempfile.TemporaryDirectory() as cache:
        for note, n_jobs, kept in (("one process", 1, cache), ("rerun", 1, cache), ("two processes", 2, False)):
            seconds, table = timed(
                lambda: hsinb.compare(models, scene, labels, "blocks", 4, n_jobs=n_jobs, cache=kept),  # noqa: B023
                budget=0,
            )
            assert np.isclose(table.oa[0], 100 * np.mean(scores[::2], axis=0)[0])
            report(work, seconds, "A loop with whole maps", loop, note)

    train, test = hsinb.random_split(labels, random_state=0)
    classes = hsinb.CRC().fit(scene, train).predict(scene)
    for tiles in (1, 7):
        found, truth = np.tile(classes, (tiles, tiles)), LabelMap(np.tile(test, (tiles, tiles)))
        ours, interval = timed(lambda: block_bootstrap(found, truth))  # noqa: B023
        theirs, result = timed(lambda: scipy_bootstrap(found, truth))  # noqa: B023
        assert np.allclose((interval.low, interval.high), result.confidence_interval, atol=0.01)
        report(
            f"Block bootstrap, {(truth > 0).sum():,} test pixels",
            ours,
            "`scipy.stats.bootstrap`",
            theirs,
            "ours keeps its resampling weights between calls",
        )

    X, y = scene.spectra(test), test[test > 0]
    (ours, cosines), (theirs, plain) = timed(lambda: mean_cosines(X, y)), timed(lambda: pairwise_cosines(X, y))
    assert np.allclose(cosines, plain, atol=1e-4)
    report(f"Mean cosines of {len(y):,} pixels", ours, "scikit-learn's `cosine_similarity`", theirs)


if __name__ == "__main__":
    main()
