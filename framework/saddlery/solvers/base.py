"""What every solver offers."""

from abc import ABC, abstractmethod
from typing import ClassVar, Protocol

from saddlery.lowered import Lowered, Point
from saddlery.parts import Part
from saddlery.problem import SaddleProblem


class State(Protocol):
    """A frozen dataclass of arrays and numbers: everything that changes during a run."""

    @property
    def iteration(self) -> int: ...


class Method[P](Part, ABC):
    """Frozen settings. The run loop calls `init`, then `point` and `step` in turn, and judges each point."""

    name: ClassVar[str]
    takes: ClassVar[type]
    """The class of problem that it solves."""
    default_tol: ClassVar[float] = 1e-4
    interruptible: ClassVar[bool] = True
    """False if a step is one long library call. A run with a checkpoint then keeps its answer after Ctrl-C."""

    def objection(self, problem: P) -> str | None:
        """Why this solver cannot take the problem, or None if it can."""
        return None

    def preference(self, problem: P) -> float:
        """`auto` takes the highest. `halpern` is 1."""
        return 0.0

    @abstractmethod
    def footprint(self, problem: P) -> tuple[int, int]:
        """About how many numbers a run keeps at once, and how many of them are in its largest array."""


class Solver[S: State](Method[SaddleProblem]):
    """A method for saddle-point problems."""

    takes = SaddleProblem

    @abstractmethod
    def init(self, lowered: Lowered) -> S:
        """The state at iteration 0."""

    @abstractmethod
    def step(self, lowered: Lowered, state: S, limit: int) -> S:
        """Go on to the next check of the gap, by at most `limit` iterations. Taking none ends the run."""

    @abstractmethod
    def point(self, state: S) -> Point:
        """The iterate to certify."""

    def footprint(self, problem: SaddleProblem) -> tuple[int, int]:
        sizes = problem.K.input_size, problem.K.output_size
        return 14 * sum(sizes), max(sizes)
