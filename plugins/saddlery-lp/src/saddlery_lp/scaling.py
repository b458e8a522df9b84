"""Units in which a linear program's numbers are near 1, as the libraries' absolute tolerances expect."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats

_SWEEPS = 50
_HARMLESS = 10
"""Octaves. A program that needs no larger factor is left as it was posed."""


class Scaling(NamedTuple):
    """Factors on A's rows, on its columns and on the objective. The scaled variables are w / `columns`."""

    rows: Floats
    columns: Floats
    cost: float


def _exponents(matrix: Any) -> tuple[Floats, Floats]:
    """Curtis and Reid's scaling: those of rows and columns that bring the entries' logarithms nearest to zero."""
    entries = sparse.coo_array(matrix)
    entries.eliminate_zeros()
    sizes, (i, j), (m, n) = np.log2(np.abs(entries.data)), entries.coords, entries.shape
    in_row, in_column = np.bincount(i, minlength=m).clip(1), np.bincount(j, minlength=n).clip(1)
    rows, columns = np.zeros(m), np.zeros(n)
    for _ in range(_SWEEPS):
        before, rows = rows, -np.bincount(i, sizes + columns[j], m) / in_row
        columns = -np.bincount(j, sizes + rows[i], n) / in_column
        if np.abs(rows - before).max() < 0.1:
            break
    return rows, columns


def scaling(A: Any, b: Floats, cost: Floats, lower: Floats, upper: Floats) -> Scaling:
    """Powers of two, which round nothing. The costs count as a row, b as a column, and each bound as a row."""
    ends = np.abs([lower, upper])
    bounds = np.where(np.isfinite(ends), ends, 0).max(axis=0)
    bounded = sparse.eye_array(len(cost), format="csr")[bounds > 0]
    whole = sparse.block_array([[A, b[:, None]], [cost[None], None], [bounded, bounds[bounds > 0, None]]])
    rows, columns = _exponents(whole)
    rows, columns = np.round(rows[: len(b) + 1] + columns[-1]), np.round(columns[:-1] - columns[-1])
    if np.abs(np.r_[rows, columns]).max() < _HARMLESS:
        return Scaling(np.ones(len(b)), np.ones(len(cost)), 1.0)
    return Scaling(2 ** rows[:-1], 2**columns, float(2 ** rows[-1]))
