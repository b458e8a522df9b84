"""Centre lines of thin, bright things, followed through crossings. A point is column + row i."""

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery.arrays import Floats, Indices
from saddlery.threads import in_threads
from saddlery_problems.objects.filters import extreme
from saddlery_problems.objects.posed import Grey
from saddlery_problems.objects.sampling import Spots

WIDTH = 6
"""Of a typical worm in the working image."""

STEP = 4.0
_HEADINGS = np.exp(2j * math.pi * np.arange(32) / 32)
_MOST_TURN = 3
_ENOUGH = 0.3
"""The ridge strength, as a share of a typical one, from which a line is worth following."""


class Curves(NamedTuple):
    """A row for each curve. It runs from `firsts` for `counts` points, and was traced from the row's middle."""

    points: NDArray[np.complex128]
    strengths: Floats
    firsts: Indices
    counts: Indices


def _ridges(height: Grey, places: NDArray[np.complex128]) -> Grey:
    """At each heading and place, how much the image curves down to both sides, along a short stretch."""
    wide = np.pad(height, [(0, int(n < 2)) for n in height.shape])
    yy, xy, xx = in_threads(partial(ndimage.gaussian_filter, wide, WIDTH / 4), ((2, 0), (1, 1), (0, 2)))
    near = places.astype(np.complex64)

    def strength(heading: complex) -> NDArray[Any]:
        across: Any = -(xx * heading.imag**2 - xy * (2 * heading.real * heading.imag) + yy * heading.real**2)
        total = np.zeros(len(places), np.float32)
        for step in np.linspace(-STEP, STEP, 5).tolist():
            y, x = near.imag + step * heading.imag, near.real + step * heading.real
            is_inside = (y >= 0) & (y <= len(across) - 1) & (x >= 0) & (x <= across.shape[1] - 1)
            total += Spots(y, x, across.shape).of(across) * is_inside
        return total / 5

    return np.tile(in_threads(strength, _HEADINGS[: len(_HEADINGS) // 2].tolist()), (2, 1))


def _policy(gains: Grey, ahead: Indices, stiffness: float) -> Indices:
    """For each heading and place, the best next one, or the last index to stop. It looks a few steps ahead.

    `ahead` is the flat index that one step straight on leads to.
    """
    stop, count = gains.size, len(_HEADINGS)
    turns = np.arange(-_MOST_TURN, _MOST_TURN + 1)
    value, bending = np.zeros(stop + 1, np.float32), (stiffness * turns**2).astype(np.float32)
    around = np.pad(ahead, [(_MOST_TURN, _MOST_TURN), (0, 0)], "wrap")
    for _ in range(6):
        reached, best = value.take(around), np.zeros_like(gains)
        for turn, cost in enumerate(bending):
            np.maximum(best, reached[turn : turn + count] - cost, out=best)
        value[:-1] = (gains + 0.8 * best).ravel()
    policy = np.full(gains.shape, stop)
    for turn, cost in reversed(list(enumerate(bending))):
        np.copyto(policy, around[turn : turn + count], where=(reached[turn : turn + count] - cost == best) & (best > 0))
    return np.append(policy, stop)


def curves(height: Grey, mask: NDArray[np.bool_], steps: int) -> Curves:
    """Through points all along the ridges in `mask`, the best line of at most `steps` steps to either side."""
    rows, columns = np.nonzero(mask)
    places, count = columns + 1j * rows, len(_HEADINGS)
    if not len(places):
        return Curves(np.empty((0, 1), complex), np.empty((0, 1)), rows, rows)
    strength = _ridges(height, places)
    best = np.zeros(mask.shape, np.float32)
    best[mask] = strength.max(axis=0)
    strength = (strength / (float(np.quantile(best[mask], 0.8)) or 1)).clip(None, 1.2)

    margin, stop = math.ceil(STEP), strength.size
    number = np.pad(np.where(mask, np.cumsum(mask).reshape(mask.shape) - 1, -1), margin, constant_values=-1)
    strides = np.round(STEP * _HEADINGS.imag) * number.shape[1] + np.round(STEP * _HEADINGS.real)
    reached = number.take(np.flatnonzero(number >= 0) + strides.astype(np.intp)[:, None])
    ahead = np.where(reached < 0, stop, reached + len(places) * np.arange(count)[:, None])

    seeds = np.flatnonzero((best == extreme(np.maximum, best, 3))[mask] & (strength.max(axis=0) > _ENOUGH))
    heading = strength[:, seeds].argmax(axis=0)

    def traced(stiffness: float) -> Indices:
        policy = _policy(strength - _ENOUGH, ahead, stiffness)
        paths = [[seeds + (heading + half) % count * len(places)] for half in (count // 2, 0)]
        for path in paths:
            for _ in range(steps):
                path.append(policy[path[-1]])
        return np.array(paths[0][:0:-1] + paths[1]).T

    lines = np.concatenate(in_threads(traced, (0.02, 0.12)))
    strengths, is_on = strength.take(lines, mode="clip").astype(float), lines < stop
    return Curves(places[lines % len(places)], strengths, is_on.argmax(axis=1), is_on.sum(axis=1))
