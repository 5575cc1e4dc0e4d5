"""Hyperspectral classification and clustering. Every module but this one is exported from a notebook in `nbs/`.

The public names are listed in `__init__.pyi`, and each is imported on first use.
"""

from time import time as _time

import lazy_loader

_IMPORTED_AT = _time()  # a module edited after this may differ from the code that runs, so no run is then cached

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
