"""Saddle-point problems that run on any backend and end with a true duality gap.

The public names are listed in `__init__.pyi` and load on first use, so that the command line starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
