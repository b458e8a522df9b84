"""Algorithm 2 of Breitenreicher, Lellmann and Schnörr, "Sparse template-based variational image segmentation"."""

from dataclasses import dataclass, replace

import numpy as np

from saddlery import deadline
from saddlery.arrays import Array, Namespace, Shape, require_count
from saddlery.functions import Function, Linear
from saddlery.lowered import Lowered, Point, scaled
from saddlery.problem import SaddleProblem
from saddlery.solvers.base import Solver


@dataclass(frozen=True)
class NesterovState:
    iteration: int
    N: int
    k: int
    """The next pass of the paper's loop, from 0 to N."""
    mu: float
    """The smoothing."""
    norm: float
    x: Array
    y: Array
    v_mean: Array
    """v^(k). Lines 7 and 8 are a weighted mean, which is kept in place of the sum w."""
    g_sum: Array
    """g^(k)."""


def _centre(box: Linear) -> Array:
    return (box.lower + box.upper) / 2


def _radius(box: Function, shape: Shape) -> float:
    assert isinstance(box, Linear)
    return float(np.linalg.norm(np.broadcast_to((box.upper - box.lower) / 2, shape))) or 1.0


def _at_centre(xp: Namespace, box: Linear, like: Array) -> Array:
    return _centre(box) + 0 * like


def _dual(xp: Namespace, D: Linear, Ly: Array, v_mean: Array, mu: float, k: float) -> tuple[Array, Array]:
    v = D.project(xp, _centre(D) + (Ly - D.slope) / mu)  # line 6
    return v, v_mean + 2 / (k + 2) * (v - v_mean)  # lines 7 and 8


def _primal(
    xp: Namespace, C: Linear, LTv: Array, y: Array, g_sum: Array, step: float, k: float
) -> tuple[Array, Array, Array]:
    g = C.slope + LTv  # line 9
    g_sum = g_sum + (k + 1) / 2 * g  # line 10
    x = C.project(xp, y - step * g)  # line 11
    z = C.project(xp, _centre(C) - step * g_sum)  # line 12
    return x, 2 / (k + 3) * z + (1 - 2 / (k + 3)) * x, g_sum  # line 13


@dataclass(frozen=True)
class Nesterov(Solver[NesterovState]):
    """Nesterov's smoothing, for linear g and h on bounded boxes C and D.

    After N + 1 passes the gap is at most 2 r1 r2 |L| / (N + 1), where r1 and r2 are the boxes' radii
    (Proposition 4.1). N fixes the smoothing, so a run that ends above the tolerance begins again with N
    doubled. The proof needs the centre of C as the start, so the problem's own start is not used.
    The gap falls only as 1 / N, which makes this a poor choice below about 1e-2.
    """

    name = "nesterov"
    default_tol = 5e-2
    N: int = 1000
    check_every: int = 50

    def __post_init__(self) -> None:
        require_count(self.N, "N")
        require_count(self.check_every, "check_every")

    def objection(self, problem: SaddleProblem) -> str | None:
        if all(isinstance(f, Linear) and f.bounded for f in (problem.g, problem.h)):
            return None
        return "it needs g and h to be Linear on bounded boxes"

    def init(self, lowered: Lowered) -> NesterovState:
        problem, run = lowered.problem, lowered.backend.run
        r1, r2 = _radius(problem.g, problem.K.input_shape), _radius(problem.h, problem.K.output_shape)
        norm = problem.K.norm_bound() or 1.0
        mu = 2 * norm / (self.N + 1) * r1 / r2  # line 3
        c1, c2 = run(_at_centre, lowered.g, lowered.start_x()), run(_at_centre, lowered.h, lowered.start_v())
        return NesterovState(0, self.N, 0, mu, norm, c1, c1, c2, run(scaled, c1, 0.0))  # line 4

    def step(self, lowered: Lowered, state: NesterovState, limit: int) -> NesterovState:
        if state.k > state.N:
            state = replace(replace(self, N=2 * state.N).init(lowered), iteration=state.iteration)
        run, L = lowered.backend.run, lowered.K
        x, y, v_mean, g_sum = state.x, state.y, state.v_mean, state.g_sum
        count = min(self.check_every, limit, state.N + 1 - state.k)
        for k in map(float, range(state.k, state.k + count)):
            deadline.require_time()
            v, v_mean = run(_dual, lowered.h, L.apply(y), v_mean, state.mu, k)
            x, y, g_sum = run(_primal, lowered.g, L.adjoint(v), y, g_sum, state.mu / state.norm**2, k)
        return replace(
            state, iteration=state.iteration + count, k=state.k + count, x=x, y=y, v_mean=v_mean, g_sum=g_sum
        )

    def point(self, state: NesterovState) -> Point:
        return Point(state.x, state.v_mean)
