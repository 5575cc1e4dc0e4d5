"""Runs first in each kernel of `check.py`, which then spends less time searching its libraries for garbage."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)
del atexit, gc  # a notebook that uses them must import them
