"""Equation 13 over a list of candidate placements, each with a cost of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, Indices, Shape
from saddlery.functions import Linear
from saddlery.operators import Matrix
from saddlery_problems.covering.rounding import Pool, round_pool
from saddlery_problems.objects.pieces import Piece

_MANY_ENTRIES = 150_000


def footprints(pieces: Sequence[Piece], shape: Shape) -> sparse.csr_array:
    """A row for each piece and a column for each pixel."""
    pixels = [np.empty(0, np.intp)]
    for window, patch in (piece.within(shape) for piece in pieces):
        pixels.append(
            np.ravel_multi_index([at + cut.start for at, cut in zip(patch.nonzero(), window, strict=True)], shape)
        )
    offsets = np.cumsum(list(map(len, pixels)))
    entries = np.ones(offsets[-1], np.float32), np.concatenate(pixels), offsets
    return sparse.csr_array(entries, shape=(len(pieces), int(np.prod(shape))))


def selection_problem(cover: sparse.csr_array, worth: NDArray[Any], costs: Floats) -> SaddleProblem:
    """The least of costs·x + the sum of worth max(0, 1 - Ax), over the pixels that some candidate covers.

    Pixels under the same candidates become one row. One more column, which covers nothing, keeps the problem from
    being empty.
    """
    # Sums of 64-bit random numbers, with wrap-around, tell the sets of candidates apart.
    marks = np.random.default_rng(0).integers(1, 2**63, cover.shape[0])
    sets = sparse.csr_array((np.ones(cover.nnz, np.int64), cover.indices, cover.indptr), cover.shape).T @ marks
    pixels = np.flatnonzero((sets != 0) & (worth.ravel() > 0))
    _, first, row = np.unique(sets[pixels], return_index=True, return_inverse=True)
    matrix = sparse.block_diag([cover[:, pixels[first]].T, sparse.csr_array((1, 1))])
    worths = np.append(np.bincount(row, worth.ravel()[pixels]), 0.0)
    return SaddleProblem(Linear(np.append(costs, 1.0), 0.0, 1.0), Matrix(matrix), Linear(1.0, -worths, 0.0))


def quickest_solver(problem: SaddleProblem) -> str:
    """Where few candidates are chosen, the working set pays however tall the matrix is, unless it is small."""
    return "working-set" if isinstance(problem.K, Matrix) and problem.K.matrix.nnz > _MANY_ENTRIES else "auto"


def selected(problem: SaddleProblem, result: Result) -> tuple[Indices, float]:
    """The candidates of the 0/1 answer, and its objective."""
    g, h = problem.g, problem.h
    assert isinstance(g, Linear)
    assert isinstance(h, Linear)
    chosen, objective = round_pool(Pool(problem.K, -h.lower, g.slope), result.x, result.dual)
    return np.flatnonzero(chosen[:-1]), objective
