"""All that the solver of a non-convex problem sees."""

import math
from typing import Any

from saddlery import deadline
from saddlery.backend import Backend
from saddlery.energy import EnergyProblem
from saddlery.problem import SaddleProblem
from saddlery.result import Result
from saddlery.solvers.base import Solver


class Workspace[P: EnergyProblem]:
    """The problem, the backend for its convex parts, and a `cache` for what a checkpoint need not hold."""

    tol: float = 0.0
    seconds_left: float = math.inf
    """The run loop keeps these two up to date."""

    def __init__(self, problem: P, backend: Backend) -> None:
        self.problem, self.backend = problem, backend
        self.cache: dict[str, Any] = {}

    def solve(
        self,
        part: SaddleProblem,
        solver: str | Solver[Any] = "auto",
        tol: float = 1e-4,
        *,
        atol: float = 0.0,
        max_iterations: int = 100_000,
    ) -> Result:
        """Solve a convex part on the run's backend. Stopping short is no cause for a warning here."""
        from saddlery.solving import solve_part

        deadline.require_time()
        return solve_part(part, solver, self.backend, tol, atol, max_iterations)
