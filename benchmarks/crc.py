"""CRC, JSaCR and FP-CRC on Indian Pines at 10%, against a loop over pixels.

The n x n solves would take minutes for a whole map, so they are timed on `--pixels` random ones and scaled up.
"""

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.decomposition import PCA

import hsinb
from benchmarks.plain import Classify, crc_by_pixel, fpcrc_by_pixel, jsacr_by_pixel
from benchmarks.timing import in_turn, report


def against_loop(
    name: str,
    model: hsinb.SceneClassifier,
    plain: Callable[[np.ndarray, np.ndarray], Classify],
    cube: np.ndarray,
    train: np.ndarray,
    n_pixels: int,
    with_fit: bool,
) -> None:
    everywhere = np.argwhere(np.ones(train.shape))
    pixels = np.random.default_rng(0).permutation(everywhere)[:n_pixels]
    model.fit(cube, train).predict(cube, where=train)  # compile and warm up
    loop, classes = partial(plain(cube, train), pixels), model.predict(cube)
    seconds, loop_seconds = in_turn(lambda: (model.fit(cube, train) if with_fit else model).predict(cube), loop, 8)
    expected = loop()
    equal = f"{(classes[*pixels.T] == expected).mean():.2%} of {len(pixels):,} labels equal"
    report(name, seconds, "A loop over pixels", loop_seconds * len(everywhere) / len(pixels), equal)


def main(n_pixels: int = 1000) -> None:
    scene, labels = hsinb.load_dataset("indian_pines")
    train, cube = hsinb.random_split(labels, 0.1, random_state=0).train, np.asarray(scene)
    reduced = PCA(50, random_state=0).fit_transform(scene.spectra()).reshape(145, 145, 50)
    for features in (reduced, cube):
        name = f"CRC, whole map, {features.shape[2]} features"
        against_loop(name, hsinb.CRC(), crc_by_pixel, features, train, labels.size, with_fit=False)
    for name, model, plain in [("JSaCR", hsinb.JSaCR(), jsacr_by_pixel), ("FP-CRC", hsinb.FPCRC(), fpcrc_by_pixel)]:
        against_loop(f"{name}, fit and whole map", model, plain, cube, train, n_pixels, with_fit=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pixels", type=int, default=1000)
    main(parser.parse_args().pixels)
