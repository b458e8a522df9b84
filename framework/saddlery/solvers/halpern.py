"""Restarted, reflected Halpern iteration on preconditioned PDHG."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from saddlery import deadline
from saddlery.arrays import Array, Floats, Namespace, require_count
from saddlery.backend import Backend, LinearMap
from saddlery.functions import Function
from saddlery.lowered import Lowered, Point, scaled
from saddlery.operators import Operator
from saddlery.problem import SaddleProblem
from saddlery.solvers.base import Solver

Pair = tuple[Array, Array]


@dataclass(frozen=True)
class HalpernState:
    iteration: int
    k: int
    """Iterations since the last restart."""
    z: Pair
    """The anchored point (x, v), which need not be feasible."""
    z0: Pair
    Tz: Pair
    steps: Pair
    """The diagonal steps tau and sigma, at a primal weight of 1."""
    omega: float
    """The primal weight: the steps taken are tau / omega and sigma omega."""
    restart_residual: float = math.inf
    last_residual: float = math.inf

    @classmethod
    def at(cls, x: Array, v: Array, steps: Pair, omega: float = 1.0) -> Self:
        return cls(0, 0, (x, v), (x, v), (x, v), steps, omega)


class Parts(NamedTuple):
    """What a step needs of a `Lowered`, for a problem that exists only on the backend."""

    backend: Backend
    g: Any
    K: LinearMap
    h: Any


def _primal(xp: Namespace, g: Function, x: Array, x0: Array, KTv: Array, tau: Array, keep: float) -> Pair:
    reflected = 2 * g.prox(xp, x - tau * KTv, tau) - x
    return keep * reflected + (1 - keep) * x0, reflected


def _dual(xp: Namespace, h: Function, v: Array, v0: Array, Kx: Array, sigma: Array, keep: float) -> Array:
    return keep * (2 * h.prox(xp, v + sigma * Kx, sigma) - v) + (1 - keep) * v0


def _distances(xp: Namespace, Tz: Array, z: Array, z0: Array, step: Array) -> Pair:
    return (Tz - z) ** 2 / step, (Tz - z0) ** 2 / step


def _fewest(function: Function, is_separable: bool, steps: Floats | float) -> Floats | float:
    """One number if all are equal, which spares reading an array. A group takes its shortest step, which is safe."""
    if not is_separable or not np.ptp(steps):
        return float(np.min(steps))
    return np.min(steps, axis=0, keepdims=True) if function.grouped else steps


def safe_steps(lowered: Lowered, K: Operator) -> Pair:
    """tau and sigma for the problem's operator, or for some of its columns."""
    problem, asarray = lowered.problem, lowered.backend.asarray
    tau, sigma = K.diagonal_steps()
    for_x, for_v = map(_fewest, (problem.g, problem.h), problem.separable, (0.99 * tau, sigma))
    return asarray(for_x), asarray(for_v)


def _reweighted(omega: float, x_travel: float, v_travel: float) -> float:
    """Part of the way, on a log scale, to the ratio of the distances. The travels are squared distances."""
    if not 0 < x_travel + v_travel < math.inf:
        return omega
    if x_travel and v_travel:
        omega *= (math.sqrt(v_travel) / math.sqrt(x_travel) / omega) ** 0.7
    else:  # one side is stuck at a bound until the other has gone further
        omega *= 4 if v_travel else 1 / 4
    return min(max(omega, 1e-15), 1e15)


@dataclass(frozen=True)
class Halpern(Solver[HalpernState]):
    """With T one PDHG step and z0 the last restart: z <- (k+1)/(k+2) (2 Tz - z) + z0/(k+2). It reports Tz.

    It restarts at Tz when the residual |Tz - z| has fallen to 0.2 of its value at the last restart, or to
    0.5 and is rising, or when the epoch is 0.36 of the whole run. A restart moves the primal weight towards
    the dual over the primal distance travelled. It takes any problem and needs no tuning; where few of very
    many columns are in use, `WorkingSet` is much faster.
    """

    name = "halpern"
    check_every: int = 40
    """Iterations between tests of the gap and for a restart."""

    def __post_init__(self) -> None:
        require_count(self.check_every, "check_every")

    def preference(self, problem: SaddleProblem) -> float:
        return 1.0

    def init(self, lowered: Lowered) -> HalpernState:
        steps = safe_steps(lowered, lowered.problem.K)
        return HalpernState.at(lowered.start_x(), lowered.start_v(), steps)

    def step(self, lowered: Lowered | Parts, state: HalpernState, limit: int) -> HalpernState:
        run, K = lowered.backend.run, lowered.K
        tau, sigma = (
            step if factor == 1 else step * factor if isinstance(step, float) else run(scaled, step, factor)
            for step, factor in zip(state.steps, (1 / state.omega, state.omega), strict=True)
        )

        def advance(z: Pair, z0: Pair, keep: float) -> Pair:
            x, reflected = run(_primal, lowered.g, z[0], z0[0], K.adjoint(z[1]), tau, keep)
            return x, run(_dual, lowered.h, z[1], z0[1], K.apply(reflected), sigma, keep)

        count, z = min(self.check_every, limit), state.z
        for k in range(state.k, state.k + count):
            deadline.require_time()
            before, z = z, advance(z, state.z0, (k + 1) / (k + 2))
        Tz = advance(before, before, 0.5)  # halfway to its reflection, so no further kernel is needed
        moved = replace(state, iteration=state.iteration + count, k=state.k + count, z=z, Tz=Tz)
        return self._restarted_if_due(lowered, moved, before)

    def _restarted_if_due(self, lowered: Lowered | Parts, state: HalpernState, before: Pair) -> HalpernState:
        (x_residual, x_travel), (v_residual, v_travel) = (
            lowered.backend.sums(_distances, *side)
            for side in zip(state.Tz, before, state.z0, state.steps, strict=True)
        )

        def residual(omega: float) -> float:
            return math.sqrt(omega * x_residual + v_residual / omega)

        now, omega = residual(state.omega), state.omega
        if not (
            now <= 0.2 * state.restart_residual
            or state.last_residual < now <= 0.5 * state.restart_residual
            or state.k >= 0.36 * state.iteration
        ):
            return replace(state, last_residual=now)
        omega = _reweighted(omega, x_travel, v_travel)
        return HalpernState(state.iteration, 0, state.Tz, state.Tz, state.Tz, state.steps, omega, residual(omega))

    def point(self, state: HalpernState) -> Point:
        return Point(*state.Tz)
