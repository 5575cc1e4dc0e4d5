"""Every public classifier against itself on ten times the pixels.

One large map is timed against ten small ones, so that both sides run for as long. Position is off on both: with it, a
pixel near the labels is another kind of work than a pixel far from them. Networks are trained for two epochs.
"""

import argparse
import warnings
from functools import partial
from typing import Any

import hsinb
from benchmarks.scenes import mosaic
from benchmarks.timing import in_turn, report
from hsinb.cli.classify import classifier_named, classifier_names


def models(names: list[str]) -> dict[str, Any]:
    """The named classifiers or all that need no download, and `AutoClassifier` once more with its widest halo."""
    found = {name: classifier_named(name) for name in names or classifier_names() if names or name != "ImageNetViT"}
    if "AutoClassifier" in found:
        found["AutoClassifier, by vote"] = hsinb.AutoClassifier("field vote")
    return {name: model.set_params(epochs=2) if hasattr(model, "epochs") else model for name, model in found.items()}


def main(names: list[str], side: int, bands: int, per_class: int, budget: float) -> None:
    warnings.simplefilter("ignore")
    (small, labels), (large, _) = (mosaic(n, n, bands) for n in (side, round(side * 10**0.5)))
    train = hsinb.random_split(labels, per_class=per_class, random_state=1).train
    for name, model in models(names).items():
        predict = partial(model.fit(small, train).predict, same_site=name == "NearestLabel")
        predict(small, where=train)  # compiles
        ten, one = in_turn(lambda: [predict(small) for _ in range(10)], partial(predict, large), budget)  # noqa: B023
        report(f"`{name}`, {large.valid.size:,} pixels", one, f"{side**2:,} pixels", ten / 10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--side", type=int, default=120, help="of the smaller scene")
    parser.add_argument("--bands", type=int, default=60)
    parser.add_argument("--per-class", type=int, default=20, help="training pixels")
    parser.add_argument("--budget", type=float, default=8, help="seconds after which no new round starts")
    main(**vars(parser.parse_args()))
