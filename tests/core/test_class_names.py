"""Wherever two label maps meet, their classes are matched by name."""

import numpy as np
import pytest

import hsinb
from hsinb.basics.scores import scored_pixels
from hsinb.core.labels import LabelMap, match_classes
from hsinb.validation.protocols import draw_splits

CROPS = {1: "Maize", 2: "Bare soil", 5: "Wheat"}


@pytest.mark.parametrize(
    ("own", "ids", "names"),
    [
        ({1: "wheat", 2: "MAIZE", 3: "bare_soil"}, [5, 1, 2], ["Wheat", "Maize", "Bare soil"]),
        ({}, [1, 2, 3], ["Maize", "Bare soil", "Class 3"]),
        ({1: "Class #1", 2: "2", 3: "Rye"}, [1, 2, 3], ["Maize", "Bare soil", "Rye"]),
        ({1: "Barley", 2: "Maize", 3: "Wheat"}, [6, 1, 5], ["Barley", "Maize", "Wheat"]),
        ({2: "Maize"}, [6, 1, 3], ["Class 6", "Maize", "Class 3"]),
    ],
)
def test_a_map_takes_the_ids_of_its_names(own, ids, names):
    matched = match_classes(LabelMap([[0, 1, 2, 3]], own, fields=[[0, 7, 8, 9]], protocol="survey"), CROPS)
    assert matched.tolist() == [[0, *ids]] and [matched.names[i] for i in ids] == names
    assert matched.fields.tolist() == [[0, 7, 8, 9]] and matched.protocol == "survey"


def test_signs_and_digits_keep_names_apart():
    names = dict(enumerate(["A+", "A-", "A", "1-2", "12", "<5", ">5"], 1))
    other = LabelMap([range(1, 8)], {8 - i: name.lower() for i, name in names.items()})
    assert match_classes(other, names).tolist() == [[7, 6, 5, 4, 3, 2, 1]]


def test_scores_and_pictures_do_not_depend_on_the_numbering():
    rng = np.random.default_rng(0)
    test, classes = (LabelMap(rng.choice([1, 2, 5], (9, 9)), CROPS) for _ in range(2))
    order = np.r_[0, rng.permutation(5) + 1]
    other = LabelMap(order[classes], {order[i]: name for i, name in CROPS.items()})
    assert (other != classes).any()
    assert (hsinb.evaluate(other, test).confusion == hsinb.evaluate(classes, test).confusion).all()
    assert np.array_equal(scored_pixels(other, test), scored_pixels(classes, test))
    assert hsinb.evaluate_clusters(other, classes).oa == 1
    figure = hsinb.show_maps({"one": classes, "other": other})
    assert np.array_equal(*(ax.images[0].to_rgba(ax.images[0].get_array()) for ax in figure.axes))
    assert len(figure.legends[0].texts) == 3


def test_two_names_under_one_id_are_two_classes():
    classes, test = LabelMap([[1, 2]], {1: "Maize", 2: "Wheat"}), LabelMap([[1, 2]], {1: "Barley", 2: "Wheat"})
    assert hsinb.evaluate(classes, test).oa == 0.5
    assert hsinb.evaluate(classes, np.asarray(test)).names == classes.names
    with pytest.warns(UserWarning, match="share no class name"):
        assert hsinb.evaluate(classes, LabelMap(test, {1: "Mais", 2: "Weizen"})).oa == 0


def test_a_given_split_may_be_numbered_otherwise():
    labels, names = LabelMap([[1, 1, 2, 2]], CROPS), {1: "Bare soil", 2: "Maize"}
    [(*_, split)] = draw_splits(labels, (LabelMap([[2, 0, 1, 0]], names), LabelMap([[0, 2, 0, 1]], names)), [0])
    assert split.train.tolist() == [[1, 0, 2, 0]]
