"""Sparse Cholesky factors: CHOLMOD's where CVXOPT is installed, and SciPy's SuperLU otherwise."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats

_LEAST_FOR_CHOLMOD = 200_000
"""With fewer entries, SuperLU is done before the matrix is converted."""
_DENSE = 0.06
"""A matrix this full has a factor that is almost dense."""


def _by_cholmod(A: sparse.csr_array) -> Callable[[Floats], Floats]:
    from cvxopt import cholmod, matrix, spmatrix

    lower = sparse.tril(A.tocsc(), format="coo")
    held = spmatrix(matrix(lower.data), *(matrix(index.astype(int)) for index in lower.coords), A.shape)
    cholmod.numeric(held, factor := cholmod.symbolic(held))

    def solve(right: Floats) -> Floats:
        cholmod.solve(factor, solution := matrix(right))
        return np.asarray(solution)

    return solve


def factorised(A: sparse.csr_array) -> Callable[[Floats], Floats]:
    """Solves A X = B for columns B. A is symmetric and positive definite."""
    if A.nnz >= _DENSE * A.shape[0] ** 2:
        from scipy.linalg import cho_factor, cho_solve

        return partial(cho_solve, cho_factor(A.toarray(), overwrite_a=True, check_finite=False), check_finite=False)
    if A.nnz >= _LEAST_FOR_CHOLMOD and find_spec("cvxopt"):
        return _by_cholmod(A)
    from scipy.sparse.linalg import splu

    factors = splu(A.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    solve: Callable[[Floats], Floats] = factors.solve
    return solve
