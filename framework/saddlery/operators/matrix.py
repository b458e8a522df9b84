"""An explicit dense or sparse matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats, Indices, Shape, as_shape, frozen, real_array
from saddlery.errors import InputError
from saddlery.operators.base import Operator
from saddlery.threads import single_threaded

_LARGEST_GRAM = 2000


def _exact_norm(matrix: Any) -> float | None:
    """The norm, rounded up, of a matrix whose shorter side is small enough to find it quickly."""
    if min(matrix.shape) > (_LARGEST_GRAM // 4 if sparse.issparse(matrix) else _LARGEST_GRAM):
        return None
    gram = matrix @ matrix.T if matrix.shape[0] < matrix.shape[1] else matrix.T @ matrix
    largest = np.linalg.eigvalsh(gram.toarray() if sparse.issparse(gram) else gram)[-1]
    return float(np.sqrt(max(largest, 0)) * (1 + 1e-9))


def _scaled(matrix: Any, rows: Floats, columns: Floats) -> Any:
    """Each entry times its row's and its column's factor. SciPy's own product would go through other formats."""
    if sparse.issparse(matrix):
        entries = matrix.data * rows[matrix.indices] * np.repeat(columns, np.diff(matrix.indptr))
        return sparse.csc_array((entries, matrix.indices, matrix.indptr), matrix.shape)
    scaled = matrix * rows[:, None]
    scaled *= columns
    return frozen(scaled)


def _largest(sizes: Any, axis: int) -> Floats:
    """The largest entry along an axis, or 1 where all are zero."""
    largest = sizes.max(axis=axis)
    largest = largest.toarray() if sparse.issparse(largest) else largest
    return np.where(largest > 0, largest, 1.0).ravel()


class Matrix(Operator):
    """A 2-D array or a SciPy sparse matrix. Give `input_shape` or `output_shape` if x or v is not flat."""

    restrictable = True

    def __init__(self, matrix: Any, input_shape: Shape | None = None, output_shape: Shape | None = None) -> None:
        if not sparse.issparse(matrix):
            matrix = real_array(matrix, "the matrix")
        if np.ndim(matrix) != 2 or 0 in np.shape(matrix):
            raise InputError(f"the matrix must be 2-D and not empty; its shape is {np.shape(matrix)}")
        if sparse.issparse(matrix):
            self.matrix = sparse.csc_array(matrix, copy=True)
            self.matrix.data = real_array(self.matrix.data, "the matrix").copy()
            self.matrix.sum_duplicates()
        else:
            self.matrix = matrix
        self._transposed = self.matrix.T
        self.output_shape = as_shape(self.matrix.shape[0] if output_shape is None else output_shape, "output_shape")
        self.input_shape = as_shape(self.matrix.shape[1] if input_shape is None else input_shape, "input_shape")
        if (self.output_size, self.input_size) != self.matrix.shape:
            raise InputError(
                f"a matrix of shape {self.matrix.shape} cannot map {self.input_shape} to {self.output_shape}"
            )

    def apply(self, x: Floats) -> Floats:
        return np.reshape(self.matrix @ x.ravel(), self.output_shape)

    def adjoint(self, v: Floats) -> Floats:
        return np.reshape(self._transposed @ v.ravel(), self.input_shape)

    def absolute_sums(self, row_weights: Floats, column_weights: Floats) -> tuple[Floats, Floats]:
        sizes = abs(self.matrix)
        columns = sizes.T @ row_weights.ravel()
        return (sizes @ column_weights.ravel()).reshape(self.output_shape), columns.reshape(self.input_shape)

    @single_threaded()  # so that the steps, and all iterates after them, do not depend on BLAS's threads
    def norm_bound(self) -> float:
        exact = _exact_norm(self.matrix)
        return min(super().norm_bound(), float((self.matrix**2).sum()) ** 0.5) if exact is None else exact

    @single_threaded()
    def diagonal_steps(self, weights: tuple[Floats, Floats] | None = None) -> tuple[Floats | float, Floats | float]:
        """Ruiz's scaling first evens out rows and columns of different sizes.

        Without negative entries the absolute sums give the true limit. With them they are far too careful, so the steps
        are then stretched to it.
        """
        rows, columns, sizes = np.ones(self.output_size), np.ones(self.input_size), abs(self.matrix)
        for _ in range(4):
            scaled = _scaled(sizes, rows, columns)
            by_row, by_column = _largest(scaled, 1), _largest(scaled, 0)
            if (by_row == 1).all() and (by_column == 1).all():
                break
            rows, columns = rows / np.sqrt(by_row), columns / np.sqrt(by_column)
        even = Matrix(_scaled(self.matrix, rows, columns))
        tau, sigma = Operator.diagonal_steps(even, weights and (weights[0].ravel(), weights[1].ravel()))
        is_signed = self.matrix.min() < 0
        norm = (is_signed and _exact_norm(_scaled(even.matrix, np.sqrt(sigma), np.sqrt(tau)))) or 1.0
        tau, sigma = tau * columns**2 / norm, sigma * rows**2 / norm
        return np.reshape(tau, self.input_shape), np.reshape(sigma, self.output_shape)

    def restrict(self, columns: Indices) -> Operator:
        whole, kept = self.matrix, columns.ravel()
        part = whole[:, kept] if sparse.issparse(whole) else frozen(whole.take(kept, axis=1))
        return Matrix(part, columns.shape, self.output_shape)

    def to_sparse(self) -> sparse.csc_array:
        return sparse.csc_array(self.matrix, copy=True)
