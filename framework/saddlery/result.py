"""What a run returns."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from saddlery.arrays import Floats, Indices, Shape, require_memory


class Status(StrEnum):
    """Why a run stopped. Whatever the reason, its primal and dual values are true bounds."""

    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration-limit"
    TIME_LIMIT = "time-limit"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    STALLED = "stalled"
    NON_FINITE = "non-finite"


class Record(NamedTuple):
    """The best bounds that were known at one check."""

    iteration: int
    seconds: float
    primal: float
    dual: float
    gap: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """`primal` is the objective at `x` and `dual` the one at `v`. The optimum lies between them."""

    primal: float
    dual: float
    gap: float
    status: Status
    iterations: int
    seconds: float
    solver: str
    backend: str
    history: tuple[Record, ...] = field(repr=False)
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
