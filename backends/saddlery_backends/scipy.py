"""The fast path that needs no compiler: threaded sparse products, and threaded FFTs for template banks."""

import copy
import itertools
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from saddlery import LinearMap
from saddlery.arrays import Floats, Shape
from saddlery.operators import GraphDifferences, Matrix, Operator, Scaled, Stack, TemplateBank
from saddlery.threads import in_threads, thread_count
from saddlery_backends.numpy import NumpyBackend

if TYPE_CHECKING:
    from saddlery_backends.tiled_fft import TiledBank

_ENTRIES_A_THREAD = 200_000


class _Rows:
    """A sparse matrix in bands of rows. SciPy lets go of the GIL during a product, so bands run in threads."""

    def __init__(self, matrix: sparse.csr_array, shape: Shape) -> None:
        count = max(1, min(thread_count(), matrix.nnz // _ENTRIES_A_THREAD))
        cuts = np.searchsorted(matrix.indptr, np.arange(1, count) * matrix.nnz // count)
        self._bands = [matrix[a:b] for a, b in itertools.pairwise([0, *cuts, matrix.shape[0]])]
        self._shape = shape

    def times(self, x: Floats) -> Floats:
        parts = in_threads(lambda band: band @ x.ravel(), self._bands, len(self._bands))
        return np.reshape(np.concatenate(parts), self._shape)


class _SparseMatrix:
    def __init__(self, operator: Matrix) -> None:
        self.output_shape = operator.output_shape
        self.apply = _Rows(operator.matrix.tocsr(), operator.output_shape).times
        self.adjoint = _Rows(operator.matrix.T, operator.input_shape).times


def _tiled_bank() -> "type[TiledBank]":
    from saddlery_backends.tiled_fft import TiledBank  # scipy.fft is slow to import

    return TiledBank


def _with_parts(combination: Operator, /, **lowered: LinearMap | tuple[LinearMap, ...]) -> LinearMap:
    """A copy whose own `apply` and `adjoint` call the lowered parts."""
    changed = copy.copy(combination)
    vars(changed).update(lowered)
    return changed


class ScipyBackend(NumpyBackend):
    name = "scipy"

    def lower_operator(self, operator: Operator) -> LinearMap:
        # By exact type, because a subclass may compute something else.
        if type(operator) is TemplateBank:
            return _tiled_bank()(operator)
        if type(operator) is Scaled:
            return _with_parts(operator, operator=self.lower_operator(operator.operator))
        if type(operator) is Stack:
            return _with_parts(operator, operators=tuple(map(self.lower_operator, operator.operators)))
        if type(operator) is Matrix or type(operator) is GraphDifferences:
            return _SparseMatrix(operator) if getattr(operator.matrix, "nnz", 0) > _ENTRIES_A_THREAD else operator
        return operator

    def elements_needed(self, operator: Operator) -> int:
        return _tiled_bank().elements_needed(operator) if type(operator) is TemplateBank else operator.input_size
