"""The commands, each in a new process, against a short script on Spectral Python and scikit-learn that does its job.

`python -m benchmarks.commands [120] [600]` runs both sizes, or those named.
"""

import compileall
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import Race, run_races

SIZES = {120: (50, 20), 600: (200, 60)}  # by the side of the scene: its bands, and the labels in each class
OPEN = """
import numpy as np, spectral
image = spectral.open_image("cube.hdr")
"""
PIXELS = OPEN + "X = np.asarray(image.load()).reshape(-1, image.nbands)\n"
FIT = """
import pickle
from sklearn import pipeline, preprocessing, svm
y = spectral.open_image("train.hdr").read_band(0).ravel()
model = pipeline.make_pipeline(preprocessing.StandardScaler(), svm.SVC(C=100)).fit(X[y > 0], y[y > 0])
pickle.dump(model, open("svm.pickle", "wb"))
"""
LOAD = 'import pickle; model = pickle.load(open("svm.pickle", "rb"))\n'
SCORE = """
from sklearn.model_selection import GroupKFold, cross_val_score
rows, cols = np.divmod(np.flatnonzero(y), image.ncols)
print(cross_val_score(model, X[y > 0], y[y > 0], groups=rows // 16 * 1000 + cols // 16, cv=GroupKFold(5)))
"""
K_MEANS = "from sklearn.cluster import KMeans; model = KMeans(16, n_init=10).fit(X)\n"
WRITE = 'spectral.envi.save_classification("map.hdr", np.uint8(model.predict(X)).reshape(image.shape[:2]), force=True)'


def races(folder: Path) -> Iterator[Race]:
    def python(*args: str) -> None:
        subprocess.run([sys.executable, *args], cwd=folder, capture_output=True, check=True)

    classify = "classify cube.hdr --labels train.hdr -o ours.hdr --save-model model.hsinb"
    for work, command, peer, script in [
        ("`info`", "info cube.hdr", "`open_image`", OPEN + "print(image)"),
        ("`classify --no-score`", classify + " --no-score", "An SVM", PIXELS + FIT + WRITE),
        ("`classify`", classify, "An SVM and five folds", PIXELS + FIT + SCORE + WRITE),
        ("`predict`", "predict model.hsinb cube.hdr -o ours.hdr", "A pickled SVM", PIXELS + LOAD + WRITE),
        ("`cluster`", "cluster cube.hdr -k 16 -o ours.hdr", "k-means, 10 starts", PIXELS + K_MEANS + WRITE),
    ]:
        yield work, partial(python, "-m", "hsinb.cli.main", *command.split()), peer, partial(python, "-c", script)


def main(sides: list[int]) -> None:
    compileall.compile_dir(Path(hsinb.__file__).parent, quiet=1)  # as pip has done for the scripts' libraries
    for side in sides:
        n_bands, per_class = SIZES[side]
        scene, labels = mosaic(side, side, n_bands)
        with TemporaryDirectory() as folder:
            hsinb.write_scene(Path(folder, "cube.hdr"), scene, "bil")
            hsinb.write_map(
                Path(folder, "train.hdr"), hsinb.random_split(labels, per_class=per_class, random_state=1).train
            )
            run_races(races(Path(folder)), f"{side} x {side} x {n_bands}", budget=6)
            if side > 145:
                corner = labels.only((np.indices(labels.shape) < 145).all(axis=0))
                hsinb.write_map(Path(folder, "train.hdr"), hsinb.random_split(corner, 0.1, random_state=1).train)
                run_races([race for race in races(Path(folder)) if race[0] == "`classify`"], "labels in one corner", 6)


if __name__ == "__main__":
    main([int(side) for side in sys.argv[1:]] or list(SIZES))
