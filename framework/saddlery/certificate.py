"""Objective values at feasible points, in float64. No solver computes or can influence these formulas."""

import math
from typing import Any, NamedTuple

import numpy as np

from saddlery.arrays import Array, Floats, Indices, Namespace
from saddlery.backend import Backend, PricingMap
from saddlery.errors import SaddleryError
from saddlery.functions import Function
from saddlery.lowered import Lowered, Point, finite_conjugate, scaled
from saddlery.objective import Objective, Rounding
from saddlery.result import SUCCESSES, Result, Status, relative_gap

_NEGLIGIBLE = 1e-9
"""A rounding error above this share of a value is added to its bound."""
_SCREEN = _NEGLIGIBLE / 100
"""The same share for the estimate from norms, which is free but rough."""
_PATIENCE = 3
"""After this many checks with no better bound, a run is tested for having reached the limit of float64."""
_REACH = 4
"""A solver may come to rest this many times the resolution from the optimum."""
_UNKNOWN = Rounding(0.0, 0.0)
_THIN = 1e-6
"""A domain with less room around zero than this share of |K| |z| is as good as a cone or an equality."""


class Bound(NamedTuple):
    """The primal objective or minus the dual one, so that lower is better on both sides, and the point that has it."""

    value: float
    at: Array
    support: Indices | None = None
    offered: Array = None
    """The point as the solver gave it, before it was made feasible. The value follows from it to the last bit."""
    scale: float = 1.0
    """The factor by which the point was shrunk."""
    length: float = 0.0
    """The Euclidean length of the point before that."""
    terms: float = 0.0
    """The sum of the magnitudes of the terms of g or h."""
    rounding: Rounding = _UNKNOWN
    """Estimated only when something calls for it."""

    @property
    def safe(self) -> float:
        """The value that is reported."""
        error = self.rounding.error
        return self.value + error if error > _NEGLIGIBLE * abs(self.value) else self.value


class Held(NamedTuple):
    """Pairs of a primal and a dual bound."""

    best: tuple[Bound, Bound]
    latest: tuple[Bound, Bound]


def _value(xp: Namespace, f: Function, z: Array) -> tuple[Array, Array, Array]:
    terms = f.value(xp, z)
    return terms, xp.abs(terms), z * z


def _project(xp: Namespace, f: Function, z: Array) -> Array:
    return f.project(xp, z)


def _overlap(upper: Bound, lower: Bound) -> float:
    """By how much the dual value exceeds the primal one, unless that is negligible."""
    excess = -lower.value - upper.value
    return excess if excess > 2 * _NEGLIGIBLE * abs(upper.value) else 0.0


def _printed(upper: Bound, lower: Bound) -> tuple[float, float, float]:
    """The primal value, the dual value and their gap."""
    dual = min(0.0 - lower.safe, upper.safe)
    return upper.safe, dual, relative_gap(upper.safe, dual)


class Certificate:
    """The lowest primal and the highest dual value among the points that it was shown.

    They are evaluated by `judge`, or else by the exact form of the backend that does the iterations.
    """

    ending: Status | None = None
    held: Held

    def __init__(self, lowered: Lowered, judge: Backend | None = None) -> None:
        self._working = lowered
        self.backend = judge or lowered.backend.exact
        self._exact = lowered if self.backend is lowered.backend else Lowered(lowered.problem, self.backend)
        self._best = Bound(math.inf, None), Bound(math.inf, None)
        self._idle = 0
        """Checks since a bound last improved."""
        self._stretch = 0.0
        """The most by which K or Kᵀ has lengthened a point. It stands in for the norm, which can be slow to find."""

    def exhausted(self) -> Status:
        self._estimate_both()
        return self._limit() or Status.STALLED

    def values(self) -> tuple[float, float, float, float]:
        return *_printed(*self._best), 0.0

    def observe(self, point: Point) -> bool:
        """Take whichever bounds the point improves. False if it is not finite, and then nothing is taken."""
        latest = self._bounds(point)
        if not all(bound.value > -math.inf for bound in latest):
            return False
        before, after = [], []
        for side, (held, new) in enumerate(zip(self._best, latest, strict=True)):
            before.append(held := self._guarded(side, held, latest[1 - side]))
            new = self._guarded(side, new, latest[1 - side]) if new.value <= held.safe else new
            after.append(new if new.safe <= held.safe else held)
        is_idle = all(new.safe == held.safe for held, new in zip(before, after, strict=True))
        self._hold(Held((after[0], after[1]), latest), self._idle + 1 if is_idle else 0)
        return True

    def restore(self, upper: Bound, lower: Bound, point: Point, idle: int) -> None:
        """Evaluate the points that an earlier run was offered. Its own values are never taken on trust."""
        upper = self._primal(self.backend.asarray(upper.offered), upper.support)
        lower = self._dual(self.backend.asarray(lower.offered), lower.support)
        self._best, latest = (upper, lower), self._bounds(point)
        self._hold(Held((self._guarded(0, upper, latest[1]), self._guarded(1, lower, latest[0])), latest), idle)

    def result(self, held: Held, **ending: Any) -> Result:
        upper, lower = held.best if ending["status"] in SUCCESSES else (self._answer(0, held), self._answer(1, held))
        (primal, dual, gap), (*earlier, last) = _printed(upper, lower), ending.pop("history")
        return Result(
            primal=primal,
            dual=dual,
            gap=gap,
            v=np.require(self.backend.to_host(lower.at), requirements=["OWNDATA", "WRITEABLE"]),
            shape=self._exact.problem.K.input_shape,
            values=np.array(self.backend.to_host(upper.at)),
            working_set=upper.support,
            history=(*earlier, last._replace(primal=primal, dual=dual, gap=gap)),
            **ending,
        )

    def _hold(self, held: Held, idle: int) -> None:
        self.held, self._best, self._idle = held, held.best, idle
        if _overlap(*self._best) or idle >= _PATIENCE:
            self._estimate_both()
        upper, lower = self._best
        if _overlap(upper, lower) > 100 * (upper.rounding.error + lower.rounding.error):
            raise SaddleryError(
                f"the dual value {-lower.value:.9g} exceeds the primal value {upper.value:.9g}, "
                "so a function's conjugate or the operator's adjoint is wrong"
            )
        self.ending = self._limit() if idle >= _PATIENCE else None

    def _estimate_both(self) -> None:
        (upper, lower), latest = self._best, self.held.latest
        self._best = self._estimated(0, upper, latest[1]), self._estimated(1, lower, latest[0])
        self.held = Held(self._best, latest)

    def _limit(self) -> Status | None:
        """How the run ends if float64 cannot tell its bounds apart."""
        upper, lower = self._best
        resolution = upper.rounding.resolution + lower.rounding.resolution
        if not upper.value + lower.value <= _REACH * resolution:
            return None
        return Status.ZERO if upper.safe >= 0 and lower.safe >= 0 else Status.STALLED

    def _bounds(self, point: Point) -> tuple[Bound, Bound]:
        x, v, working = point.x, point.v, self._working.backend
        if self.backend is not working:
            x, v = (self.backend.asarray(working.to_host(array)) for array in (x, v))
        return self._primal(x, point.support), self._dual(v, point.support)

    def _feasible(self, f: Any, offered: Array, support: Indices | None) -> Bound:
        """With f's value alone, after mending what rounding or a lower precision left outside its domain."""
        at = offered
        value, terms, squares = self.backend.sums(_value, f, at)
        if value == math.inf:
            at = self.backend.run(_project, f, at)
            value, terms, squares = self.backend.sums(_value, f, at)
        return Bound(value, at, support, offered, 1.0, math.sqrt(squares), terms)

    def _completed(self, f: Any, own: Bound, rest: float, scale: float, image_length: float) -> Bound:
        """Shrunk by `scale`, and with the rest of the objective added."""
        if own.length:
            self._stretch = max(self._stretch, image_length / own.length)
        if scale < 1:
            at = self.backend.run(scaled, own.at, scale)
            value, terms, _ = self.backend.sums(_value, f, at)
            own = own._replace(value=value, at=at, scale=scale, terms=terms)
        return own._replace(value=own.value + rest)

    def _lowered_g(self, support: Indices | None) -> Any:
        return self._exact.g if support is None else self._exact.restricted_g(support)

    def _primal(self, offered: Array, support: Indices | None) -> Bound:
        g, K = self._lowered_g(support), self._exact.K if support is None else self._exact.restricted_K(support)
        own = self._feasible(g, offered, support)
        conjugate, scale, image_length = finite_conjugate(self.backend, self._exact.h, K.apply(own.at))
        return self._completed(g, own, self._at_zeros(support) + conjugate, scale, image_length)

    def _at_zeros(self, support: Indices | None) -> float:
        """The terms of g outside the support."""
        g, K = self._exact.problem.g, self._exact.problem.K
        if support is None or support.size == K.input_size:
            return 0.0
        group = K.input_shape[0] if g.grouped else 1
        if g.uniform:
            return (K.input_size - support.size) // group * g(np.zeros(group))
        others = np.delete(np.arange(K.input_size), support).reshape(group, -1)
        return g.restrict(others, K.input_shape)(np.zeros(others.shape))

    def _dual(self, offered: Array, support: Indices | None) -> Bound:
        own = self._feasible(self._exact.h, offered, support)
        prices = self._exact.price(own.at, support)
        return self._completed(self._exact.h, own, prices.conjugate, prices.scale, prices.length)

    def _objective(self, side: int, support: Indices | None) -> Objective:
        """In the variables of the support, with the backend's own form of K."""
        backend, (g, K, h) = self.backend, (self._exact.problem.g, self._exact.K, self._exact.problem.h)
        if support is not None:
            g, K = g.restrict(support, self._exact.problem.K.input_shape), self._exact.restricted_K(support)
        if side == 0:
            return Objective(g, lambda x: np.array(backend.to_host(K.apply(backend.asarray(x)))), h)
        return Objective(h, lambda v: -backend.to_host(K.adjoint(backend.asarray(v))), g)

    def _columns(self, side: int, bound: Bound) -> Indices | None:
        """Those that a bound's objective needs. A `PricingMap` has too many for an array of them all."""
        return bound.support if side == 0 or isinstance(self._exact.K, PricingMap) else None

    def _estimated(self, side: int, bound: Bound, opposite: Bound) -> Bound:
        if bound.rounding is not _UNKNOWN or bound.value == math.inf:
            return bound
        problem, columns = self._exact.problem, self._columns(side, bound)
        if relative_gap(bound.value, -self._best[1 - side].value) <= self._working.tol:
            opposite = self._best[1 - side]  # the solver's own may have drifted along a direction that costs nothing
        multipliers = self.backend.to_host(opposite.at)
        if side == 1 and opposite.support is not None:
            multipliers = _on_columns(multipliers, opposite.support, columns, problem.K.input_shape)
        objective, z = self._objective(side, columns), self.backend.to_host(bound.at)
        return bound._replace(rounding=objective.rounding(z, multipliers, problem.K.precision))

    def _guarded(self, side: int, bound: Bound, opposite: Bound) -> Bound:
        """With its rounding error, if the sizes of the terms and of <Kx, v> say that this may matter."""
        size = bound.terms + self._stretch * bound.scale * bound.length * opposite.length
        is_clear = not bound.length or self._exact.problem.K.precision * size < _SCREEN * abs(bound.value)
        return bound if is_clear else self._estimated(side, bound, opposite)

    def _answer(self, side: int, held: Held) -> Bound:
        """The best feasible point; or the solver's own, with no bound, if making it feasible would have destroyed it.

        Shrinking reaches a ball, but it takes a point that misses a cone or an equality, however narrowly, to zero.
        """
        best, latest = held.best[side], held.latest[side]
        if latest.value < math.inf and latest.scale > 0.5:
            return best
        support = latest.support
        x = self._feasible(self._lowered_g(support), held.latest[0].offered, support)
        v = self._feasible(self._exact.h, held.latest[1].offered, support)
        own, to_host = (x, v)[side], self.backend.to_host
        if latest.value < math.inf:
            violation = self._objective(side, self._columns(side, own)).violation(to_host(own.at))
            if latest.scale * violation > _THIN * self._stretch * own.length:
                return best
        coupling = float(np.vdot(self._objective(0, support).image(to_host(x.at)), to_host(v.at)))
        estimate = (1, -1)[side] * (x.value + self._at_zeros(support) + coupling - v.value)
        is_as_good = best.value < math.inf and relative_gap(best.value, estimate) <= self._working.tol
        return best if is_as_good else own._replace(value=math.inf)


def _on_columns(values: Floats, support: Indices, columns: Indices | None, shape: tuple[int, ...]) -> Floats:
    """x, which is zero outside `support`, at `columns` or everywhere."""
    wanted = np.arange(math.prod(shape)).reshape(shape) if columns is None else columns
    _, here, there = np.intersect1d(wanted, support, assume_unique=True, return_indices=True)
    x = np.zeros(wanted.shape)
    x.flat[here] = values.flat[there]
    return x
