"""Operators made from other operators."""

import math
import numbers
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats, Indices, real_array, require_type
from saddlery.errors import InputError
from saddlery.operators.base import Operator


class Scaled(Operator):
    """An operator times a number."""

    def __init__(self, operator: Operator, factor: float) -> None:
        require_type(operator, Operator, "what is scaled", "an operator, such as Matrix(array)")
        require_type(factor, numbers.Real, "the factor", "a number")
        self.operator, self.factor = operator, float(real_array(factor, "the factor"))
        self.input_shape, self.output_shape = operator.input_shape, operator.output_shape
        self.restrictable, self.precision = operator.restrictable, operator.precision

    def apply(self, x: Floats) -> Floats:
        return self.factor * self.operator.apply(x)

    def adjoint(self, v: Floats) -> Floats:
        return self.factor * self.operator.adjoint(v)

    def absolute_sums(self, row_weights: Floats, column_weights: Floats) -> tuple[Floats, Floats] | None:
        sums = self.operator.absolute_sums(row_weights, column_weights)
        return sums and (abs(self.factor) * sums[0], abs(self.factor) * sums[1])

    def norm_bound(self) -> float:
        return abs(self.factor) * self.operator.norm_bound()

    def restrict(self, columns: Indices) -> Operator:
        return Scaled(self.operator.restrict(columns), self.factor)

    def to_sparse(self) -> sparse.csc_array:
        return self.factor * self.operator.to_sparse()


class Stack(Operator):
    """Operators on the same x, with their outputs joined along the first axis.

    An output with one axis fewer than the others, such as a blurred image beside a gradient, takes one
    place on that axis. `lengths` tells how many places each has, as `functions.Blocks` needs.
    """

    def __init__(self, operators: Sequence[Operator]) -> None:
        require_type(operators, Sequence, "a stack's argument", "a list of operators")
        self.operators = tuple(operators)
        for operator in self.operators:
            require_type(operator, Operator, "each part of a stack", "an operator, such as Matrix(array)")
        if len({operator.input_shape for operator in self.operators}) != 1:
            raise InputError("a stack needs one or more operators, all with the same input shape")
        shapes = [operator.output_shape for operator in self.operators]
        rest = max(shapes, key=len)[1:]
        if any(rest not in (shape, shape[1:]) for shape in shapes):
            raise InputError(f"outputs of shapes {shapes} cannot be joined along the first axis")
        self.lengths = tuple(math.prod(shape) // math.prod(rest) for shape in shapes)
        self.input_shape, self.output_shape = self.operators[0].input_shape, (sum(self.lengths), *rest)
        self.restrictable = all(operator.restrictable for operator in self.operators)
        self.precision = max(operator.precision for operator in self.operators)

    def _split(self, v: Floats) -> list[tuple[Operator, Floats]]:
        parts = zip(self.operators, np.split(v, np.cumsum(self.lengths)[:-1]), strict=True)
        return [(operator, part.reshape(operator.output_shape)) for operator, part in parts]

    def _join(self, parts: Sequence[Floats]) -> Floats:
        return np.concatenate(parts, axis=None).reshape(self.output_shape)

    def apply(self, x: Floats) -> Floats:
        return self._join([operator.apply(x) for operator in self.operators])

    def adjoint(self, v: Floats) -> Floats:
        return sum((operator.adjoint(part) for operator, part in self._split(v)), np.zeros(self.input_shape))

    def absolute_sums(self, row_weights: Floats, column_weights: Floats) -> tuple[Floats, Floats] | None:
        known = [
            sums for part, weights in self._split(row_weights) if (sums := part.absolute_sums(weights, column_weights))
        ]
        if len(known) < len(self.operators):
            return None
        return self._join([rows for rows, _ in known]), np.sum([columns for _, columns in known], axis=0)

    def norm_bound(self) -> float:
        return math.hypot(*(operator.norm_bound() for operator in self.operators))

    def restrict(self, columns: Indices) -> Operator:
        return Stack([operator.restrict(columns) for operator in self.operators])

    def to_sparse(self) -> sparse.csc_array:
        return sparse.vstack([operator.to_sparse() for operator in self.operators], "csc")
