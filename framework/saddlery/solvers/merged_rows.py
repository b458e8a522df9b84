"""Equal rows of a restricted operator, joined into one dual variable for the length of a round."""

from typing import Self

import numpy as np

from saddlery.arrays import Array, Floats, Namespace
from saddlery.functions import Function, Linear
from saddlery.lowered import Lowered
from saddlery.operators import Operator, Segments


def _share(xp: Namespace, h: Linear, old: Array, new: Array) -> Array:
    """The share of its room towards a bound that each sum has used; negative towards the lower bound."""
    room = xp.where(new > old, h.upper - old, old - h.lower)
    return xp.where(room > 0, (new - old) / room, 0.0)


def _moved(xp: Namespace, h: Linear, v: Array, share: Array) -> Array:
    return h.project(xp, v + xp.maximum(share, 0.0) * (h.upper - v) + xp.minimum(share, 0.0) * (v - h.lower))


def _claims(box: Linear, z: Floats, least: float) -> Floats:
    """The box's width, scaled down to `least` times that at a bound.

    Most variables sit at a bound and stay there. Counting them in full would shorten the steps of all others.
    """
    width, room = box.upper - box.lower, np.maximum(np.minimum(z - box.lower, box.upper - z), 0)
    return np.asarray(least * width + np.sqrt(2 * room * width) + 1e-12 * (np.max(width) or 1.0))


class MergedRows:
    """Where h is linear on a box, equal rows of one slope act only through their sum, whose box is the sum of theirs.

    `K`, `h` and `v` are the smaller problem's operator, function and dual point.
    """

    def __init__(self, lowered: Lowered, h: Linear, K: Operator, segments: Segments, v: Array) -> None:
        backend = lowered.backend
        self._lowered, self._segments, self._unmerged = lowered, backend.lower_operator(segments), v
        lower, upper = (segments.apply(np.broadcast_to(b, segments.input_shape)) for b in (h.lower, h.upper))
        slope = h.slope
        if np.ndim(slope):
            slope = np.broadcast_to(slope, segments.input_shape).flat[segments.edges[:-1]]
        self.K, self.h = K, Linear(slope, lower, upper)
        self._sums = backend.to_host(self._segments.apply(v))
        self.v = backend.asarray(self._sums)

    @classmethod
    def of(cls, lowered: Lowered, K: Operator, v: Array) -> Self | None:
        """None if h or the restricted operator K does not allow merging."""
        h = lowered.problem.h
        if not (isinstance(h, Linear) and h.bounded):
            return None
        slopes = np.broadcast_to(h.slope, K.output_shape).ravel() if np.ndim(h.slope) else None
        merged = K.merge_rows(None if slopes is None else np.flatnonzero(slopes[1:] != slopes[:-1]) + 1)
        return cls(lowered, h, *merged, v) if merged else None

    def weights(self, g: Function, x: Floats) -> tuple[Floats, Floats]:
        """The rows' and the columns' claims on the step budget."""
        columns = _claims(g, x, 0.3) if isinstance(g, Linear) and g.bounded else np.ones(x.shape)
        return _claims(self.h, self._sums, 0.03), columns

    def spread(self, v: Array) -> Array:
        """The unmerged point with sums `v`. It keeps the differences within a segment, as pricing needs them."""
        backend = self._lowered.backend
        share = backend.run(_share, backend.lower_function(self.h, self.K.output_shape), self.v, v)
        return backend.run(_moved, self._lowered.h, self._unmerged, self._segments.adjoint(share))
