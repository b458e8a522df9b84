"""The two prices, from what the examples show before anything is learned."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery_problems.learning.matching import denoised

_LEAST_MU = 3.0
_LEAST_NU = {True: 0.5, False: 0.95}
"""By whether templates are sought, so that a rare shape should pay, or only pruned. Whole numbers would make ties."""


def prices(foregrounds: Sequence[NDArray[Any]], size: int, grow: bool) -> tuple[float, float]:
    """mu is about a seventh of a typical object, but well under a small one. nu grows with the number of objects."""
    masks = [denoised(f) for f in foregrounds]
    areas = np.concatenate([np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:] for mask in masks])
    outline = sum(np.count_nonzero(np.diff(mask, axis=axis)) for mask in masks for axis in (0, 1))
    if not outline:
        return _LEAST_MU, _LEAST_NU[grow]
    thickness = 2 * areas.sum() / outline * 4 / math.pi
    areas = areas[areas >= min(max(thickness**2 / 2, 12), areas.max())]
    small, typical = np.quantile(areas, [0.05, 0.3], method="lower")
    typical = min(typical, thickness * size)
    mu = max(min(0.15 * typical, 0.4 * small), _LEAST_MU)
    return round(float(mu), 1), round(max(float(areas.sum() / typical) / 200, _LEAST_NU[grow]), 2)
