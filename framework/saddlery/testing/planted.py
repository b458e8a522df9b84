"""Problems in any units, built around a solution that is chosen first."""

import math
from typing import NamedTuple

import numpy as np

from saddlery.arrays import Floats
from saddlery.functions import L1, Box, Conjugate, Function, Linear, SquaredL2
from saddlery.operators import Matrix
from saddlery.problem import SaddleProblem

_OCTAVES = 0, 0, 10, 50
"""Scales run from 2 to the minus this to 2 to this. The widest spans thirty orders of magnitude."""


class Planted(NamedTuple):
    problem: SaddleProblem
    x: Floats
    v: Floats
    """A saddle point, up to the rounding of the problem's data."""


def _short(random: np.random.Generator, *shape: int) -> Floats:
    """Numbers with few digits, so that the planted point is exact unless the scales spoil it."""
    return np.round(random.normal(size=shape) * 1000) / 1024


def _scales(random: np.random.Generator, size: int) -> Floats:
    octaves = random.choice(_OCTAVES)
    is_scaled = random.random(size) < random.choice([0.3, 1])
    return np.asarray(2.0 ** (random.integers(-octaves, octaves + 1, size) * is_scaled))


def _function(random: np.random.Generator, point: Floats, slope: Floats, units: Floats, weight: float) -> Function:
    """One that has `slope` as a subgradient at `point`."""
    size = len(point)
    near, far = (units * _scales(random, size) * (1 + abs(_short(random, size))) for _ in range(2))
    spare, side = weight / units * _scales(random, size), random.integers(-1, 2, size)
    match random.choice(["box", "box", "half-line", "cone", "equality", "l1", "squared"]):
        case "box":
            return Linear(slope - side * spare, point - near * (side >= 0), point + far * (side <= 0))
        case "half-line":
            return Linear(slope + spare * (side != 0), point - near * (side == 0))
        case "cone":
            return Box(np.where(slope > 0, -math.inf, point), np.where(slope > 0, point, math.inf))
        case "equality":
            return Box(point, point)
        case "l1":
            return L1(abs(slope) + spare * (side == 0), point - near * np.sign(slope) * abs(side))
    return SquaredL2(spare / units, point - slope * units / spare)


def planted_problem(random: np.random.Generator) -> Planted:
    """Rows, columns, weights and offsets each come in one unit or in many. Kx, or the optimum, may be zero."""
    m, n = random.integers(1, 7, 2)
    matrix, x, v = _short(random, m, n), _short(random, n), _short(random, m) * (random.random() < 0.9)
    if random.random() < 0.4:
        x[-1], matrix[:, -1] = 1, -matrix[:, :-1] @ x[:-1]
    elif random.random() < 0.5:
        x += _scales(random, n) ** 2 * (random.random(n) < 0.7)
    rows, columns, [weight] = _scales(random, m), _scales(random, n), _scales(random, 1)
    matrix, x, v = rows[:, None] * matrix / columns, columns * x, weight * v / rows
    g = _function(random, x, -v @ matrix, columns, weight)
    if random.random() < 0.3:
        h = _function(random, v, matrix @ x, weight / rows, weight)
    else:
        h = Conjugate(_function(random, matrix @ x, v, rows, weight))
    return Planted(SaddleProblem(g, Matrix(matrix), h), x, v)
