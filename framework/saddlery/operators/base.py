"""What every operator offers."""

import math
import sys
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats, Indices, Shape
from saddlery.parts import Part

if TYPE_CHECKING:
    from saddlery.operators.runs import Segments


def _floored(sums: Floats) -> Floats:
    """Empty rows and columns allow any step, so they take that of the lightest other."""
    filled = sums > 1e-10 * sums.max()
    return np.maximum(sums, sums[filled].min() if filled.any() else 1.0)


class Operator(Part, ABC):
    """A linear map K. Its columns are numbered by the flat index of x, and its rows by that of v."""

    input_shape: Shape
    output_shape: Shape

    restrictable = False
    """Whether `restrict` works."""
    precision = sys.float_info.epsilon
    """The relative spacing of the numbers that `apply` and `adjoint` compute with. Certificates allow for it."""

    @abstractmethod
    def apply(self, x: Floats) -> Floats:
        """K x."""

    @abstractmethod
    def adjoint(self, v: Floats) -> Floats:
        """Kᵀ v."""

    @property
    def input_size(self) -> int:
        return math.prod(self.input_shape)

    @property
    def output_size(self) -> int:
        return math.prod(self.output_shape)

    def absolute_sums(self, row_weights: Floats, column_weights: Floats) -> tuple[Floats, Floats] | None:
        """|K| times `column_weights`, and |K|ᵀ times `row_weights`; or upper bounds. None if they are not known."""
        return None

    def norm_bound(self) -> float:
        """An upper bound on the largest singular value."""
        sums = self.absolute_sums(np.ones(self.output_shape), np.ones(self.input_shape))
        if sums is None:
            raise NotImplementedError(f"{type(self).__name__} needs norm_bound or absolute_sums")
        return math.sqrt(sums[0].max() * sums[1].max())

    def diagonal_steps(self, weights: tuple[Floats, Floats] | None = None) -> tuple[Floats | float, Floats | float]:
        """Primal and dual steps with |sqrt(sigma) K sqrt(tau)| <= 1. Heavier rows and columns get longer ones."""
        rows, columns = weights or (np.ones(self.output_shape), np.ones(self.input_shape))
        if (sums := self.absolute_sums(rows, columns)) is None:
            step = 1 / (self.norm_bound() or 1.0)
            return step, step
        return columns / _floored(sums[1]), rows / _floored(sums[0])

    def restrict(self, columns: Indices) -> "Operator":
        """The operator made of these columns. Its input is shaped like `columns`."""
        raise NotImplementedError(f"{type(self).__name__} cannot be restricted to some columns")

    def merge_rows(self, breaks: Indices | None = None) -> "tuple[Operator, Segments] | None":
        """The operator with equal neighbouring rows kept once, and the segments of rows that those stand for.

        A new segment begins at each of `breaks`.
        """
        return None

    def shortlist(self, columns: Indices, scores: Floats, held: int) -> Indices:
        """Which of `columns` should join a working set that has `held` columns. Higher scores help more."""
        count = min(max(64, held), len(columns))
        return columns[np.argpartition(-scores, count - 1)[:count]] if count else columns

    def to_sparse(self) -> sparse.csc_array:
        """The whole matrix, from flat x to flat v. Unless a subclass knows better, one `apply` a column."""
        units = (np.eye(1, self.input_size, j).reshape(self.input_shape) for j in range(self.input_size))
        return sparse.hstack([sparse.csc_array(self.apply(unit).reshape(-1, 1)) for unit in units], "csc")
