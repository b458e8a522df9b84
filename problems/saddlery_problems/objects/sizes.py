"""Estimates how wide the objects of a foreground are."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from saddlery.arrays import Floats
from saddlery_problems.objects.foreground import Mask

_NARROWEST = 4.0


def _inscribed_radii(mask: Mask) -> Floats:
    """The radii of the locally largest circles inside the mask, none centred inside a larger one."""
    distance = ndimage.distance_transform_edt(mask)
    rows, columns = np.nonzero((distance == ndimage.maximum_filter(distance, 3)) & (distance >= _NARROWEST / 2))
    radii, taken = [], np.zeros(mask.shape, bool)
    for k in np.argsort(-distance[rows, columns], kind="stable"):
        row, column = rows[k], columns[k]
        if not taken[row, column]:
            radii.append(distance[row, column])
            reach = int(radii[-1])
            taken[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1] = True
    return np.array(radii)


def _typical(radii: Floats, shares: list[float]) -> Floats:
    """Quantiles in which a circle counts by its radius, so that specks matter little and clumps not too much."""
    return np.asarray(np.quantile(radii, shares, weights=radii, method="inverted_cdf"))


class Widths(NamedTuple):
    least: float
    typical: float
    greatest: float


def estimate_widths(probability: Floats) -> Widths | None:
    """None if nothing is wide enough to be an object."""
    mask = probability > 0.5
    if not len(radii := _inscribed_radii(mask)):
        return None
    speck = 0.1 * np.pi * _typical(radii, [0.9])[0] ** 2
    holes, _ = ndimage.label(~mask)
    radii = _inscribed_radii(mask | (np.bincount(holes.ravel()) <= speck)[holes])
    low, middle, high = (2 * _typical(radii, [0.1, 0.5, 0.98])).tolist()
    return Widths(max(0.9 * low, middle / 2, _NARROWEST), middle, min(1.1 * high, 3 * middle))
