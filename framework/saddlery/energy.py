"""Non-convex problems. A run reports their energy and constraint violation, and claims no gap."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

from saddlery.parts import Part
from saddlery.problem import SaddleProblem
from saddlery.result import EnergyResult, Status

type Candidate = Mapping[str, NDArray[Any]]
"""A point of an `EnergyProblem`: host arrays under names of the problem's own choice."""


class Assessment(NamedTuple):
    energy: float
    violation: float = 0.0


class EnergyProblem(Part, ABC):
    """Data, and an energy to lower. A checkpoint rebuilds it if the hook `saddlery_problems` offers its class."""

    @property
    @abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The sizes that `saddlery inspect` shows."""

    @abstractmethod
    def assess(self, point: Candidate) -> Assessment:
        """In float64. It raises `ValueError` if the point does not fit, as that of an altered checkpoint may not."""

    @abstractmethod
    def answer(self, point: Candidate) -> Any:
        """The result's `x`."""


Problem = SaddleProblem | EnergyProblem  # a real union, for `isinstance`


class Assessor:
    """The run loop's referee for an `EnergyProblem`.

    It holds the latest point and not the lowest, since breaking the constraint lowers the energy too.
    """

    ending: Status | None = None

    def __init__(self, problem: EnergyProblem) -> None:
        self._problem = problem
        self.held: Candidate = {}

    def observe(self, point: Candidate) -> bool:
        if self.held and all(array is self.held.get(name) for name, array in point.items()):
            return True
        found = self._problem.assess(point)
        if is_finite := all(map(math.isfinite, found)):
            self.held, self._found = point, found
        return is_finite

    def exhausted(self) -> Status:
        return Status.FINISHED

    def values(self) -> tuple[float, float, float, float]:
        return float(self._found.energy), -math.inf, math.inf, float(self._found.violation)

    def result(self, held: Candidate, **ending: Any) -> EnergyResult:
        last = ending["history"][-1]
        return EnergyResult(energy=last.energy, violation=last.violation, problem=self._problem, point=held, **ending)
