"""How much each candidate outline looks like an object, from its edges, its contrast and its likeness to the others."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Floats
from saddlery_problems.objects.contours import DIAMETER, Points, normals
from saddlery_problems.objects.posed import Grey
from saddlery_problems.objects.sampling import Spots
from saddlery_problems.objects.seeds import Edges

WEIGHTS = {
    "constant": -2.6,
    "support": 5.8,
    "weakest support": 1.3,
    "dim": 0.6,
    "no edge": 20.0,
    "dip inside": 0.6,
    "slopes inside": -1.3,
    "size": 5.1,
    "large": -11.2,
    "smaller than the others": -1.2,
    "larger than the others": -1.6,
    "beyond the image": 1.4,
    "bright all around": -1.6,
    "uneven rim": -3.2,
    "falling further out": -4.7,
}
"""Of the cues, in the log odds of an object. benchmarks/cue_weights.py fits them.

"no edge" is set by hand, at four times its fit: the labelled images have too little shading at their borders.
"""

STRANGENESS = -10.0
"""The weight of an outline's distance from the shapes of a learned dictionary."""


def areas(points: Points) -> Floats:
    return np.asarray((points.conj() * np.roll(points, -1, axis=1)).imag.sum(axis=1) / 2).clip(1)


def _quantile(values: NDArray[Any], share: float) -> Grey:
    return np.sort(values, axis=1)[:, round(share * (values.shape[1] - 1))]


class Measures(NamedTuple):
    """Of each outline, in the image's own levels."""

    support: Floats
    """The inward slope across the outline, over the steepest slope close by."""
    weakest: Floats
    alignment: Floats
    slope: Floats
    inside: Floats
    inside_low: Floats
    inside_slope: Floats
    rim: Floats
    rim_spread: Floats
    outside: Floats
    outside_low: Floats
    outside_fall: Floats
    beyond: Floats
    """The share of the outline that lies beyond the image."""
    size: Floats
    """The logarithm of the diameter over the typical one."""

    @property
    def relief(self) -> Floats:
        """The contrast, or for a hollow object the height of its edge."""
        return np.maximum(self.inside - self.outside, 2 * self.slope)


def measures(edges: Edges, points: Points) -> Measures:
    outward, centres = normals(points), points.mean(axis=1, keepdims=True)
    on = Spots.at(points, shape := edges.levels.shape)
    down, across = map(on.of, edges.gradient)
    inward = -(across * outward.real + down * outward.imag)
    support = np.sort(inward / on.of(edges.nearby), axis=1)
    alignment = inward / (np.sqrt(down * down + across * across) + edges.faint)
    rings = [(points - centres)[:, ::every] * share for share, every in ((0.15, 8), (0.4, 4), (0.65, 2))]
    within = Spots.at(centres + np.concatenate(rings, axis=1), shape)
    rim, inside = on.of(edges.levels), within.of(edges.levels)
    near, far = (Spots.at(points[:, ::2] + by * outward[:, ::2], shape).of(edges.levels) for by in (2.5, 5))
    height, width = ((n - 1) / 2 for n in shape)
    beyond = (np.abs(points.imag - height) > height - DIAMETER + 0.5) | (
        np.abs(points.real - width) > width - DIAMETER + 0.5
    )
    quarter = points.shape[1] // 4
    columns = (
        support.mean(axis=1),
        support[:, :quarter].mean(axis=1),
        alignment.mean(axis=1),
        _quantile(inward, 0.5).clip(0.1 * edges.faint),
        inside.mean(axis=1),
        _quantile(inside, 0.1),
        within.of(edges.steepness).mean(axis=1),
        _quantile(rim, 0.5),
        rim.std(axis=1),
        _quantile(near, 0.5),
        _quantile(near, 0.15),
        (near - far).mean(axis=1),
        beyond.mean(axis=1),
        np.log(areas(points - centres) * 4 / math.pi / DIAMETER**2) / 2,
    )
    return Measures(*(column.astype(float) for column in columns))


def typical_of(values: Floats, trust: Floats, share: float = 0.5) -> float:
    trusted = np.flatnonzero(trust > 1e-9 * trust.max())
    order = trusted[np.argsort(values[trusted])]
    weights = np.cumsum(trust[order])
    return float(values[order[np.searchsorted(weights, share * weights[-1])]])


def cues(m: Measures, trust: Floats, spread: float) -> dict[str, Floats]:
    """Numbers that do not depend on the image's brightness. The typical object is the median under `trust`.

    Sizes within `spread` of the typical one, in logarithm, count as typical.
    """

    def typical(values: Floats, share: float = 0.5) -> float:
        return typical_of(values, trust, share)

    contrast, ground = m.inside - m.outside, typical(m.outside_low)
    usual = max(typical(contrast), typical(m.slope))
    height, own = max(typical(m.inside) - ground, usual / 2), m.relief
    level = (m.inside - ground) / height
    size = m.size - m.size.clip(-spread, spread)
    variety = max(typical(m.size, 0.85) - typical(m.size, 0.15), 0.1)
    oddness = ((m.size - typical(m.size)) / variety) * (1 - m.beyond.clip(0, 0.2) / 0.2)
    return {
        "constant": np.ones(len(size)),
        "support": m.support,
        "weakest support": m.weakest,
        "dim": np.log(level.clip(0.05, 1)),
        "no edge": np.log(own / (0.3 * typical(own))).clip(-3, 0) * (0.7 - m.support).clip(0),
        "dip inside": ((m.inside_low - m.rim) / own).clip(-1, 1),
        "slopes inside": np.log(m.inside_slope / m.slope + 0.1).clip(-3, 1),
        "size": size,
        "large": size.clip(0) ** 2,
        "smaller than the others": np.log1p(oddness.clip(None, 0) ** 2),
        "larger than the others": np.log1p(oddness.clip(0) ** 2),
        "beyond the image": m.beyond,
        "bright all around": ((m.outside_low - ground) / height).clip(0, 1.5),
        "uneven rim": (m.rim_spread / own).clip(0, 1),
        "falling further out": (m.outside_fall / own).clip(-0.15, 1),
    }
