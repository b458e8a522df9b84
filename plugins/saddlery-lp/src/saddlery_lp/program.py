"""A saddle problem with piecewise linear g and h, as the linear program of `Program`."""

import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from saddlery import SaddleProblem
from saddlery.arrays import Array, Floats, Shape
from saddlery.functions import L1, Blocks, Box, Conjugate, Function, Linear, Simplex
from saddlery_lp.scaling import scaling


class _Form(NamedTuple):
    """f(z) is, but for a constant, the least cost·w over the w in the box with z = M w + offset and sums w = 1."""

    cost: Floats
    lower: Floats
    upper: Floats
    M: Any
    offset: Floats
    sums: Any


def is_piecewise_linear(f: Function) -> bool:
    # By exact type, because a subclass may compute something else.
    if type(f) is Conjugate:
        return is_piecewise_linear(f.function)
    if type(f) is Blocks:
        return all(map(is_piecewise_linear, f.functions))
    return type(f) in (Linear, Box, L1, Simplex)


def _flat(shape: Shape, *parameters: Array) -> list[Floats]:
    return [np.broadcast_to(parameter, shape).ravel() for parameter in parameters]


def _linear(slope: Floats, lower: Floats, upper: Floats) -> _Form:
    n = len(slope)
    return _Form(slope, lower, upper, sparse.eye_array(n), np.zeros(n), sparse.csc_array((0, n)))


def _kinked(kink: Floats, left: Floats, right: Floats) -> _Form:
    """Two slopes that meet at the kink. An infinite one forbids its side."""
    cost, identity = np.r_[right, -left], sparse.eye_array(len(kink))
    used = np.flatnonzero(np.isfinite(cost))
    M, n = sparse.hstack([identity, -identity], "csc")[:, used], len(used)
    return _Form(cost[used], np.zeros(n), np.full(n, math.inf), M, kink, sparse.csc_array((0, n)))


def _form(f: Function, shape: Shape, conjugate: bool) -> _Form:
    if isinstance(f, Conjugate):
        return _form(f.function, shape, not conjugate)
    if isinstance(f, Blocks):
        forms = [_form(part, (n, *shape[1:]), conjugate) for part, n in zip(f.functions, f.lengths, strict=True)]
        joined = (
            sparse.block_diag(p) if sparse.issparse(p[0]) else np.concatenate(p) for p in zip(*forms, strict=True)
        )
        return _Form(*joined)
    if isinstance(f, Linear):
        return (_kinked if conjugate else _linear)(*_flat(shape, f.slope, f.lower, f.upper))
    if isinstance(f, L1):
        return (_linear if conjugate else _kinked)(*_flat(shape, f.centre, -f.weight, f.weight))
    assert isinstance(f, Simplex)
    slope, zeros, unbounded = _flat(shape, f.slope, 0.0, math.inf)
    n, groups = len(slope), len(slope) // shape[0]
    members = sparse.hstack([sparse.eye_array(groups)] * shape[0])
    if not conjugate:
        return _linear(slope, zeros, unbounded)._replace(sums=members)
    # The largest of a group is a free level, from which each member falls short by something.
    cost, lower = np.r_[np.ones(groups), zeros], np.r_[-unbounded[:groups], zeros]
    M = sparse.hstack([members.T, -sparse.eye_array(n)])
    return _Form(cost, lower, np.full(groups + n, math.inf), M, slope, sparse.csc_array((0, groups + n)))


class Program:
    """The least cost·w with lower <= w <= upper and A w = b, or >= b in the rows `above`, or <= b in those `below`.

    It minimises g(x) + h*(Kx). Its first rows tie Kx to the variables of h*, and their multipliers are -v.
    All its numbers are in the units that `scaling` chooses.

    Where h is `Linear`, it leaves out the rows whose v is fixed, and the columns that no v in h's box can lift off
    their lower bound. That is most of a covering problem, and PDLP would not find it out.
    """

    def __init__(self, problem: SaddleProblem) -> None:
        K = problem.K.to_sparse()
        self._shapes = problem.K.input_shape, problem.K.output_shape
        self._g = g = _form(problem.g, problem.K.input_shape, conjugate=False)
        A, self._v = sparse.csc_array(K @ g.M), np.zeros(K.shape[0])
        self._rows, self._columns = rows, columns = np.ones(A.shape[0], bool), np.ones(A.shape[1], bool)
        if isinstance(problem.h, Linear):
            slope, low, high = _flat(self._shapes[1], problem.h.slope, problem.h.lower, problem.h.upper)
            least_cost = g.cost + A.maximum(0).T @ low + A.minimum(0).T @ high
            columns &= ~(least_cost >= 0) | np.isinf(g.lower) | (g.sums.sum(axis=0) > 0)
            rows &= low < high
            rows[0] = columns[0] = True  # the libraries refuse an empty program
            self._v[~rows], h = low[~rows], _kinked(slope[rows], low[rows], high[rows])
        else:
            h = _form(problem.h, self._shapes[1], conjugate=True)
        # A variable of h* that costs nothing is a slack. PDLP is far faster with an inequality in its place.
        M = sparse.csc_array(h.M)
        slack = (
            (h.cost == 0) & (h.lower == 0) & np.isinf(h.upper) & (np.diff(M.indptr) == 1) & (h.sums.sum(axis=0) == 0)
        )
        sides, groups = M[:, slack], g.sums.shape[0] + h.sums.shape[0]
        self.above, self.below = (np.r_[(sign * sides > 0).sum(axis=1) > 0, np.zeros(groups, bool)] for sign in (1, -1))
        h = _Form(h.cost[~slack], h.lower[~slack], h.upper[~slack], M[:, ~slack], h.offset, h.sums.tocsc()[:, ~slack])
        self._w = np.where(columns, 0.0, g.lower)
        self.cost = np.r_[(g.cost + A.T @ self._v)[columns], h.cost]
        self.lower, self.upper = np.r_[g.lower[columns], h.lower], np.r_[g.upper[columns], h.upper]
        blocks = [[A[:, columns][rows], -h.M], [sparse.csc_array(g.sums)[:, columns], None], [None, h.sums]]
        self.A = sparse.block_array(blocks, format="csc")
        self.b = np.r_[h.offset - (K @ g.offset + A @ self._w)[rows], np.ones(groups)]
        self._units = units = scaling(self.A, self.b, self.cost, self.lower, self.upper)
        self.A = sparse.csc_array(sparse.diags_array(units.rows) @ self.A @ sparse.diags_array(units.columns))
        self.b, self.cost = units.rows * self.b, units.cost * units.columns * self.cost
        self.lower, self.upper = self.lower / units.columns, self.upper / units.columns

    def tightened(self, primal: float, dual: float) -> Self:
        """A copy whose optimum stays inside the primal and the dual constraints by these relative margins."""
        tight, of_h = copy.copy(self), np.arange(len(self.cost)) >= self._columns.sum()
        room, spare = primal * (np.abs(self.b).max() or 1), dual * (np.abs(self.cost).max() or 1)
        inward = np.minimum(room * of_h, (self.upper - self.lower) / 2)
        tight.lower, tight.upper = self.lower + inward, self.upper - inward
        tight.b = self.b + room * self.above - room * self.below
        tight.cost = self.cost + (spare * np.isinf(self.lower) - spare * np.isinf(self.upper)) * ~of_h
        return tight

    def points(self, solution: Floats, multipliers: Floats) -> tuple[Floats, Floats]:
        """x and v."""
        solution, multipliers = solution * self._units.columns, multipliers * self._units.rows / self._units.cost
        w, v = self._w.copy(), self._v.copy()
        w[self._columns], v[self._rows] = solution[: self._columns.sum()], -multipliers[: self._rows.sum()]
        return (self._g.M @ w + self._g.offset).reshape(self._shapes[0]), v.reshape(self._shapes[1])
