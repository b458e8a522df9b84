"""The run loop's referee for a convex problem: it holds the best bounds, and says which points are the answer."""

import math
from typing import Any, NamedTuple

import numpy as np

from saddlery.arrays import Array, Floats
from saddlery.backend import Backend
from saddlery.bounds import NEGLIGIBLE, Bound, Evaluator
from saddlery.errors import SaddleryError
from saddlery.lowered import Lowered, Point
from saddlery.result import SUCCESSES, Result, Status, relative_gap

_PATIENCE = 3
"""After this many checks with no better bound, a run is tested for having reached the limit of float64."""
_REACH = 4
"""A solver may come to rest this many times the resolution from the optimum."""

_Pair = tuple[Bound, Bound]
"""A primal and a dual bound."""


class Held(NamedTuple):
    best: _Pair
    latest: _Pair


def _overlap(upper: Bound, lower: Bound) -> float:
    """By how much the dual value exceeds the primal one, unless that is negligible."""
    excess = -lower.value - upper.value
    return excess if excess > 2 * NEGLIGIBLE * abs(upper.value) else 0.0


def _reported(upper: Bound, lower: Bound) -> tuple[float, float, float]:
    """The primal value, the dual value and their gap."""
    dual = min(0.0 - lower.safe, upper.safe)
    return upper.safe, dual, relative_gap(upper.safe, dual)


class Certificate:
    """The lowest primal and the highest dual value among the points that it was shown.

    They are evaluated by `judge`, or else by the exact form of the backend that does the iterations.
    """

    ending: Status | None = None

    def __init__(self, lowered: Lowered, judge: Backend | None = None) -> None:
        self._lowered, self.backend = lowered, judge or lowered.backend.exact
        exact = lowered if self.backend is lowered.backend else Lowered(lowered.problem, self.backend)
        self._evaluator, nothing = Evaluator(exact), (Bound(False, math.inf), Bound(True, math.inf))
        self.held = Held(nothing, nothing)
        self._idle = 0
        """How many checks have passed since a bound improved."""

    def values(self) -> tuple[float, float, float, float]:
        return *_reported(*self.held.best), 0.0

    def observe(self, point: Point) -> bool:
        """Take whichever bounds the point improves. False if it is not finite, and then nothing is taken."""
        latest = self._bounds(point)
        if not all(bound.value > -math.inf for bound in latest):
            return False
        self.held = Held(self.held.best, latest)
        before = [self._guarded(bound) for bound in self.held.best]
        upper, lower = map(self._better, before, latest)
        is_idle = [upper.safe, lower.safe] == [bound.safe for bound in before]
        self._hold((upper, lower), self._idle + 1 if is_idle else 0)
        return True

    def restore(self, upper: Bound, lower: Bound, latest: Point, idle: int) -> None:
        """Evaluate the points that an earlier run was offered. Its own values are never taken on trust."""
        upper = self._evaluator.primal(self.backend.asarray(upper.offered), upper.support)
        lower = self._evaluator.dual(self.backend.asarray(lower.offered), lower.support)
        self.held = Held((upper, lower), self._bounds(latest))
        self._hold((self._guarded(upper), self._guarded(lower)), idle)

    def exhausted(self) -> Status:
        self._estimate_rounding()
        return self._limit() or Status.STALLED

    def result(self, held: Held, **ending: Any) -> Result:
        upper, lower = held.best if ending["status"] in SUCCESSES else (self._answer(one, held) for one in held.best)
        (primal, dual, gap), (*earlier, last) = _reported(upper, lower), ending.pop("history")
        return Result(
            primal=primal,
            dual=dual,
            gap=gap,
            v=self._owned(lower.at),
            shape=self._lowered.problem.K.input_shape,
            values=self._owned(upper.at),
            working_set=upper.support,
            history=(*earlier, last._replace(primal=primal, dual=dual, gap=gap)),
            **ending,
        )

    def _owned(self, array: Array) -> Floats:
        return np.require(self.backend.to_host(array), requirements=["OWNDATA", "WRITEABLE"])

    def _bounds(self, point: Point) -> _Pair:
        x, v, working = point.x, point.v, self._lowered.backend
        if self.backend is not working:
            x, v = (self.backend.asarray(working.to_host(array)) for array in (x, v))
        return self._evaluator.primal(x, point.support), self._evaluator.dual(v, point.support)

    def _better(self, held: Bound, new: Bound) -> Bound:
        return new if new.value <= held.safe and (new := self._guarded(new)).safe <= held.safe else held

    def _guarded(self, bound: Bound) -> Bound:
        is_doubtful = self._evaluator.is_doubtful(bound, self.held.latest[not bound.is_dual])
        return self._with_rounding(bound) if is_doubtful else bound

    def _with_rounding(self, bound: Bound) -> Bound:
        """The solver's latest multipliers can drift where that costs nothing, so certified ones are preferred."""
        best, latest = (pair[not bound.is_dual] for pair in self.held)
        is_met = relative_gap(bound.value, -best.value) <= self._lowered.tol
        return self._evaluator.with_rounding(bound, best if is_met else latest)

    def _estimate_rounding(self) -> None:
        upper, lower = map(self._with_rounding, self.held.best)
        self.held = self.held._replace(best=(upper, lower))

    def _hold(self, best: _Pair, idle: int) -> None:
        self.held, self._idle = self.held._replace(best=best), idle
        if _overlap(*best) or idle >= _PATIENCE:
            self._estimate_rounding()
        upper, lower = self.held.best
        if _overlap(upper, lower) > 100 * (upper.rounding.error + lower.rounding.error):
            raise SaddleryError(
                f"the dual value {-lower.value:.9g} exceeds the primal value {upper.value:.9g}, "
                "so a function's conjugate or the operator's adjoint is wrong"
            )
        self.ending = self._limit() if idle >= _PATIENCE else None

    def _limit(self) -> Status | None:
        """How the run ends if float64 cannot tell its bounds apart."""
        upper, lower = self.held.best
        if not upper.value + lower.value <= _REACH * (upper.rounding.resolution + lower.rounding.resolution):
            return None
        return Status.ZERO if upper.safe >= 0 and lower.safe >= 0 else Status.STALLED

    def _answer(self, best: Bound, held: Held) -> Bound:
        """The best feasible point; or the solver's own, with no bound, if that is better but not feasible."""
        latest = held.latest[best.is_dual]
        if not self._evaluator.is_spoilt(latest):
            return best
        estimate = self._evaluator.lagrangian(*held.latest) * (-1 if best.is_dual else 1)
        is_as_good = relative_gap(best.value, estimate) <= self._lowered.tol
        return best if is_as_good else self._evaluator.unshrunk(latest)._replace(value=math.inf)
