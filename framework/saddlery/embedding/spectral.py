"""Laplacian eigenmaps, and the linear algebra of the constraint YᵀDY = I."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from saddlery import deadline
from saddlery.arrays import Floats
from saddlery.embedding.factors import factorised
from saddlery.embedding.graphs import Graph

_LARGEST_DENSE = 300
_MOST_PRODUCTS, _SPARE_VECTORS = 60, 2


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


def _filtered(L: sparse.csr_array, X: Any, cutoff: float, top: float) -> tuple[Any, int]:
    """A Chebyshev polynomial of L that damps [cutoff, top], times X; and its degree, which float32 limits."""
    centre, reach = (top + cutoff) / 2, (top - cutoff) / 2
    degree = int(min(max(8 / math.acosh(centre / reach), 1), 20))
    doubled = (L - centre * sparse.eye_array(len(X), dtype=L.dtype)) * (2 / reach)
    before, X = X, doubled @ X / 2
    for _ in range(degree - 1):
        before, X = X, np.subtract(doubled @ X, before, out=before)
    return X, degree


def rough_eigenmaps(graph: Graph, dim: int, seed: int) -> Floats:
    """From a few rounds of filtered subspace iteration (Zhou and Saad), with no factorisation.

    They find clusters without locality, and are smooth otherwise. SciPy's LOBPCG takes several times as long.
    """
    root, tied = np.sqrt(graph.degrees)[:, None], ~graph.isolated
    L, unit = _normalised_laplacian(graph), root[tied] / np.linalg.norm(root[tied])
    L = L if tied.all() else L[tied][:, tied]
    L = (L / (L.diagonal().max() or 1)).astype(np.float32)  # its eigenvalues are then at most 2
    X, products = np.random.default_rng(seed).normal(size=(len(unit), dim + _SPARE_VECTORS)), 0
    while True:
        X = X - unit * (unit.T @ X)
        squares, V = np.linalg.eigh(X.T @ X)
        X = (X @ (V / np.sqrt(np.maximum(squares, 1e-14 * squares[-1])))).astype(np.float32)
        values, V = np.linalg.eigh(X.T @ (LX := L @ X))
        X, residual = X @ V, LX @ V[:, :dim]
        residual -= X[:, :dim] * values[:dim]
        is_close = np.einsum("ij,ij->j", residual, residual).max() < 1e-3**2
        if is_close or products >= _MOST_PRODUCTS or deadline.is_overdue():
            break
        X, degree = _filtered(L, X, min(max(float(values[-1]), 1e-6), 1.0), 2.0)
        products += degree
    vectors = np.zeros((graph.size, dim))
    vectors[tied] = X[:, :dim] / root[tied]
    return vectors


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
        deadline.require_time()
        y = solve((x - unit * (unit @ x))[:, None])[:, 0]
        return np.asarray(y - unit * (unit @ y))

    first = np.random.default_rng(seed).normal(size=graph.size)
    values, vectors = eigsh(LinearOperator(normalised.shape, inverse, dtype=float), dim, which="LA", v0=first, tol=1e-8)
    return (1 / values[::-1] - shift).clip(0), vectors[:, ::-1] / root[:, None]


def starting_eigenmaps(graph: Graph, dim: int, seed: int) -> Floats:
    """The vectors of `eigenmaps`. A run has no answer without its start, so rough ones do once that is overdue."""
    try:
        deadline.require_time()
        return eigenmaps(graph, dim, seed)[1]
    except deadline.OverdueError:
        return rough_eigenmaps(graph, dim, seed)
