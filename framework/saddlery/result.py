"""What a run returns."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from saddlery.arrays import Floats, Indices, Shape, require_memory

if TYPE_CHECKING:
    from saddlery.energy import Candidate, EnergyProblem


class Status(StrEnum):
    """Why a run stopped. Whatever the reason, its primal and dual values are true bounds."""

    CONVERGED = "converged"
    """The gap of the two bounds met `tol`, or their difference met `atol`."""
    ZERO = "zero-within-rounding"
    """Both bounds are within rounding error of zero, where a relative gap cannot close."""
    FINISHED = "finished"
    """The solver of a non-convex problem came to its own end."""
    ITERATION_LIMIT = "iteration-limit"
    TIME_LIMIT = "time-limit"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    STALLED = "stalled"
    NON_FINITE = "non-finite"


SUCCESSES = Status.CONVERGED, Status.ZERO, Status.FINISHED


def relative_gap(primal: float, dual: float) -> float:
    """(primal - dual) / max(|primal|, |dual|). It is never negative, and is infinite if either value is."""
    if primal <= dual:
        return 0.0
    return (primal - dual) / max(abs(primal), abs(dual)) if primal - dual < math.inf else math.inf


class Record(NamedTuple):
    """The best bounds that were known at one check. A non-convex problem has no dual value and an infinite gap."""

    iteration: int
    seconds: float
    primal: float
    dual: float
    gap: float
    violation: float = 0.0

    @property
    def energy(self) -> float:
        return self.primal


@dataclass(frozen=True, eq=False, kw_only=True)
class Ending:
    """How a run went."""

    status: Status
    iterations: int
    seconds: float
    solver: str
    backend: str
    history: tuple[Record, ...] = field(repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class EnergyResult(Ending):
    """The energy of a non-convex problem at `x`, and how far `x` is from meeting the constraint."""

    energy: float
    violation: float
    problem: EnergyProblem = field(repr=False)
    point: Candidate = field(repr=False)
    """x in the form that the solver kept."""

    @cached_property
    def x(self) -> Any:
        return self.problem.answer(self.point)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Ending):
    """`primal` is the objective at `x` and `dual` the one at `v`. The optimum lies between them."""

    primal: float
    dual: float
    gap: float
    v: Floats = field(repr=False)
    shape: Shape = field(repr=False)
    """The shape of x."""
    values: Floats = field(repr=False)
    """x itself, or its values on `working_set`."""
    working_set: Indices | None = field(repr=False)
    """The flat indices outside which x is zero, if the solver kept such a set."""

    @cached_property
    def x(self) -> Floats:
        """The primal point. After `working-set` it is built on first use, as it may have billions of zeros."""
        if self.working_set is None:
            return self.values
        require_memory(8 * np.prod(self.shape, dtype=float), "the whole of x")
        x = np.zeros(self.shape)
        x.flat[self.working_set] = self.values
        return x
