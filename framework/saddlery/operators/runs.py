"""Matrices whose columns are a few constant runs: what is left of a template bank on a working set."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats, Indices, Shape, ranges
from saddlery.operators.base import Operator


class Segments(Operator):
    """Sums over consecutive stretches of the flat input, which `edges` part. The adjoint repeats."""

    def __init__(self, edges: Indices, input_shape: Shape) -> None:
        self.edges, self.lengths = edges, np.diff(edges)
        self.input_shape, self.output_shape = input_shape, self.lengths.shape

    def apply(self, x: Floats) -> Floats:
        return np.add.reduceat(x.ravel(), self.edges[:-1])

    def adjoint(self, v: Floats) -> Floats:
        return np.repeat(v, self.lengths).reshape(self.input_shape)

    def norm_bound(self) -> float:
        return float(np.sqrt(self.lengths.max()))


@dataclass(eq=False)
class Runs(Operator):
    """Column j holds weights[r] in rows spans[r, 0] up to spans[r, 1], for r in offsets[j]:offsets[j + 1].

    On prefix sums a column costs its number of runs, not its number of entries. Runs of one column never
    overlap. No run crosses a boundary in `lines`, so a backend can take the lines in parallel.
    """

    offsets: Indices
    spans: Indices
    weights: Floats
    lines: Indices
    input_shape: Shape
    output_shape: Shape

    @cached_property
    def jumps(self) -> sparse.csc_array:
        """The matrix whose running sum down each column is K. It has one row more, where the last runs end."""
        entries = np.stack([self.weights, -self.weights], axis=1).ravel()
        shape = self.output_size + 1, self.input_size
        return sparse.csc_array((entries, self.spans.ravel(), 2 * self.offsets), shape=shape)

    @cached_property
    def _jumps_transposed(self) -> sparse.csr_array:
        return self.jumps.T

    def apply(self, x: Floats) -> Floats:
        jumps: Floats = (self.jumps @ x.ravel())[:-1]
        return np.add.accumulate(jumps, out=jumps).reshape(self.output_shape)

    def adjoint(self, v: Floats) -> Floats:
        prefix = np.zeros(v.size + 1)
        np.add.accumulate(v.ravel(), out=prefix[1:])
        scores: Floats = self._jumps_transposed @ prefix
        return -scores.reshape(self.input_shape)

    def absolute_sums(self, row_weights: Floats, column_weights: Floats) -> tuple[Floats, Floats]:
        sizes = self if (self.weights >= 0).all() else replace(self, weights=np.abs(self.weights))
        return sizes.apply(column_weights), sizes.adjoint(row_weights)

    def merge_rows(self, breaks: Indices | None = None) -> tuple["Runs", Segments]:
        is_edge = np.zeros(self.output_size + 1, bool)
        is_edge[self.spans] = is_edge[self.lines] = True
        if breaks is not None:
            is_edge[breaks] = True
        edges = np.flatnonzero(is_edge)
        number = np.empty(self.output_size + 1, np.intp)
        number[edges] = np.arange(len(edges))
        merged = replace(self, spans=number[self.spans], lines=number[self.lines], output_shape=(len(edges) - 1,))
        return merged, Segments(edges, self.output_shape)

    def to_sparse(self) -> sparse.csc_array:
        starts, stops = self.spans.T
        rows, offsets = ranges(starts, stops - starts)
        entries = np.repeat(self.weights, stops - starts)
        shape = self.output_size, self.input_size
        return sparse.csc_array((entries, rows, offsets[self.offsets]), shape=shape)
