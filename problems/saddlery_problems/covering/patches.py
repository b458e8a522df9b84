"""Exact 0/1 answers on small patches, for what single moves cannot mend, such as a chain that is out of step."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from saddlery.arrays import Floats, Indices

_LARGEST_PATCH = 150
_MOST_ENTRIES = 3000
_MOST_NODES = 20
"""Limits on size and not on time, so that the answer repeats. Within them HiGHS takes at most tenths of a second."""


def small_patches(matrix: sparse.csc_array) -> Iterator[tuple[Indices, Indices, Floats]]:
    """The rows, columns and dense entries of each connected block, unless it is too large to solve quickly."""
    from scipy.sparse.csgraph import connected_components

    height, width = matrix.shape
    offsets = np.concatenate([matrix.indptr, np.full(height, matrix.nnz)])
    graph = sparse.csr_array((matrix.data, matrix.indices + width, offsets), shape=(width + height,) * 2)
    patch_of = connected_components(graph, directed=False)[1][:width]
    order = np.argsort(patch_of, kind="stable")
    for columns in np.split(order, np.flatnonzero(np.diff(patch_of[order])) + 1):
        if 1 < len(columns) <= _LARGEST_PATCH:
            block = matrix[:, columns]
            rows, renumbered = np.unique(block.indices, return_inverse=True)
            block = sparse.csc_array((block.data, renumbered, block.indptr), shape=(len(rows), len(columns)))
            yield rows, columns, block.toarray()


def best_choice(matrix: Floats, cost: Floats, lack: Floats, worth: Floats) -> NDArray[np.bool_] | None:
    """The 0/1 vector z that HiGHS finds best for cost z + worth max(0, lack - matrix z), if it is quick to find."""
    rows = np.ascontiguousarray(np.column_stack([matrix, lack.round(9)]))
    _, first, merged = np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True, return_inverse=True)
    rows = rows[first]
    if np.count_nonzero(rows[:, :-1]) > _MOST_ENTRIES:
        return None
    from scipy.optimize import milp

    found = milp(
        np.concatenate([cost, np.bincount(merged.ravel(), worth)]),
        integrality=np.arange(len(cost) + len(rows)) < len(cost),
        bounds=(0, 1),
        constraints=(sparse.hstack([sparse.csc_array(rows[:, :-1]), sparse.eye_array(len(rows))]), rows[:, -1], np.inf),
        options={"node_limit": _MOST_NODES},
    )
    return None if found.x is None else np.asarray(found.x[: len(cost)] > 0.5)
