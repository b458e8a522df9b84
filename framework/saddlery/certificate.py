"""Objective values at feasible points, in float64. No solver computes or can influence these formulas."""

import math
import sys
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from saddlery.arrays import Array, Indices, Namespace
from saddlery.backend import Backend
from saddlery.errors import SaddleryError
from saddlery.functions import Function
from saddlery.lowered import Lowered, Point, finite_conjugate, scaled
from saddlery.result import Result, Status

_EPSILON = 4 * sys.float_info.epsilon


class Bound(NamedTuple):
    """An objective value and the point that has it."""

    value: float
    at: Array
    support: Indices | None = None
    offered: Array = None
    """The point as the solver gave it, before it was made feasible. The value follows from it to the last bit."""


def _value(xp: Namespace, f: Function, x: Array) -> Array:
    return f.value(xp, x)


def _project(xp: Namespace, f: Function, x: Array) -> Array:
    return f.project(xp, x)


def _finite_change(first: Array, second: Array) -> float:
    change = np.abs(first - second)
    return float(change[np.isfinite(change)].sum())


class Certificate:
    """The lowest primal and the highest dual value among the points that it was shown.

    They are evaluated by `judge`, or else by the exact form of the backend that does the iterations.
    """

    exhausted = Status.STALLED

    def __init__(self, lowered: Lowered, judge: Backend | None = None) -> None:
        self._working = lowered.backend
        self.backend = judge or lowered.backend.exact
        self._exact = lowered if self.backend is lowered.backend else Lowered(lowered.problem, self.backend)
        self.upper, self.lower = Bound(math.inf, None), Bound(-math.inf, None)
        self._closed = False

    @property
    def gap(self) -> float:
        """(primal - dual) / max(|primal|, |dual|); zero at rounding level; infinite if either value is."""
        primal, dual = self.upper.value, self.lower.value
        if self._closed or primal <= dual:
            return 0.0
        return (primal - dual) / max(abs(primal), abs(dual)) if primal - dual < math.inf else math.inf

    @property
    def held(self) -> tuple[Bound, Bound]:
        return self.upper, self.lower

    def values(self) -> tuple[float, float, float, float]:
        return self.upper.value, self.lower.value, self.gap, 0.0

    def result(self, held: tuple[Bound, Bound], **ending: Any) -> Result:
        (upper, lower), last = held, ending["history"][-1]
        return Result(
            primal=last.primal,
            dual=last.dual,
            gap=last.gap,
            v=np.require(self.backend.to_host(lower.at), requirements=["OWNDATA", "WRITEABLE"]),
            shape=self._exact.problem.K.input_shape,
            values=np.array(self.backend.to_host(upper.at)),
            working_set=upper.support,
            **ending,
        )

    def observe(self, point: Point) -> bool:
        """Take whichever bounds the point improves. False if it is not finite, and then nothing is taken."""
        x, v = point.x, point.v
        if self.backend is not self._working:
            x, v = (self.backend.asarray(self._working.to_host(array)) for array in (x, v))
        upper, lower = self._primal(x, point.support), self._dual(v, point.support)
        if not (upper.value > -math.inf and lower.value < math.inf):
            return False
        improved = upper.value < self.upper.value or lower.value > self.lower.value
        if upper.value <= self.upper.value:
            self.upper = upper
        if lower.value >= self.lower.value:
            self.lower = lower
        self._judge_rounding(stalled=not improved)
        return True

    def restore(self, upper: Bound, lower: Bound, closed: bool) -> None:
        """Evaluate the points that an earlier run was offered. Its own values are never taken on trust."""
        self.upper = self._primal(self.backend.asarray(upper.offered), upper.support)
        self.lower = self._dual(self.backend.asarray(lower.offered), lower.support)
        self._judge_rounding(stalled=closed)

    def _judge_rounding(self, stalled: bool) -> None:
        difference = self.upper.value - self.lower.value
        if difference < -1e-9 * abs(self.upper.value) and difference < -4e3 * self._rounding_level():
            raise SaddleryError(
                f"the dual value {self.lower.value:.9g} exceeds the primal value {self.upper.value:.9g}, "
                "so a function's conjugate or the operator's adjoint is wrong"
            )
        # Where both values are only rounding errors of zero, their relative gap would never close.
        size = max(abs(self.upper.value), abs(self.lower.value))
        self._closed = stalled and size < math.inf and (difference <= 1e-14 * size or size <= self._rounding_level())

    def _feasible(self, f: Any, point: Array) -> tuple[float, Array]:
        """f's value, after mending what rounding or a lower precision left outside its domain."""
        [value] = self.backend.sums(_value, f, point)
        if value == math.inf:
            point = self.backend.run(_project, f, point)
            [value] = self.backend.sums(_value, f, point)
        return value, point

    def _shrunk(self, f: Any, point: Array, scale: float) -> tuple[float, Array]:
        point = self.backend.run(scaled, point, scale)
        return self.backend.sums(_value, f, point)[0], point

    def _primal(self, offered: Array, support: Indices | None) -> Bound:
        g, K, elsewhere = self._exact.g, self._exact.K, 0.0
        if support is not None:
            g, K = self._exact.restricted_g(support), self._exact.restricted_K(support)
            elsewhere = self._at_zeros(support)
        value, x = self._feasible(g, offered)
        conjugate, scale = finite_conjugate(self.backend, self._exact.h, K.apply(x))
        if scale < 1:
            value, x = self._shrunk(g, x, scale)
        return Bound(value + elsewhere + conjugate, x, support, offered)

    def _at_zeros(self, support: Indices) -> float:
        """The terms of g outside the support."""
        g, K = self._exact.problem.g, self._exact.problem.K
        if support.size == K.input_size:
            return 0.0
        group = K.input_shape[0] if g.grouped else 1
        if g.uniform:
            return (K.input_size - support.size) // group * g(np.zeros(group))
        others = np.delete(np.arange(K.input_size), support).reshape(group, -1)
        return g.restrict(others, K.input_shape)(np.zeros(others.shape))

    def _dual(self, offered: Array, support: Indices | None) -> Bound:
        value, v = self._feasible(self._exact.h, offered)
        prices = self._exact.price(v, support)
        if prices.scale < 1:
            value, v = self._shrunk(self._exact.h, v, prices.scale)
        return Bound(0.0 - prices.conjugate - value, v, support, offered)

    def _rounding_level(self) -> float:
        """How far rounding alone can move the bounds, found by nudging the primal point by a few ulps."""
        problem, support = self._exact.problem, self.upper.support
        x, v = self.backend.to_host(self.upper.at), self.backend.to_host(self.lower.at)
        if support is None:
            g, Kx = problem.g, self.backend.to_host(self._exact.K.apply(self.upper.at))
        else:
            g, Kx = problem.g.restrict(support, problem.K.input_shape), problem.K.restrict(support).apply(x)
        nudge = _EPSILON * self._norm * np.abs(x).max()
        with np.errstate(all="ignore"):
            return (
                _EPSILON * (abs(self.upper.value) + abs(self.lower.value))
                + float(np.sum(nudge * np.abs(v)))
                + _finite_change(g.value(np, x * (1 + _EPSILON)), g.value(np, x))
                + _finite_change(problem.h.conjugate(np, Kx - nudge), problem.h.conjugate(np, Kx))
            )

    @cached_property
    def _norm(self) -> float:
        return self._exact.problem.K.norm_bound()
