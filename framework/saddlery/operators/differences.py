"""Differences between neighbours, on a grid or a graph."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats, Shape, as_shape
from saddlery.errors import InputError
from saddlery.operators.base import Operator
from saddlery.operators.matrix import Matrix


class GridDifferences(Operator):
    """Forward differences along every axis, zero at the far edge. The output has shape (axes, *shape)."""

    def __init__(self, shape: Shape) -> None:
        self.input_shape = as_shape(shape, "the grid's shape")
        self.output_shape = (len(self.input_shape), *self.input_shape)

    def apply(self, x: Floats) -> Floats:
        differences = np.zeros(self.output_shape)
        for axis, plane in enumerate(differences):
            along = x.swapaxes(0, axis)
            np.subtract(along[1:], along[:-1], out=plane.swapaxes(0, axis)[:-1])
        return differences

    def adjoint(self, v: Floats) -> Floats:
        total = np.zeros(self.input_shape)
        for axis, plane in enumerate(v):
            along, flow = total.swapaxes(0, axis), plane.swapaxes(0, axis)[:-1]
            along[1:] += flow
            along[:-1] -= flow
        return total

    def norm_bound(self) -> float:
        return 2 * math.sqrt(sum(n > 1 for n in self.input_shape))


class GraphDifferences(Matrix):
    """w (x_i - x_j) for each edge i < j of a graph, which is given as a symmetric matrix of weights w."""

    def __init__(self, weights: Any) -> None:
        graph = Matrix(weights).to_sparse()
        if graph.shape[0] != graph.shape[1] or abs(graph - graph.T).max() > 1e-12 * abs(graph).max():
            raise InputError("a graph's weights must be a square, symmetric matrix")
        edges = sparse.triu(graph.tocsr(), 1, "coo")
        if not edges.nnz:
            raise InputError("the graph has no edges")
        places = np.tile(np.arange(edges.nnz), 2), np.concatenate(edges.coords)
        entries = np.concatenate([edges.data, -edges.data])
        super().__init__(sparse.coo_array((entries, places), shape=(edges.nnz, graph.shape[0])))
