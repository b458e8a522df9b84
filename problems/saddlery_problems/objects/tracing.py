"""Centre lines of thin, bright things, followed through crossings. A point is column + row i."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery.arrays import Floats, Indices
from saddlery_problems.objects.posed import Grey

WIDTH = 6
"""Of a typical worm in the working image."""

STEP = 4.0
_HEADINGS = np.exp(2j * math.pi * np.arange(32) / 32)
_TURNS = np.arange(-3, 4)
_ENOUGH = 0.3
"""The ridge strength, as a share of a typical one, from which a line is worth following."""


class Curve(NamedTuple):
    points: NDArray[np.complex128]
    strengths: Floats
    seed: int
    """The point that it was traced from."""


def _ridges(height: Grey, places: NDArray[np.complex128]) -> Floats:
    """At each place and heading, how much the image curves down to both sides, along a short stretch."""
    yy, xy, xx = (ndimage.gaussian_filter(height, WIDTH / 4, order) for order in ((2, 0), (1, 1), (0, 2)))
    found = []
    for heading in _HEADINGS[: len(_HEADINGS) // 2]:
        across = -(xx * heading.imag**2 - 2 * xy * heading.real * heading.imag + yy * heading.real**2).astype(
            np.float32
        )
        stretch = places[:, None] + heading * np.linspace(-STEP, STEP, 5)
        found.append(ndimage.map_coordinates(across, [stretch.imag, stretch.real], order=1).mean(axis=1))
    return np.tile(np.transpose(found), 2)


def _policy(gains: Floats, onward: Indices, stiffness: float) -> Indices:
    """For each place and heading, the best next one, or the last index to stop. It looks a few steps ahead."""
    stop = gains.size
    value, bending = np.zeros(stop + 1, np.float32), (stiffness * _TURNS[:, None] ** 2).astype(np.float32)
    for _ in range(6):
        options = value[onward] - bending
        value[:-1] = gains.ravel() + 0.8 * options.max(axis=0).clip(0)
    best = onward[options.argmax(axis=0), np.arange(stop)]
    return np.append(np.where(options.max(axis=0) > 0, best, stop), stop)


def curves(height: Grey, mask: NDArray[np.bool_], steps: int) -> Iterator[Curve]:
    """Through points all along the ridges in `mask`, the best line of at most `steps` steps to either side."""
    rows, columns = np.nonzero(mask)
    places, count = columns + 1j * rows, len(_HEADINGS)
    if not len(places):
        return
    strength = _ridges(height, places)
    best = np.zeros(mask.shape)
    best[mask] = strength.max(axis=1)
    strength = (strength / (np.quantile(best[mask], 0.8) or 1)).clip(None, 1.2)

    margin, stop = math.ceil(STEP), strength.size
    number = np.pad(np.where(mask, np.cumsum(mask).reshape(mask.shape) - 1, -1), margin, constant_values=-1)
    ahead = np.round(places[:, None] + STEP * _HEADINGS) + margin * (1 + 1j)
    reached = number[ahead.imag.astype(int), ahead.real.astype(int)]
    states = np.where(reached < 0, stop, reached * count + np.arange(count))
    onward = np.stack([np.roll(states, -turn, axis=1).ravel() for turn in _TURNS])

    peak = (best == ndimage.maximum_filter(best, 3))[mask] & (strength.max(axis=1) > _ENOUGH)
    seeds = np.flatnonzero(peak)
    heading = strength[seeds].argmax(axis=1)
    for stiffness in 0.02, 0.12:
        policy = _policy(strength - _ENOUGH, onward, stiffness)
        paths = [[seeds * count + (heading + half) % count] for half in (count // 2, 0)]
        for path in paths:
            for _ in range(steps):
                path.append(policy[path[-1]])
        for line in np.array(paths[0][:0:-1] + paths[1]).T:
            kept = line[line < stop]
            yield Curve(places[kept // count], strength.flat[kept], int((line[:steps] < stop).sum()))
