"""Chambolle and Pock's accelerated primal-dual method, for a strongly convex g."""

import math
from dataclasses import dataclass

import numpy as np

from saddlery.arrays import Array, Namespace, require_count
from saddlery.functions import L1, Conjugate, Function, GroupL2
from saddlery.lowered import Lowered, Point
from saddlery.operators import GridDifferences, WindowDifferences
from saddlery.problem import SaddleProblem
from saddlery.solvers.base import Solver
from saddlery.solvers.fpd import ascend


@dataclass(frozen=True)
class AcceleratedState:
    iteration: int
    x: Array
    x_bar: Array
    """The extrapolated point."""
    v: Array
    tau: float
    sigma: float
    restart_at: int = 200


def _first_steps(problem: SaddleProblem) -> tuple[float, float]:
    tau = 2 / problem.g.strong_convexity
    return tau, 1 / (tau * (problem.K.norm_bound() or 1.0) ** 2)


def _descend(xp: Namespace, g: Function, x: Array, KTv: Array, tau: float, theta: float) -> tuple[Array, Array]:
    x_next = g.prox(xp, x - tau * KTv, tau)
    return x_next, x_next + theta * (x_next - x)


@dataclass(frozen=True)
class Accelerated(Solver[AcceleratedState]):
    """`FPD` with steps that change: theta = 1 / sqrt(1 + 2 gamma tau), tau <- theta tau, sigma <- sigma / theta.

    gamma is half of g's strong convexity, and the squared error falls as 1 / N². The steps start afresh after 200,
    400, 800, ... iterations, which pays when the solution is nearly constant. It is the best choice for denoising by
    total variation; below a gap of about 1e-7, or for ridge regression, `Halpern` can need fewer iterations.
    """

    name = "accelerated"
    check_every: int = 20

    def __post_init__(self) -> None:
        require_count(self.check_every, "check_every")

    def objection(self, problem: SaddleProblem) -> str | None:
        return None if problem.g.strong_convexity > 0 else "it needs a strongly convex g, such as SquaredL2"

    def preference(self, problem: SaddleProblem) -> float:
        K, h = problem.K, problem.h
        norm = h.function if isinstance(h, Conjugate) else None
        on_grid = isinstance(norm, GroupL2) and isinstance(K, GridDifferences) and len(K.axes) > 1
        in_windows = isinstance(norm, L1) and isinstance(K, WindowDifferences)
        return 2.0 if (on_grid or in_windows) and np.ndim(getattr(problem.g, "weight", 0)) == 0 else 0.0

    def footprint(self, problem: SaddleProblem) -> tuple[int, int]:
        total, largest = super().footprint(problem)
        return 2 * total // 3, largest

    def init(self, lowered: Lowered) -> AcceleratedState:
        x = lowered.start_x()
        return AcceleratedState(0, x, x, lowered.start_v(), *_first_steps(lowered.problem))

    def step(self, lowered: Lowered, state: AcceleratedState, limit: int) -> AcceleratedState:
        run, K, gamma = lowered.backend.run, lowered.K, lowered.problem.g.strong_convexity / 2
        x, x_bar, v, tau, sigma, restart_at = state.x, state.x_bar, state.v, state.tau, state.sigma, state.restart_at
        if state.iteration >= restart_at:
            x_bar, (tau, sigma), restart_at = x, _first_steps(lowered.problem), 2 * state.iteration
        count = min(self.check_every, limit)
        for _ in range(count):
            theta = 1 / math.sqrt(1 + 2 * gamma * tau)
            v = run(ascend, lowered.h, v, K.apply(x_bar), sigma)
            x, x_bar = run(_descend, lowered.g, x, K.adjoint(v), tau, theta)
            tau, sigma = theta * tau, sigma / theta
        return AcceleratedState(state.iteration + count, x, x_bar, v, tau, sigma, restart_at)

    def point(self, state: AcceleratedState) -> Point:
        return Point(state.x, state.v)
