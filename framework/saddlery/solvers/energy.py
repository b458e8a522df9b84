"""What a solver of non-convex problems offers."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from saddlery.energy import Candidate, EnergyProblem
from saddlery.problem import SaddleProblem
from saddlery.solvers.base import Method, State

if TYPE_CHECKING:
    from saddlery.workspace import Workspace


class EnergySolver[P: EnergyProblem, S: State](Method[P]):
    """Frozen settings for the class of `EnergyProblem` that `takes` names. The state holds host arrays alone."""

    @abstractmethod
    def init(self, workspace: Workspace[P]) -> S:
        """The state at iteration 0. `resume` calls it too, so it should be quick."""

    @abstractmethod
    def step(self, workspace: Workspace[P], state: S, limit: int) -> S:
        """Go on by at most `limit` iterations. Returning `state` itself finishes the run."""

    @abstractmethod
    def point(self, state: S) -> Candidate:
        """The point to assess."""

    def typical_part(self, problem: P) -> SaddleProblem | None:
        """A convex problem like those that the steps solve, by which `auto` chooses a backend. None means `scipy`."""
        return None
