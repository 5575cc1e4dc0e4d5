import numpy as np
import pytest
from matplotlib.colors import to_hex

import hsinb


@pytest.mark.parametrize("model", [hsinb.CRC(lam=1), hsinb.SaCR()])
def test_every_coefficient_is_drawn_in_the_colour_of_its_class(pines, model):
    scene, labels = pines
    train = hsinb.random_split(labels, 0.1, random_state=0).train
    widget = hsinb.CRCInspector(scene, train, model)
    classes = widget.model.classes_[widget._explain()[1]]
    assert len(widget.code) > 600
    for stems, class_id in zip(widget.stems, widget.model.classes_, strict=True):
        assert np.array_equal(stems.get_ydata()[1::3], widget.code[classes == class_id])
        assert to_hex(stems.get_color()) == to_hex(train.colours[class_id])
    assert np.array_equal(np.concatenate([stems.get_xdata()[1::3] for stems in widget.stems]), range(len(widget.code)))
