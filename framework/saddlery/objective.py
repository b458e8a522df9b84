"""One side's objective on the host, for the rare questions that need its single terms."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from saddlery.arrays import Floats
from saddlery.functions import Conjugate, Function

_NUDGE = 4
"""In units of the precision. One operation is off by at most a half."""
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
        """From what the terms change by when z moves in its last digits.

        Each element moves by a share of its own size, so the estimate does not depend on the units of any row or
        column. Where that takes the image out of the conjugate's domain, `multipliers` price the move.
        """
        y = self.image(z)
        own, other = self.own.value(np, z), self.other.conjugate(np, y)
        random, error, resolution = np.random.default_rng(0), 0.0, 0.0
        for _ in range(_TRIALS):
            nudge = _NUDGE * precision * z * random.normal(size=z.shape)
            ahead, behind = (self.own.value(np, near) - own for near in (z + nudge, z - nudge))
            slope = _finite_sum(ahead - behind) / 2  # z itself is exact, so a kink or a curve there is no error
            for near, own_change in (z + nudge, ahead), (z - nudge, behind):
                change = self.other.conjugate(np, moved := self.image(near)) - other
                outside = 0.0 if np.isfinite(change).all() else _finite_sum(multipliers * (moved - y))
                of_image = _finite_sum(change) + outside
                error, resolution = max(error, of_image + slope), max(resolution, of_image + _finite_sum(own_change))
        of_sums = _NUDGE * precision * (_finite_sum(own) + _finite_sum(other))
        return Rounding(error + of_sums, resolution + of_sums)

    @np.errstate(all="ignore")
    def violation(self, z: Floats) -> float:
        """The distance of the image from the conjugate's domain."""
        y = self.image(z)
        return float(np.linalg.norm(y - Conjugate(self.other).project(np, y)))
