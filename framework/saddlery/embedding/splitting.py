"""The two nested iterations that both solvers use: SOC for the constraint, split Bregman for the convex problem inside.

On a backend, arrays have one row a channel.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from saddlery import deadline
from saddlery.arrays import Array, Floats, Namespace
from saddlery.backend import Backend
from saddlery.embedding.factors import factorised
from saddlery.embedding.graphs import SparseGraph
from saddlery.embedding.spectral import polar
from saddlery.functions import Box, SquaredL2
from saddlery.lowered import Lowered, Point, scaled
from saddlery.operators import Matrix
from saddlery.problem import SaddleProblem
from saddlery.solvers import Solver

_CG_TOLERANCE, _CG_ITERATIONS = 1e-6, 2000
_LEAST_JUMP = 0.1
"""Of a typical |Y|. It keeps the slope of the L1,p energy finite."""


@dataclass(frozen=True)
class Iterate:
    iteration: int
    Y: Array
    d: Array
    b: Array
    v: Array = None
    """λ b, the dual point."""


def _difference(xp: Namespace, first: Array, second: Array) -> Array:
    return first - second


def _added(xp: Namespace, first: Array, second: Array, factor: float) -> Array:
    return first + factor * second


def _product(xp: Namespace, first: Array, second: Array) -> Array:
    return first * second


def _shrink(xp: Namespace, MY: Array, b: Array, reach: Array) -> tuple[Array, Array]:
    """d = shrink(MY + b, reach), and b + MY - d."""
    moved = MY + b
    b = xp.minimum(xp.maximum(moved, -reach), reach)
    return moved - b, b


def _for_each_channel(matrix: sparse.csc_array, dim: int) -> Matrix:
    blocks = sparse.kron(sparse.eye_array(dim), matrix, "coo")
    return Matrix(blocks, (dim, matrix.shape[1]), (dim, matrix.shape[0]))


def _direct(A: sparse.csr_array, backend: Backend) -> Callable[[Array, Array], Array]:
    solve = factorised(A)
    return lambda right, guess: backend.asarray(np.ascontiguousarray(solve(backend.to_host(right).T).T))


def _conjugate_gradients(A: sparse.csr_array, backend: Backend, dim: int) -> Callable[[Array, Array], Array]:
    """With Jacobi's preconditioner, on all channels at once."""
    run, times = backend.run, backend.lower_operator(_for_each_channel(A, dim)).apply
    inverse_diagonal = backend.asarray(np.tile(1 / A.diagonal(), (dim, 1)))

    def dot(first: Array, second: Array) -> float:
        return backend.sums(_product, first, second)[0]

    def solve(right: Array, Y: Array) -> Array:
        enough = _CG_TOLERANCE**2 * dot(right, run(_product, inverse_diagonal, right))
        residual = run(_difference, right, times(Y))
        direction = run(_product, inverse_diagonal, residual)
        size = dot(residual, direction)
        for _ in range(_CG_ITERATIONS):
            if not size > enough:
                break
            deadline.require_time()
            image = run(scaled, times(direction), 1.0)
            step = size / dot(direction, image)
            Y, residual = run(_added, Y, direction, step), run(_added, residual, image, -step)
            eased = run(_product, inverse_diagonal, residual)
            before, size = size, dot(residual, eased)
            direction = run(_added, eased, direction, size / before)
        return Y

    return solve


class Splitting:
    """The convex problem min |MY|₁ + r/2 |D^½Y - T|² on one graph, for any r and target T.

    With `typical`, a pair of weight w has the row sqrt(typical w) in M and a cost to make up for that. The problem is
    the same, and a pair that sums n pairs of the typical weight then moves as those would.
    """

    def __init__(
        self, graph: SparseGraph, dim: int, lam: float, backend: Backend, iterative: bool, typical: float | None = None
    ) -> None:
        first, second, weights = graph.pairs if graph.pair_count else (np.zeros(1, int), np.zeros(1, int), np.ones(1))
        rows = weights if typical is None else np.sqrt(weights) * math.sqrt(typical)
        parts = np.stack([rows, -rows], axis=1).ravel(), np.stack([first, second], axis=1).ravel()
        M = sparse.csr_array((*parts, 2 * np.arange(len(rows) + 1)), shape=(len(rows), graph.size))
        self._MTM, self.M = (M.T * lam) @ M, _for_each_channel(M, dim)
        self._plain_cost: Any = 1.0 if typical is None else np.tile(weights / rows, (dim, 1))
        self._root, self._lam, self._backend = np.sqrt(graph.degrees)[:, None], lam, backend
        self._graph, self._lowered, self._iterative, self._r = (
            graph,
            backend.lower_operator(self.M),
            iterative,
            math.nan,
        )
        self._charge(self._plain_cost)

    def _charge(self, cost: Any) -> None:
        self._cost, self._reach = cost, self._backend.asarray(cost / self._lam)

    def reweight(self, Y: Floats, p: float) -> None:
        """For the L1,p energy: charge each pair by the slope of that energy at Y."""
        if p < 1 and self._graph.pair_count:
            [(_, sizes)] = self._graph.jumps(Y * np.sqrt(self._graph.degrees.sum()))
            slopes = np.maximum(sizes.sum(axis=0), _LEAST_JUMP) ** (p - 1)
            self._charge(self._plain_cost * np.tile(slopes, (len(sizes), 1)))

    def convex_problem(self, T: Floats, r: float) -> SaddleProblem:
        fidelity = SquaredL2(np.tile(r * self._root.T**2, (T.shape[1], 1)), (T / self._root).T)
        return SaddleProblem(fidelity, self.M, Box(-self._cost, self._cost))

    def at_rest(self, Y: Floats) -> Iterate:
        """With d = b = 0."""
        zeros = self._backend.asarray(np.zeros(self.M.output_shape))
        return Iterate(0, self._backend.asarray(np.ascontiguousarray(Y.T)), zeros, zeros, zeros)

    def values(self, iterate: Iterate) -> Floats:
        """Y on the host, with one row a node."""
        return np.array(self._backend.to_host(iterate.Y).T, order="C")

    def bregman(self, iterate: Iterate, T: Floats, r: float, count: int) -> Iterate:
        """Each iteration solves (λ MᵀM + r D) Y = r D^½ T + λ Mᵀ(d - b), then shrinks."""
        backend, M, run = self._backend, self._lowered, self._backend.run
        if r != self._r:
            A = sparse.csr_array(self._MTM + sparse.diags_array(r * self._root[:, 0] ** 2))
            self._solve = _conjugate_gradients(A, backend, T.shape[1]) if self._iterative else _direct(A, backend)
            self._r = r
        fixed, Y, d, b = backend.asarray(np.ascontiguousarray((r * self._root * T).T)), iterate.Y, iterate.d, iterate.b
        for _ in range(count):
            deadline.require_time()
            Y = self._solve(run(_added, fixed, M.adjoint(run(_difference, d, b)), self._lam), Y)
            d, b = run(_shrink, M.apply(Y), b, self._reach)
        return Iterate(iterate.iteration + count, Y, d, b, run(scaled, b, self._lam))

    def soc(self, iterate: Iterate, P: Floats, B: Floats, r: float, count: int) -> tuple[Iterate, Floats, Floats]:
        """One outer round, with `count` inner iterations."""
        iterate = self.bregman(iterate, P - B, r, count)
        shifted = self._root * self.values(iterate) + B
        P = polar(shifted)
        return iterate, P, shifted - P


@dataclass(frozen=True)
class SplitBregman(Solver[Iterate]):
    """Goes on from `first` with the splitting's convex problem, so that the run loop certifies it."""

    name = "split-bregman"
    splitting: Splitting
    first: Iterate
    T: Floats
    r: float

    def init(self, lowered: Lowered) -> Iterate:
        return Iterate(0, self.first.Y, self.first.d, self.first.b, self.first.v)

    def step(self, lowered: Lowered, state: Iterate, limit: int) -> Iterate:
        return self.splitting.bregman(state, self.T, self.r, min(20, limit))

    def point(self, state: Iterate) -> Point:
        return Point(state.Y, state.v)
