"""Functions whose terms join the elements along the first axis, such as a pixel's gradient or labels."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saddlery.arrays import Array, Namespace, Shape, as_shape, require_type
from saddlery.errors import InputError
from saddlery.functions.base import ROUNDING, Function, indicator


def _length(xp: Namespace, x: Array) -> Array:
    return xp.sqrt(xp.sum(x * x, axis=0, keepdims=True))


@dataclass(frozen=True, eq=False)
class GroupL2(Function):
    """The sum over groups of weight times the Euclidean length. On a gradient it is total variation."""

    weight: Array = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if np.any(self.weight < 0):
            raise InputError("GroupL2's weight must not be negative")

    def value(self, xp: Namespace, x: Array) -> Array:
        return self.weight * _length(xp, x)

    def conjugate(self, xp: Namespace, y: Array) -> Array:
        return indicator(xp, _length(xp, y), self.weight)

    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        length, reach = _length(xp, x), step * self.weight
        return x * xp.where(length > reach, 1 - reach / length, 0.0)

    def conjugate_prox(self, xp: Namespace, y: Array, step: Array) -> Array:
        length = _length(xp, y)
        return y * xp.where(length > self.weight, self.weight / length, 1.0)

    @property
    def grouped(self) -> bool:
        return True

    @property
    def sparsifying(self) -> bool:
        return True

    def check_shape(self, shape: Shape) -> None:
        super().check_shape((1, *shape[1:]))


@dataclass(frozen=True, eq=False)
class Simplex(Function):
    """The sum of slope x, where each group is non-negative and adds up to 1."""

    slope: Array = 0.0

    def value(self, xp: Namespace, x: Array) -> Array:
        error = xp.abs(xp.sum(x, axis=0, keepdims=True) - 1)
        outside = (error > 10 * ROUNDING) | (xp.min(x, axis=0, keepdims=True) < 0)
        return xp.where(outside, math.inf, xp.sum(self.slope * x, axis=0, keepdims=True))

    def conjugate(self, xp: Namespace, y: Array) -> Array:
        return xp.max(y - self.slope, axis=0, keepdims=True)

    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        moved = x - step * self.slope
        # The level to subtract is the largest over k of (the sum of the k largest elements - 1) / k.
        largest_sums = -xp.cumulative_sum(xp.sort(-moved, axis=0), axis=0)
        k = xp.cumulative_sum(xp.ones_like(moved), axis=0)
        return xp.maximum(moved - xp.max((largest_sums - 1) / k, axis=0, keepdims=True), 0.0)

    @property
    def grouped(self) -> bool:
        return True


@dataclass(frozen=True, eq=False)
class Blocks(Function):
    """A sum of functions, each on its own slice of the first axis. It pairs with `operators.Stack`."""

    functions: Sequence[Function]
    lengths: Shape

    def __post_init__(self) -> None:
        vars(self).update(functions=tuple(self.functions), lengths=as_shape(self.lengths, "Blocks' lengths"))
        for function in self.functions:
            require_type(function, Function, "each block", "a saddlery Function")
        if len(self.functions) != len(self.lengths):
            raise InputError(f"Blocks has {len(self.functions)} functions and {len(self.lengths)} lengths")

    def _each(self, method: str, xp: Namespace, x: Array, *step: Array) -> Array:
        cuts = itertools.pairwise([0, *itertools.accumulate(self.lengths)])
        parts = [
            getattr(function, method)(xp, x[start:stop, ...], *step)
            for function, (start, stop) in zip(self.functions, cuts, strict=True)
        ]
        return xp.concat(parts, axis=0)

    def value(self, xp: Namespace, x: Array) -> Array:
        return self._each("value", xp, x)

    def conjugate(self, xp: Namespace, y: Array) -> Array:
        return self._each("conjugate", xp, y)

    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        return self._each("prox", xp, x, step)

    def conjugate_prox(self, xp: Namespace, y: Array, step: Array) -> Array:
        return self._each("conjugate_prox", xp, y, step)

    @property
    def grouped(self) -> bool:
        return True

    def check_shape(self, shape: Shape) -> None:
        if sum(self.lengths) != shape[0]:
            raise InputError(f"Blocks' lengths add up to {sum(self.lengths)}, but the shape is {shape}")
        for function, length in zip(self.functions, self.lengths, strict=True):
            function.check_shape((length, *shape[1:]))
