import numpy as np
import pytest

from hsinb.core.cubes import LazyCube
from hsinb.core.scene import Scene


@pytest.fixture
def holed(fields):
    """The four fields with a block of NaN, one pixel with six infinite bands, and a masked pixel full of -9999."""
    cube, valid = fields[0].cube.copy(), np.ones(fields[0].shape[:2], bool)
    cube[3:6, :4], cube[20, 20, 5:11], cube[10, 25], valid[10, 25] = np.nan, np.inf, -9999, False
    return Scene(cube, fields[0].wavelengths, valid)


@pytest.fixture
def on_disk(holed):
    """The same scene, read a window at a time."""
    return Scene(LazyCube(holed.shape, lambda rows, cols: holed.cube[rows, cols]), holed.wavelengths, holed.valid)
