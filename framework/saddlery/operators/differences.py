"""Differences between neighbours, on a grid or a graph."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from scipy import sparse

from saddlery.arrays import Floats, Shape, as_shape, require_count
from saddlery.errors import InputError
from saddlery.operators.base import Operator
from saddlery.operators.matrix import Matrix


class GridDifferences(Operator):
    """Forward differences, zero at the far edge, along `axes` or along all. The output is shaped (axes, *shape)."""

    def __init__(self, shape: Shape, axes: Sequence[int] | None = None) -> None:
        self.shape = self.input_shape = as_shape(shape, "the grid's shape")
        try:
            self.axes = normalize_axis_tuple(range(len(self.shape)) if axes is None else axes, len(self.shape))
        except (TypeError, ValueError) as error:
            raise InputError(f"axes must be different axes of a grid of shape {self.shape}; got {axes!r}") from error
        require_count(len(self.axes), "the number of axes")
        self.output_shape = (len(self.axes), *self.shape)

    def apply(self, x: Floats) -> Floats:
        differences = np.zeros(self.output_shape)
        for axis, plane in zip(self.axes, differences, strict=True):
            along = x.swapaxes(0, axis)
            np.subtract(along[1:], along[:-1], out=plane.swapaxes(0, axis)[:-1])
        return differences

    def adjoint(self, v: Floats) -> Floats:
        total = np.zeros(self.input_shape)
        for axis, plane in zip(self.axes, v, strict=True):
            along, flow = total.swapaxes(0, axis), plane.swapaxes(0, axis)[:-1]
            along[1:] += flow
            along[:-1] -= flow
        return total

    def norm_bound(self) -> float:
        return 2 * math.sqrt(sum(self.shape[axis] > 1 for axis in self.axes))

    def to_sparse(self) -> sparse.csc_array:
        def along(axis: int) -> sparse.csc_array:
            before, n, after = math.prod(self.shape[:axis]), self.shape[axis], math.prod(self.shape[axis + 1 :])
            line = sparse.eye_array(n, k=1) - sparse.diags_array((np.arange(n) < n - 1).astype(float))
            return sparse.kron(sparse.eye_array(before), sparse.kron(line, sparse.eye_array(after), "csc"), "csc")

        return sparse.vstack(list(map(along, self.axes)), "csc")


class GraphDifferences(Matrix):
    """w (x_i - x_j) for each edge i < j of a graph, which is given as a symmetric matrix of weights w."""

    def __init__(self, weights: Any) -> None:
        self.weights = graph = Matrix(weights).to_sparse()
        if graph.shape[0] != graph.shape[1] or abs(graph - graph.T).max() > 1e-12 * abs(graph).max():
            raise InputError("a graph's weights must be a square, symmetric matrix")
        edges = sparse.triu(graph.tocsr(), 1, "coo")
        if not edges.nnz:
            raise InputError("the graph has no edges")
        places = np.tile(np.arange(edges.nnz), 2), np.concatenate(edges.coords)
        entries = np.concatenate([edges.data, -edges.data])
        super().__init__(sparse.coo_array((entries, places), shape=(edges.nnz, graph.shape[0])))
