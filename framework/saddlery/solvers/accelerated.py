"""Chambolle and Pock's accelerated step sizes with over-relaxation, for a strongly convex g."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saddlery import deadline
from saddlery.arrays import Array, Namespace, require_count
from saddlery.functions import L1, Conjugate, Function, GroupL2
from saddlery.lowered import Lowered, Point
from saddlery.operators import GridDifferences, WindowDifferences
from saddlery.problem import SaddleProblem
from saddlery.solvers.base import Solver


@dataclass(frozen=True)
class AcceleratedState:
    iteration: int
    x: Array
    v: Array
    tau: float
    sigma: float
    restart_at: int = 200
    x_bar: Array = None
    """Unused. Checkpoints of earlier versions hold it."""


def _first_tau(problem: SaddleProblem) -> float:
    return 0.5 / problem.g.strong_convexity


def _origin(xp: Namespace, h: Function, like: Array) -> Array:
    return h.project(xp, 0 * like)


def _descend(xp: Namespace, g: Function, x: Array, KTv: Array, tau: float, rho: float) -> tuple[Array, Array]:
    moved = g.prox(xp, x - tau * KTv, tau)
    return rho * moved + (1 - rho) * x, 2 * moved - x


def _ascend(xp: Namespace, h: Function, v: Array, Kx: Array, sigma: float, rho: float) -> Array:
    return rho * h.prox(xp, v + sigma * Kx, sigma) + (1 - rho) * v


@dataclass(frozen=True)
class Accelerated(Solver[AcceleratedState]):
    """Over-relaxed PDHG with steps that change: tau <- tau / sqrt(1 + 2 gamma tau), and tau sigma stays the same.

    gamma is half of g's strong convexity, and the squared error falls as 1 / N². The steps start afresh after 200,
    400, 800, ... iterations, which pays when the solution is nearly constant. It is the best choice for denoising by
    total variation; below a gap of about 1e-7, or for ridge regression, `Halpern` can need fewer iterations.
    """

    name = "accelerated"
    check_every: int = 20
    """Twice as often in the first 100 iterations, within which most images are done."""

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
        problem, x = lowered.problem, lowered.start_x()
        # v can be many times the size of x, so its zeros are made where they are needed.
        v = lowered.backend.run(_origin, lowered.h, lowered.K.apply(x)) if problem.v0 is None else lowered.start_v()
        tau = _first_tau(problem)
        return AcceleratedState(0, x, v, tau, 1 / (tau * (problem.K.norm_bound() or 1.0) ** 2))

    @staticmethod
    def relaxed_steps(
        lowered: Lowered, x: Array, v: Array, taus: Sequence[float], product: float, rho: float = 1.9
    ) -> tuple[Array, Array]:
        """z <- z + rho (Tz - z) for each tau, where T is a PDHG step with tau sigma = `product`, at most 1 / |K|².

        The last step is plain, so that the result is feasible. A solver with other step sizes can call this too.
        """
        run, K = lowered.backend.run, lowered.K
        for tau, share in zip(taus, [rho] * (len(taus) - 1) + [1.0], strict=False):
            deadline.require_time()
            x, reflected = run(_descend, lowered.g, x, K.adjoint(v), tau, share)
            v = run(_ascend, lowered.h, v, K.apply(reflected), product / tau, share)
        return x, v

    def step(self, lowered: Lowered, state: AcceleratedState, limit: int) -> AcceleratedState:
        gamma, product = lowered.problem.g.strong_convexity / 2, state.tau * state.sigma
        taus, restart_at = [state.tau], state.restart_at
        if state.iteration >= restart_at:
            taus, restart_at = [_first_tau(lowered.problem)], 2 * state.iteration
        count = min(self.check_every if state.iteration >= 100 else -(-self.check_every // 2), limit)
        for _ in range(count):
            taus.append(taus[-1] / math.sqrt(1 + 2 * gamma * taus[-1]))
        x, v = self.relaxed_steps(lowered, state.x, state.v, taus[:-1], product)
        return AcceleratedState(state.iteration + count, x, v, taus[-1], product / taus[-1], restart_at)

    def point(self, state: AcceleratedState) -> Point:
        return Point(state.x, state.v)
