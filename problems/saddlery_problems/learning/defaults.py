"""The two prices, from what the examples show before anything is learned."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery_problems.learning.matching import denoised

_LEAST_MU = 3.0
_LEAST_NU = 0.95
"""Just under one: a shape that occurs twice can pay for itself, and a pixel that is needed once is no tie."""


def prices(foregrounds: Sequence[NDArray[Any]], size: int) -> tuple[float, float]:
    """mu is about an eighth of a typical object, but well under a small one. nu grows with the number of objects."""
    masks = [denoised(f) for f in foregrounds]
    areas = np.concatenate([np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:] for mask in masks])
    outline = sum(np.count_nonzero(np.diff(mask, axis=axis)) for mask in masks for axis in (0, 1))
    if not outline:
        return _LEAST_MU, _LEAST_NU
    thickness = 2 * areas.sum() / outline * 4 / math.pi
    areas = areas[areas >= min(max(thickness**2 / 2, 12), areas.max())]
    small, typical = np.quantile(areas, [0.05, 0.3], method="lower")
    typical = min(typical, thickness * size)
    mu = max(min(0.15 * typical, 0.4 * small), _LEAST_MU)
    return round(float(mu), 1), round(max(float(areas.sum() / typical) / 200, _LEAST_NU), 2)
