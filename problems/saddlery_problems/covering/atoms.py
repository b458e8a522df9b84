"""Some placements as a small matrix, on the sets of pixels that they cannot tell apart."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats, Indices, require_memory
from saddlery.operators import TemplateBank

_BYTES_AN_ENTRY = 100


class Atoms(NamedTuple):
    """An atom is all the pixels that share one row of A."""

    A: sparse.csc_array
    foreground: Floats
    """The sum of f over each atom."""
    background: Floats
    """The sum of 1 - f."""
    of_pixel: Indices

    @classmethod
    def of(cls, f: Floats, bank: TemplateBank, columns: Indices) -> Self:
        runs, segments = bank.restrict(columns).merge_rows()
        require_memory(_BYTES_AN_ENTRY * float(np.diff(runs.spans).sum()), "the matrix of candidate placements")
        A = runs.to_sparse()
        # Rows with the same two random sums are equal. Resuming builds the atoms again, so the seed is fixed.
        keys = A @ np.random.default_rng(0).random((len(columns), 2))
        _, first, atom = np.unique(keys[:, 0] + 1j * keys[:, 1], return_index=True, return_inverse=True)
        order = np.argsort(first)  # by position, so that the keys leave no trace
        of_pixel = np.repeat(np.argsort(order)[atom], segments.lengths)
        sums = (np.bincount(of_pixel, weights.ravel()).astype(float) for weights in (f, 1 - f))
        return cls(A[first[order]], next(sums), next(sums), of_pixel.reshape(f.shape))
