"""How much each candidate outline looks like an object, from its edges, its contrast and its likeness to the others."""

import math
from typing import NamedTuple

import numpy as np

from saddlery.arrays import Floats
from saddlery_problems.objects.contours import DIAMETER, Points, normals, sample
from saddlery_problems.objects.seeds import Edges

WEIGHTS = {
    "constant": -2.7,
    "support": 4.2,
    "weakest support": 0.9,
    "alignment": 1.6,
    "dim": 0.9,
    "dip inside": 0.5,
    "slopes inside": -1.4,
    "size": 5.2,
    "large": -11.2,
    "smaller than the others": -1.2,
    "larger than the others": -1.4,
    "beyond the image": 1.3,
    "bright all around": -2.5,
    "uneven rim": -3.6,
    "falling further out": -2.5,
}
"""Of the cues, in the log odds of an object. benchmarks/cue_weights.py fits them."""


def areas(points: Points) -> Floats:
    return np.asarray((points.conj() * np.roll(points, -1, axis=1)).imag.sum(axis=1) / 2).clip(1)


def _quantiles(values: Floats, *shares: float) -> Floats:
    return np.sort(values, axis=1)[:, [round(share * (values.shape[1] - 1)) for share in shares]].T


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


def measures(edges: Edges, points: Points) -> Measures:
    outward, centres = normals(points), points.mean(axis=1, keepdims=True)
    gradient = sample(edges.gradient[1], points) + 1j * sample(edges.gradient[0], points)
    inward = -(gradient * outward.conj()).real
    support = np.sort(inward / sample(edges.nearby, points), axis=1)
    alignment = inward / (np.abs(gradient) + edges.faint)
    rings = [(points - centres)[:, ::every] * share for share, every in ((0.15, 8), (0.4, 4), (0.65, 2))]
    within = centres + np.concatenate(rings, axis=1)
    rim, inside = sample(edges.levels, points), sample(edges.levels, within)
    near, far = (sample(edges.levels, (points + distance * outward)[:, ::2]) for distance in (2.5, 5))
    height, width = np.subtract(edges.levels.shape, 1) / 2
    beyond = (np.abs(points.imag - height) > height - DIAMETER + 0.5) | (
        np.abs(points.real - width) > width - DIAMETER + 0.5
    )
    quarter = points.shape[1] // 4
    return Measures(
        support.mean(axis=1),
        support[:, :quarter].mean(axis=1),
        alignment.mean(axis=1),
        _quantiles(inward, 0.5)[0].clip(0.1 * edges.faint),
        inside.mean(axis=1),
        _quantiles(inside, 0.1)[0],
        sample(edges.steepness, within).mean(axis=1),
        _quantiles(rim, 0.5)[0],
        rim.std(axis=1),
        *_quantiles(near, 0.5, 0.15),
        (near - far).mean(axis=1),
        beyond.mean(axis=1),
        np.log(areas(points) * 4 / math.pi / DIAMETER**2) / 2,
    )


def cues(m: Measures, trust: Floats, spread: float) -> dict[str, Floats]:
    """Numbers that do not depend on the image's brightness. The typical object is the median under `trust`.

    Sizes within `spread` of the typical one, in logarithm, count as typical.
    """

    def typical(values: Floats, share: float = 0.5) -> float:
        return float(np.quantile(values, share, weights=trust + 1e-12, method="inverted_cdf"))

    contrast, ground = m.inside - m.outside, typical(m.outside_low)
    usual = max(typical(contrast), typical(m.slope))
    height, own = max(typical(m.inside) - ground, usual / 2), np.maximum(contrast, 2 * m.slope)
    level = (m.inside - ground) / height
    size = m.size - m.size.clip(-spread, spread)
    variety = max(typical(m.size, 0.85) - typical(m.size, 0.15), 0.1)
    oddness = ((m.size - typical(m.size)) / variety) * (1 - m.beyond.clip(0, 0.2) / 0.2)
    return {
        "constant": np.ones(len(size)),
        "support": m.support,
        "weakest support": m.weakest,
        "alignment": m.alignment,
        "dim": np.log(level.clip(0.05, 1)),
        "dip inside": ((m.inside_low - m.rim) / own).clip(-1, 1),
        "slopes inside": np.log(m.inside_slope / m.slope + 0.1).clip(-3, 1),
        "size": size,
        "large": size.clip(0) ** 2,
        "smaller than the others": np.log1p(oddness.clip(None, 0) ** 2),
        "larger than the others": np.log1p(oddness.clip(0) ** 2),
        "beyond the image": m.beyond,
        "bright all around": ((m.outside_low - ground) / height).clip(0, 1.5),
        "uneven rim": (m.rim_spread / own).clip(0, 1),
        "falling further out": (m.outside_fall / own).clip(-1, 1),
    }
