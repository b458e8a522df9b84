"""A solver for deblurring: over-relaxed primal-dual steps, whose sizes follow the gap."""

import math
from dataclasses import dataclass

import numpy as np

from saddlery import Lowered, Point, SaddleProblem
from saddlery.arrays import Array, Floats, Namespace
from saddlery.functions import Blocks, Conjugate, Function, GroupL2, SquaredL2
from saddlery.operators import Convolution, GridDifferences, Scaled, Stack
from saddlery.solvers import Accelerated, Solver

_CHECK_EVERY = 20
_BALANCE = 8
"""The ratio of g's part of the gap to h's that takes the fewest iterations."""


@dataclass(frozen=True)
class RelaxedState:
    iteration: int
    x: Array
    v: Array
    tau: float
    squared_norm: float


def _parts(problem: SaddleProblem) -> tuple[Convolution, Scaled, GroupL2] | None:
    """The blur, the gradient and the total variation, if the problem is made of those."""
    match problem.K, problem.h:
        case (
            Stack(operators=[Convolution() as blur, Scaled(operator=GridDifferences(axes=[_, _])) as gradient]),
            Conjugate(function=Blocks(functions=[SquaredL2(), GroupL2() as variation])),
        ):
            return blur, gradient, variation
    return None


def squared_norm(kernel: Floats, factor: float) -> float:
    """A bound for a blur stacked on `factor` times the gradient: the peak of the sum of their squared spectra.

    One peaks where the other vanishes, so it is about half the sum of their squared norms.
    """
    degrees = np.maximum(np.subtract(kernel.shape, 1), 1)
    samples = np.maximum(np.minimum(32 * degrees, 1024), 4 * degrees)
    down, across = (4 * np.sin(np.pi * np.arange(count) / count) ** 2 for count in samples)
    power = np.abs(np.fft.fft2(kernel, samples)) ** 2 + factor**2 * (down[:, None] + across)
    between_samples = 1 / np.cos(np.pi * degrees / samples).prod()  # Ehlich and Zeller's bound
    return float(min(power.max() * between_samples, np.abs(kernel).sum() ** 2 + 8 * factor**2))


def _gap_terms(xp: Namespace, f: Function, point: Array, slope: Array, sign: float) -> tuple[Array, Array]:
    """f(point) + f*(y), and <point, y>, for y = sign slope. The point is feasible but for rounding."""
    value = f.value(xp, point)
    return xp.where(value < math.inf, value, 0.0) + f.conjugate(xp, sign * slope), sign * point * slope


def _rebalanced(lowered: Lowered, x: Array, v: Array, tau: float, iteration: int) -> float:
    """A longer primal step shrinks g's part of the gap, and a longer dual one h's. The changes die down."""
    sides = (lowered.g, x, lowered.K.adjoint(v), -1.0), (lowered.h, v, lowered.K.apply(x), 1.0)
    of_g, of_h = (total - product for total, product in (lowered.backend.sums(_gap_terms, *side) for side in sides))
    if not (0 < of_g < math.inf and 0 < of_h < math.inf):
        return tau
    most = 1 + 40 / (40 + iteration)
    return tau * min(max(math.pow(of_g / (_BALANCE * of_h), 0.25), 1 / most), most)


@dataclass(frozen=True)
class Relaxed(Solver[RelaxedState]):
    """Over-relaxed PDHG, with a tight bound on the norm of a blur stacked on a gradient.

    tau starts from the ratio of the image's gradients to their weight, and then balances the two parts of the gap.
    It needs about a third of `Halpern`'s iterations, and each reads fewer arrays.
    """

    name = "relaxed"

    def objection(self, problem: SaddleProblem) -> str | None:
        return None if _parts(problem) else "it is for deblurring by total variation"

    def preference(self, problem: SaddleProblem) -> float:
        """On a strip of a few pixels, or under a weight that flattens all, `Halpern`'s restarts do far better."""
        if not (parts := _parts(problem)) or min(problem.K.input_shape[-2:]) <= 4:
            return 0.0
        _, gradient, variation = parts
        contrast = math.inf if problem.x0 is None else np.ptp(problem.x0)
        return 2.0 if np.mean(variation.weight) * gradient.factor <= 10 * contrast else 0.0

    def footprint(self, problem: SaddleProblem) -> tuple[int, int]:
        total, largest = super().footprint(problem)
        return 2 * total // 3, largest

    def init(self, lowered: Lowered) -> RelaxedState:
        parts = _parts(lowered.problem)
        assert parts is not None
        (blur, gradient, variation), x = parts, lowered.start_x()
        slope = np.linalg.norm(gradient.apply(lowered.backend.to_host(x)), axis=0).mean()
        tau = min(max(0.6 * slope / (np.mean(variation.weight) or math.inf), 1e-3), 10)
        return RelaxedState(0, x, lowered.start_v(), float(tau), squared_norm(blur.kernel, gradient.factor))

    def step(self, lowered: Lowered, state: RelaxedState, limit: int) -> RelaxedState:
        count = min(_CHECK_EVERY, limit)
        x, v = Accelerated.relaxed_steps(lowered, state.x, state.v, [state.tau] * count, 0.99 / state.squared_norm)
        iteration = state.iteration + count
        return RelaxedState(iteration, x, v, _rebalanced(lowered, x, v, state.tau, iteration), state.squared_norm)

    def point(self, state: RelaxedState) -> Point:
        return Point(state.x, state.v)
