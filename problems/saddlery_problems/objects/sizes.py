"""Estimates how wide the objects of a foreground are."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery.arrays import Floats
from saddlery_problems.objects.filters import distances, extreme
from saddlery_problems.objects.pieces import Mask

_NARROWEST = 4.0


def _inscribed_radii(mask: Mask) -> Floats:
    """The radii of the locally largest circles inside the mask, none centred inside a larger one."""
    distance = distances(mask)
    peaks = (distance == extreme(np.maximum, distance, 3)) & (distance >= _NARROWEST / 2)
    radii, taken = [], np.zeros(mask.shape, bool)
    for place in map(tuple, np.argwhere(peaks)[np.argsort(-distance[peaks], kind="stable")].tolist()):
        if not taken[place]:
            radii.append(distance[place])
            reach = int(radii[-1])
            taken[tuple(slice(max(at - reach, 0), at + reach + 1) for at in place)] = True
    return np.array(radii)


def _typical(radii: Floats, shares: list[float]) -> Floats:
    """Quantiles in which a circle counts by its radius, so that specks matter little and clumps not too much."""
    return np.asarray(np.quantile(radii, shares, weights=radii, method="inverted_cdf"))


class Widths(NamedTuple):
    least: float
    typical: float
    greatest: float


def estimate_widths(probability: NDArray[Any]) -> Widths | None:
    """None if nothing is wide enough to be an object."""
    mask = probability > 0.5
    if not len(radii := _inscribed_radii(mask)):
        return None
    speck = 0.1 * np.pi * _typical(radii, [0.9])[0] ** 2
    holes, _ = ndimage.label(~mask)
    if (specks := np.bincount(holes.ravel()) <= speck)[1:].any():
        radii = _inscribed_radii(mask | specks[holes])
    low, middle, high = (2 * _typical(radii, [0.1, 0.5, 0.9])).tolist()
    return Widths(max(0.9 * low, middle / 2, _NARROWEST), middle, min(1.1 * high, 3 * middle))


def typical_area(mask: Mask, width: float) -> float:
    """That of the components which are neither specks nor clumps."""
    areas = np.bincount(ndimage.label(mask)[0].ravel())[1:]
    areas = areas[areas >= min(4 * width**2, int(areas.max(initial=0)))]
    return float(np.quantile(areas, 0.25)) if len(areas) else 10 * width**2
