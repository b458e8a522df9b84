"""Functions with one term for each element."""

import math
from dataclasses import dataclass, field

import numpy as np

from saddlery.arrays import Array, Namespace
from saddlery.errors import InputError
from saddlery.functions.base import Function, indicator


@dataclass(frozen=True, eq=False)
class Linear(Function):
    """The sum of slope x + constant, on the box lower <= x <= upper. Bounds may be infinite."""

    slope: Array = 0.0
    lower: Array = -math.inf
    upper: Array = math.inf
    constant: Array = 0.0
    bounded: bool = field(init=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            empty = (self.lower > self.upper) | (self.lower == math.inf) | (self.upper == -math.inf)
        except ValueError as error:
            shapes = f"{np.shape(self.lower)} and {np.shape(self.upper)}"
            raise InputError(f"the box's bounds have different shapes, {shapes}") from error
        if np.any(empty):
            raise InputError("the box is empty: no number lies between a lower bound and its upper bound")
        vars(self)["bounded"] = bool(np.isfinite(self.lower).all() and np.isfinite(self.upper).all())

    def value(self, xp: Namespace, x: Array) -> Array:
        return xp.where((x < self.lower) | (x > self.upper), math.inf, self.slope * x + self.constant)

    def conjugate(self, xp: Namespace, y: Array) -> Array:
        pull = y - self.slope
        if self.bounded:
            return xp.maximum(pull * self.lower, pull * self.upper) - self.constant
        return pull * xp.where(pull > 0, self.upper, xp.where(pull < 0, self.lower, 0.0)) - self.constant

    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        return self.project(xp, x - step * self.slope)

    def project(self, xp: Namespace, x: Array) -> Array:
        return xp.minimum(xp.maximum(x, self.lower), self.upper)

    @property
    def sparsifying(self) -> bool:
        return bool(np.all(self.lower == 0))


class Box(Linear):
    """The constraint lower <= x <= upper."""

    def __init__(self, lower: Array = -math.inf, upper: Array = math.inf) -> None:
        super().__init__(0.0, lower, upper)


@dataclass(frozen=True, eq=False)
class L1(Function):
    """The sum of weight |x - centre|."""

    weight: Array = 1.0
    centre: Array = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(self.weight < 0):
            raise InputError("L1's weight must not be negative")

    def value(self, xp: Namespace, x: Array) -> Array:
        return self.weight * xp.abs(x - self.centre)

    def conjugate(self, xp: Namespace, y: Array) -> Array:
        return self.centre * y + indicator(xp, xp.abs(y), self.weight)

    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        reach = step * self.weight
        return xp.minimum(xp.maximum(self.centre, x - reach), x + reach)

    def conjugate_prox(self, xp: Namespace, y: Array, step: Array) -> Array:
        return xp.minimum(xp.maximum(y - step * self.centre, -self.weight), self.weight)

    @property
    def sparsifying(self) -> bool:
        return not np.any(self.centre)


@dataclass(frozen=True, eq=False)
class SquaredL2(Function):
    """The sum of weight (x - centre)² / 2."""

    weight: Array = 1.0
    centre: Array = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(self.weight <= 0):
            raise InputError("SquaredL2's weight must be above 0")

    def value(self, xp: Namespace, x: Array) -> Array:
        return self.weight / 2 * (x - self.centre) ** 2

    def conjugate(self, xp: Namespace, y: Array) -> Array:
        return y * (self.centre + y / (2 * self.weight))

    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        pull = step * self.weight
        return (x + pull * self.centre) / (1 + pull)

    def conjugate_prox(self, xp: Namespace, y: Array, step: Array) -> Array:
        return (y - step * self.centre) * (self.weight / (self.weight + step))

    @property
    def strong_convexity(self) -> float:
        return float(np.min(self.weight))
