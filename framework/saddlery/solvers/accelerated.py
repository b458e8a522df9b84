"""Chambolle and Pock's accelerated primal-dual method, for a strongly convex g."""

import math
from dataclasses import dataclass

import numpy as np

from saddlery.arrays import Array, Namespace, require_count
from saddlery.functions import Conjugate, Function, GroupL2
from saddlery.lowered import Lowered, Point
from saddlery.operators import GridDifferences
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


def _descend(xp: Namespace, g: Function, x: Array, KTv: Array, tau: float, theta: float) -> tuple[Array, Array]:
    x_next = g.prox(xp, x - tau * KTv, tau)
    return x_next, x_next + theta * (x_next - x)


@dataclass(frozen=True)
class Accelerated(Solver[AcceleratedState]):
    """`FPD` with steps that change: theta = 1 / sqrt(1 + 2 gamma tau), tau <- theta tau, sigma <- sigma / theta.

    gamma is half of g's strong convexity, and the squared error falls as 1 / N². That is the best choice for
    total-variation denoising. Where the dual problem is a quadratic program, as in ridge regression, `Halpern`
    converges linearly and wins at tight tolerances.
    """

    name = "accelerated"
    check_every: int = 20

    def __post_init__(self) -> None:
        require_count(self.check_every, "check_every")

    def objection(self, problem: SaddleProblem) -> str | None:
        return None if problem.g.strong_convexity > 0 else "it needs a strongly convex g, such as SquaredL2"

    def preference(self, problem: SaddleProblem) -> float:
        K, h = problem.K, problem.h
        is_total_variation = isinstance(h, Conjugate) and isinstance(h.function, GroupL2)
        is_image = isinstance(K, GridDifferences) and len(K.axes) > 1
        return 2.0 if is_total_variation and is_image and np.ndim(getattr(problem.g, "weight", 0)) == 0 else 0.0

    def footprint(self, problem: SaddleProblem) -> tuple[int, int]:
        total, largest = super().footprint(problem)
        return 2 * total // 3, largest

    def init(self, lowered: Lowered) -> AcceleratedState:
        tau, x = 2 / lowered.problem.g.strong_convexity, lowered.start_x()
        return AcceleratedState(0, x, x, lowered.start_v(), tau, 1 / (tau * (lowered.problem.K.norm_bound() or 1) ** 2))

    def step(self, lowered: Lowered, state: AcceleratedState, limit: int) -> AcceleratedState:
        run, K, gamma = lowered.backend.run, lowered.K, lowered.problem.g.strong_convexity / 2
        x, x_bar, v, tau, sigma = state.x, state.x_bar, state.v, state.tau, state.sigma
        count = min(self.check_every, limit)
        for _ in range(count):
            theta = 1 / math.sqrt(1 + 2 * gamma * tau)
            v = run(ascend, lowered.h, v, K.apply(x_bar), sigma)
            x, x_bar = run(_descend, lowered.g, x, K.adjoint(v), tau, theta)
            tau, sigma = theta * tau, sigma / theta
        return AcceleratedState(state.iteration + count, x, x_bar, v, tau, sigma)

    def point(self, state: AcceleratedState) -> Point:
        return Point(state.x, state.v)
