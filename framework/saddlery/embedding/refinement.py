"""New pieces for a piecewise constant point: flat neighbours fuse, boundaries move, and strained pieces split."""

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats, Indices
from saddlery.embedding.graphs import SparseGraph, renumbered
from saddlery.embedding.problem import EmbeddingProblem, piece_means

_FLAT = 1e-2
"""Neighbours are equal if no channel differs by more than this share of a typical |Y|."""


def plateaus(graph: SparseGraph, Y: Floats) -> Indices:
    """The connected sets of nodes with equal values, numbered from 0."""
    from scipy.sparse.csgraph import connected_components

    first, second, _ = graph.pairs
    flat = np.abs(Y[first] - Y[second]).max(axis=1) <= _FLAT / np.sqrt(graph.degrees.sum())
    ties = sparse.coo_array((np.ones(flat.sum()), (first[flat], second[flat])), shape=(graph.size, graph.size))
    return np.asarray(connected_components(ties, directed=False)[1], np.intp)


def _multiplier(graph: SparseGraph, Y: Floats) -> Floats:
    """Λ, such that the energy's gradient is DYΛ at a stationary point."""
    first, second, weights = graph.pairs
    jumps = Y[first] - Y[second]
    slopes = np.clip(jumps * np.sqrt(graph.degrees.sum()) / (2 * _FLAT), -1, 1)
    estimate = (weights[:, None] * jumps).T @ slopes
    return np.asarray((estimate + estimate.T) / 2)


def refined(problem: EmbeddingProblem, pieces: Indices, Y: Floats, finely: bool) -> tuple[Indices, Floats]:
    """New pieces, and values for them. `finely` also splits the plateaus along the first pieces' borders."""
    from saddlery.embedding import passes

    graph, whole = problem.contracted(pieces), problem.graph
    flats = plateaus(graph, Y)
    values, moved = piece_means(Y, flats, graph.degrees), flats[pieces]
    marks = passes.move(whole.links, moved, whole.degrees, values, values @ _multiplier(graph, Y), 2)
    pieces = renumbered((finely * problem.pieces * len(values) + moved) * (2 * problem.dim + 1) + marks)
    owners = np.empty(pieces.max() + 1, np.intp)
    owners[pieces] = moved
    return pieces, values[owners]
