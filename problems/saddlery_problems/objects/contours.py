"""Candidate outlines: templates that fit the edges, each then bent onto them. A point is column + row i."""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery.arrays import Floats, parts
from saddlery_problems.objects.dictionary import Dictionary
from saddlery_problems.objects.families import Silhouette, silhouettes, unlikeness
from saddlery_problems.objects.pieces import zoomed
from saddlery_problems.objects.posed import Grey, resized
from saddlery_problems.objects.sampling import Spots
from saddlery_problems.objects.seeds import Edges, peaks
from saddlery_problems.objects.shapes import Outline

type Points = NDArray[np.complexfloating[Any, Any]]
"""One row of points for each outline."""

DIAMETER = 18
"""Of a typical object in the working image. It is also the width of the mirrored margin around that."""

_POINTS = 32
_SEED_SCALE = 2 / 3
_SIZE_STEP = 1.22
_ASPECTS = {"disk": (1, 1.35), "ellipse": (1, 1.4, 2, 3), "rod": (1.3, 2, 3, 4.4), "square": (1,)}
_ALIKE = 0.86
"""Learned shapes that share this much of their area give the same candidates, once those are bent."""

_OFFSETS = np.linspace(-1, 1, 9, dtype=np.float32)
_SAMPLES_AT_ONCE = 100_000


def normals(points: Points) -> Points:
    across = (np.roll(points, -1, axis=-1) - np.roll(points, 1, axis=-1)) * -1j
    return np.asarray(across * (1 / (np.sqrt(across.real**2 + across.imag**2) + 1e-9)))


class _Template(NamedTuple):
    width: float
    points: Points
    """At equal steps along the outline."""
    weights: Grey
    """At the seeds' scale, over the length of the outline."""

    @classmethod
    def of(cls, outline: Outline | Silhouette) -> "_Template":
        ring = outline.polygon() @ [1, 1j]
        ring = np.append(ring, ring[0])
        along = np.append(0, np.cumsum(np.abs(np.diff(ring))))
        points = np.interp(np.arange(_POINTS) * along[-1] / _POINTS, along, ring)
        weights = outline.scaled(_SEED_SCALE).shares() / (along[-1] * _SEED_SCALE)
        return cls(outline.width, points, weights.astype(np.float32))


def _members(shape: str) -> Iterator[tuple[Outline, float]]:
    """A family's outlines at a diameter of one, each with its length over its width."""
    for aspect in _ASPECTS[shape]:
        unit = Outline("ellipse" if shape == "disk" else shape, aspect, 1.0, 0.0)
        turn, count = (math.pi / 2, 6) if shape == "square" else (math.pi, 1 if aspect == 1 else round(3.2 * aspect))
        for k in range(count):
            yield unit.scaled(1 / unit.diameter)._replace(angle=turn * k / count), aspect


@lru_cache(128)
def _of_one_size(shape: str | Dictionary, diameter: float) -> list[list[_Template]]:
    """The round templates and the long ones."""
    members = list(_members(shape)) if isinstance(shape, str) else silhouettes(shape, _ALIKE)
    roundest = min(aspect for _, aspect in members)
    round_and_long: tuple[list[_Template], ...] = [], []
    for unit, aspect in members:
        if unit.width * diameter >= 4.5 or aspect == roundest:
            round_and_long[aspect > 1.5].append(_Template.of(unit.scaled(diameter)))
    return list(filter(None, round_and_long))


def _groups(shape: str | Dictionary, least: float, greatest: float) -> list[list[_Template]]:
    diameters = np.geomspace(least, greatest, 1 + round(math.log(greatest / least, _SIZE_STEP))).tolist()
    return [group for diameter in diameters for group in _of_one_size(shape, diameter)]


def _best_ring(gains: Grey) -> Grey:
    """For each outline, the offsets with the largest total gain that change by at most one step from point to point.

    `gains` is (points, offsets, outlines). Dynamic programming goes half as far again as once around, so that the
    two ends agree.
    """
    lead, cost, count = _POINTS // 4, np.float32(0.12), gains.shape[2]
    totals = np.zeros((_POINTS + 2 * lead + 1, len(_OFFSETS) + 2, count), np.float32)
    totals[:, [0, -1]] = -np.inf
    for point, (before, after) in enumerate(itertools.pairwise(totals), -lead):
        best = np.maximum(before[:-2], before[2:], out=after[1:-1])
        best -= cost
        np.maximum(best, before[1:-1], out=best)
        best += gains[point % _POINTS]
    path, beside = [totals[-1].argmax(axis=0) * count + np.arange(count)], count * np.arange(-1, 2)[:, None]
    for before in totals[-2:lead:-1]:
        lower, same, higher = before.take(path[-1] + beside)
        moves = np.maximum(lower, higher) - cost > same
        path.append(path[-1] + moves * np.where(higher > lower, count, -count))
    return np.asarray(_OFFSETS[np.array(path[::-1][:_POINTS]) // max(count, 1) - 1])


def bent(edges: Edges, points: Points, reach: Grey) -> Points:
    """Move each point along its normal, by at most its outline's `reach`, onto the steepest fall of brightness."""
    outward, step = normals(points) * reach[:, None], _OFFSETS[1] - _OFFSETS[0]
    y, x, down, across = (np.ascontiguousarray(part.T)[:, None] for z in (points, outward) for part in (z.imag, z.real))
    along = np.arange(-5, 6, dtype=np.float32)[:, None] * step
    falls = np.empty((_POINTS, len(_OFFSETS), len(points)), np.float32)
    for some in parts(_POINTS, _SAMPLES_AT_ONCE // (len(along) * len(points) + 1)):
        spots = Spots(y[some] + down[some] * along, x[some] + across[some] * along, edges.levels.shape)
        profile = spots.of(edges.levels)
        np.subtract(profile[:, :-2], profile[:, 2:], out=falls[some])
    middle = np.sort(np.ascontiguousarray(falls.max(axis=1).T))[:, _POINTS // 2 - 1 : _POINTS // 2 + 1]
    falls *= 1 / np.maximum((middle[:, 0] + middle[:, 1]) / 2, 2 * step * edges.faint * reach)
    gains = np.tanh(falls, out=falls)
    gains -= 0.08 * _OFFSETS[:, None] ** 2
    return np.asarray(points + outward * ndimage.gaussian_filter1d(_best_ring(gains).T, 1, axis=1, mode="wrap"))


def placed_templates(image: Grey, shape: str | Dictionary, least: float, greatest: float) -> tuple[Points, Grey]:
    """Outlines of diameters from `least` to `greatest`, in the image with its margin, and how far each may be bent."""
    small = resized(image, tuple(max(1, round(n * _SEED_SCALE)) for n in image.shape))
    margin, groups = round(DIAMETER * _SEED_SCALE), _groups(shape, least, greatest)
    inflow = Edges.of(np.pad(small, margin, "symmetric"), 0.5).inflow()
    seeds = peaks(inflow, margin, ([template.weights for template in group] for group in groups), 0.2)
    templates = [template for group in groups for template in group]
    centres = (zoomed(seeds.places, small.shape, image.shape) + DIAMETER) @ [1j, 1]
    points = np.array([template.points for template in templates], np.complex64)[seeds.templates]
    points += centres[:, None].astype(np.complex64)
    return points, np.array([max(0.2 * template.width, 1.6) for template in templates], np.float32)[seeds.templates]


def strangeness(points: Points, dictionary: Dictionary) -> Floats:
    """How far each outline is from the nearest of a dictionary's shapes."""
    rings = np.array([template.points for group in _of_one_size(dictionary, DIAMETER) for template in group])
    return unlikeness(points, np.concatenate([np.roll(rings, step, axis=1) for step in range(_POINTS)]))
