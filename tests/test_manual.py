"""The manual's code works as it is printed."""

import re
from pathlib import Path

import numpy as np

import hsinb


def test_the_classifier_in_the_contributing_page_keeps_the_contract(fields):
    page = (Path(__file__).parent.parent / "docs/contributing.md").read_text(encoding="utf-8")
    names = {}
    exec(re.search(r"```py\n(.*?)```", page, re.S)[1], names)
    scene, labels = fields
    train, test = hsinb.random_split(labels, per_class=3, random_state=0)
    model = names["NearestMean"]().fit(scene, train)
    assert model.score(scene, test) > 0.95
    assert np.array_equal(model.predict(scene, tile_size=7), model.classes_[model.predict_proba(scene).argmax(axis=2)])
