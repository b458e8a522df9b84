"""The L1 transform: flattening, edge-preserving smoothing and intrinsic images."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
