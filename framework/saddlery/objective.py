"""One side's objective on the host, for the rare questions that need its single terms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from saddlery.arrays import Floats
from saddlery.functions import Conjugate, Function

_MARGIN = 4
"""The factor on each rounding error that is seen or expected."""
_TRIALS = 3


def _finite_sum(terms: Floats) -> float:
    return float(np.abs(terms).sum(where=np.isfinite(terms)))


class Rounding(NamedTuple):
    error: float
    """How far the computed value may be from the exact one."""
    resolution: float
    """How far the values at neighbouring floating-point numbers are from it."""


class Objective(NamedTuple):
    """own(z) + other*(image(z)). That is the primal objective for z = x, and minus the dual one for z = v."""

    own: Function
    image: Callable[[Floats], Floats]
    other: Function

    @np.errstate(all="ignore")
    def rounding(self, z: Floats, multipliers: Floats, precision: float) -> Rounding:
        """From what the terms change by when z and its image move in their last digits.

        Each element moves by a share of its own size, so the estimate does not depend on the units of any row or
        column. The image's own error shows in how far it changes when z is scaled and the image is scaled back.
        """
        y, random = self.image(z), np.random.default_rng(0)
        own, other = self.own.value(np, z), self.other.conjugate(np, y)

        def of_image(move: Floats) -> float:
            """Where the move leaves the conjugate's domain, the multipliers price it."""
            changes = [self.other.conjugate(np, near) - other for near in (y + move, y - move)]
            outside = 0.0 if np.isfinite(changes).all() else _finite_sum(multipliers * move)
            return max(map(_finite_sum, changes)) + outside

        noise = precision * np.abs(y)
        for factor in random.uniform(1, 2, 2 * _TRIALS):
            noise = np.maximum(noise, np.abs(self.image(factor * z) / factor - y))
        error = resolution = 0.0
        for _ in range(_TRIALS):
            size = _MARGIN * precision * random.normal(size=z.shape)
            nudge = (z * (1 + np.abs(size)) - z) * np.sign(size)  # a whole number of ulps, in either direction
            ahead, behind = (self.own.value(np, near) - own for near in (z + nudge, z - nudge))
            slope = _finite_sum(ahead - behind) / 2  # z itself is exact, so a kink or a curve there is no error
            error = max(error, slope + of_image(_MARGIN * noise * random.choice([-1, 1], y.shape)))
            resolution = max(resolution, _finite_sum(ahead) + _finite_sum(behind) + of_image(self.image(nudge)))
        error += _MARGIN * precision * (_finite_sum(own) + _finite_sum(other))
        return Rounding(error, max(error, resolution))

    @np.errstate(all="ignore")
    def violation(self, z: Floats) -> float:
        """The distance of the image from the conjugate's domain."""
        y = self.image(z)
        return float(np.linalg.norm(y - Conjugate(self.other).project(np, y)))
