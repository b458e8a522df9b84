"""Equal rows of a restricted operator, joined into one dual variable for the length of a round."""

import math
from typing import Any, Self

import numpy as np

from saddlery.arrays import Array, Indices, Namespace
from saddlery.backend import Merged, RestrictingMap
from saddlery.functions import Linear
from saddlery.lowered import Lowered, scaled


def _share(xp: Namespace, h: Linear, old: Array, new: Array) -> Array:
    """The share of its room towards a bound that each sum has used; negative towards the lower bound."""
    room = xp.where(new > old, h.upper - old, old - h.lower)
    return xp.where(room > 0, (new - old) / room, 0.0)


def _moved(xp: Namespace, h: Linear, v: Array, share: Array) -> Array:
    return h.project(xp, v + xp.maximum(share, 0.0) * (h.upper - v) + xp.minimum(share, 0.0) * (v - h.lower))


def _claims(xp: Namespace, box: Linear, z: Array, least: float) -> Array:
    """The box's width, scaled down to `least` times that at a bound.

    Most variables sit at a bound and stay there. Counting them in full would shorten the steps of all others.
    """
    width, room = box.upper - box.lower, xp.maximum(xp.minimum(z - box.lower, box.upper - z), 0.0)
    return least * width + xp.sqrt(2 * room * width) + 1e-25


def _steps(xp: Namespace, claims: Array, sums: Array, floor: float) -> Array:
    return 0.995 * claims / (xp.maximum(sums, 0.0) + floor)


def _on_host(lowered: Lowered, h: Linear, columns: Indices) -> Merged | None:
    backend, shape = lowered.backend, lowered.problem.K.output_shape
    slopes = np.broadcast_to(h.slope, shape).ravel() if np.ndim(h.slope) else None
    breaks = None if slopes is None else np.flatnonzero(slopes[1:] != slopes[:-1]) + 1
    if (merged := lowered.restriction(columns).merge_rows(breaks)) is None:
        return None
    K, segments = merged
    lower, upper = (segments.apply(np.broadcast_to(bound, shape)) for bound in (h.lower, h.upper))
    summed = Linear(h.slope if slopes is None else slopes[segments.edges[:-1]], lower, upper)

    def absolute_sums(*weights: Array) -> tuple[Array, Array]:
        sums = K.absolute_sums(*map(backend.to_host, weights))
        assert sums is not None, "an operator that merges rows needs absolute_sums"
        return backend.asarray(sums[0]), backend.asarray(sums[1])

    lower_operator = backend.lower_operator
    return Merged(
        lower_operator(K), backend.lower_function(summed, K.output_shape), lower_operator(segments), absolute_sums
    )


class MergedRows:
    """Where h is linear on a box, equal rows of one slope act only through their sum, whose box is the sum of theirs.

    `K`, `h` and `v` are the smaller problem's operator, function and dual point, on the backend.
    """

    def __init__(self, lowered: Lowered, merged: Merged, v: Array) -> None:
        self._lowered, self._merged, self._unmerged = lowered, merged, v
        self.K, self.h, self.v = merged.K, merged.h, lowered.backend.run(scaled, merged.segments.apply(v), 1.0)

    @classmethod
    def of(cls, lowered: Lowered, columns: Indices, v: Array) -> Self | None:
        """None if the functions or the operator do not allow merging."""
        h, merged = lowered.problem.h, None
        if not (isinstance(h, Linear) and h.bounded) or lowered.problem.g.grouped:
            return None
        if isinstance(lowered.K, RestrictingMap) and not np.ndim(h.slope):
            merged = lowered.K.merge(columns, lowered.h)
        merged = merged or _on_host(lowered, h, columns)
        return cls(lowered, merged, v) if merged else None

    def steps(self, g: Any, x: Array) -> tuple[Array, Array]:
        """`Operator.diagonal_steps` on the backend, weighted by each variable's claim. `g` is lowered."""
        backend, whole = self._lowered.backend, self._lowered.problem.g
        is_boxed = isinstance(whole, Linear) and whole.bounded
        columns = backend.run(_claims, g, x, 0.5) if is_boxed else backend.asarray(np.ones(x.shape))
        rows = backend.run(_claims, self.h, self.v, 0.03)

        def steps(claims: Array, sums: Array) -> Array:
            """An empty row or column allows any step. The floor keeps it finite, and covers the sums' rounding."""
            mean = backend.sums(scaled, sums, 1.0)[0] / math.prod(claims.shape)
            return backend.run(_steps, claims, sums, 1e-3 * mean or 1.0)

        row_sums, column_sums = self._merged.absolute_sums(rows, columns)
        return steps(columns, column_sums), steps(rows, row_sums)

    def spread(self, v: Array) -> Array:
        """The unmerged point with sums `v`. It keeps the differences within a segment, as pricing needs them."""
        backend = self._lowered.backend
        share = backend.run(_share, self.h, self.v, v)
        return backend.run(_moved, self._lowered.h, self._unmerged, self._merged.segments.adjoint(share))
