"""Laplacian eigenmaps, and the linear algebra of the constraint YᵀDY = I."""

import warnings

import numpy as np
from scipy import sparse

from saddlery.arrays import Floats
from saddlery.embedding.factors import factorised
from saddlery.embedding.graphs import Graph

_LARGEST_DENSE = 300


def polar(X: Floats) -> Floats:
    """The nearest matrix with orthonormal columns."""
    U, _, Vt = np.linalg.svd(X, full_matrices=False)
    return np.asarray(U @ Vt)


def centred(Y: Floats, degrees: Floats) -> Floats:
    return np.asarray(Y - (degrees / degrees.sum()) @ Y)


def orthonormalised(Y: Floats, degrees: Floats) -> Floats:
    """The nearest Y with YᵀDY = I and a degree-weighted mean of zero. Its columns must be independent."""
    for _ in range(2):  # the second pass removes what the Gram matrix's rounding left
        Y = centred(Y, degrees)
        squares, V = np.linalg.eigh(Y.T @ (degrees[:, None] * Y))
        Y = Y @ (V / np.sqrt(np.maximum(squares, 1e-30 * squares[-1]))) @ V.T
    return Y


def spread(Y: Floats, degrees: Floats) -> Floats:
    """The singular values of D^½Y, once centred, ascending."""
    Y = centred(Y, degrees)
    return np.asarray(np.linalg.eigvalsh(Y.T @ (degrees[:, None] * Y)).clip(0) ** 0.5)


def _normalised_laplacian(graph: Graph) -> sparse.csr_array:
    between, scaling = graph.between(), sparse.diags_array(1 / np.sqrt(graph.degrees))
    outward = np.where(graph.isolated, 2.5 * graph.degrees, between.sum(axis=1))  # such a node gets no channel
    return scaling @ (sparse.diags_array(outward) - between) @ scaling


def rough_eigenmaps(graph: Graph, dim: int, seed: int) -> Floats:
    """From a few iterations, with no factorisation. They find clusters without locality, and are smooth otherwise."""
    from scipy.sparse.linalg import lobpcg

    root, first = np.sqrt(graph.degrees)[:, None], np.random.default_rng(seed).normal(size=(graph.size, dim))
    with warnings.catch_warnings(action="ignore"):  # that it stops short
        vectors = lobpcg(_normalised_laplacian(graph), first, Y=root, tol=1e-3, maxiter=40, largest=False)[1]
    return np.asarray(vectors / root * ~graph.isolated[:, None])


def eigenmaps(graph: Graph, dim: int, seed: int = 0) -> tuple[Floats, Floats]:
    """The lowest eigenvalues of (D - W) y = λ D y and their vectors, as columns, without the constant one."""
    from scipy.sparse.linalg import LinearOperator, eigsh

    normalised, root = _normalised_laplacian(graph), np.sqrt(graph.degrees)
    unit = root / np.linalg.norm(root)
    if graph.size <= max(_LARGEST_DENSE, 4 * dim):
        values, vectors = np.linalg.eigh(normalised.toarray() + 3 * np.outer(unit, unit))
        return values[:dim].clip(0), vectors[:, :dim] / root[:, None]
    shift = 1e-7 * normalised.diagonal().mean() or 1.0
    solve = factorised(normalised + shift * sparse.eye_array(graph.size))

    def inverse(x: Floats) -> Floats:
        y = solve((x - unit * (unit @ x))[:, None])[:, 0]
        return np.asarray(y - unit * (unit @ y))

    first = np.random.default_rng(seed).normal(size=graph.size)
    values, vectors = eigsh(LinearOperator(normalised.shape, inverse, dtype=float), dim, which="LA", v0=first, tol=1e-8)
    return (1 / values[::-1] - shift).clip(0), vectors[:, ::-1] / root[:, None]
