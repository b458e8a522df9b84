"""A small problem's two objectives in rational arithmetic, from the definitions and not from the formulas."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from saddlery.arrays import Floats
from saddlery.functions import L1, Conjugate, Function, Linear, SquaredL2
from saddlery.problem import SaddleProblem


class _Term(NamedTuple):
    formula: Callable[[Fraction], Any]
    lower: Any = -math.inf
    upper: Any = math.inf

    def nearest(self, z: Fraction) -> Any:
        return self.formula(min(max(z, self.lower), self.upper))


def _rational(number: float) -> Any:
    return Fraction(number) if math.isfinite(number) else number


def _term(f: Function, index: int, size: int, conjugate: bool) -> _Term:
    if isinstance(f, Conjugate):
        return _term(f.function, index, size, not conjugate)
    parameters = [_rational(float(np.broadcast_to(parameter, size)[index])) for parameter in f.parameters()]
    if isinstance(f, Linear):
        slope, lower, upper, constant = parameters
        if not conjugate:
            return _Term(lambda x: slope * x + constant, lower, upper)
        return _Term(
            lambda y: (y - slope) * (upper if y > slope else lower if y < slope else 0) - constant,
            slope if lower == -math.inf else -math.inf,
            slope if upper == math.inf else math.inf,
        )
    weight, centre = parameters
    if isinstance(f, L1):
        return _Term(lambda y: centre * y, -weight, weight) if conjugate else _Term(lambda x: weight * abs(x - centre))
    assert isinstance(f, SquaredL2)
    return _Term(lambda z: z * centre + z**2 / weight / 2 if conjugate else weight * (z - centre) ** 2 / 2)


class Value(NamedTuple):
    exact: float
    """Infinite if the point is outside a domain by more than the allowance."""
    spread: float
    """How far the terms move within the allowance."""


def _objective(own: Function, matrix: Floats, other: Function, z: Floats, allowance: float) -> Value:
    point = list(map(Fraction, z.tolist()))
    products = [[Fraction(entry) * z_j for entry, z_j in zip(row, point, strict=True)] for row in matrix.tolist()]
    arguments = [(_term(own, j, len(z), False), [z_j]) for j, z_j in enumerate(point)]
    arguments += [(_term(other, i, len(matrix), True), row) for i, row in enumerate(products)]
    total = spread = Fraction(0)
    for term, parts in arguments:
        at, room = sum(parts, Fraction(0)), Fraction(allowance) * sum(map(abs, parts))
        if not term.lower - room <= at <= term.upper + room:
            return Value(math.inf, 0.0)
        total += (value := term.nearest(at))
        spread += max(abs(term.nearest(at + step) - value) for step in (room, -room)) + Fraction(allowance) * abs(value)
    return Value(float(total), float(spread))


def objectives(problem: SaddleProblem, x: Floats, v: Floats, allowance: float = 0.0) -> tuple[Value, Value]:
    """The primal objective and minus the dual one, for flat variables and `Linear`, `L1` or `SquaredL2`.

    Each element of x, v, Kx and Kᵀv may be off by `allowance` times the magnitudes that add up to it.
    """
    g, matrix, h = problem.g, problem.K.to_sparse().toarray(), problem.h
    return _objective(g, matrix, h, x, allowance), _objective(h, -matrix.T, g, v, allowance)
