"""Objective values at feasible points, in float64. No solver computes or can influence these formulas."""

import math
from typing import Any, NamedTuple

import numpy as np

from saddlery.arrays import Array, Floats, Indices, Namespace, Shape
from saddlery.backend import PricingMap
from saddlery.functions import Function
from saddlery.lowered import Lowered, finite_conjugate, projected, scaled
from saddlery.objective import Objective, Rounding

NEGLIGIBLE = 1e-9
"""A rounding error above this share of a value is added to its bound."""
_SCREEN = NEGLIGIBLE / 100
"""The same share for the estimate from norms, which is free but rough."""
_THIN = 1e-6
"""A domain with less room around zero than this share of |K| |z| is as good as a cone or an equality."""
_UNKNOWN = Rounding(0.0, 0.0)


class Bound(NamedTuple):
    """The primal objective or minus the dual one, so that lower is better on both sides, and the point that has it."""

    is_dual: bool
    value: float
    at: Array = None
    support: Indices | None = None
    offered: Array = None
    """The point as the solver gave it, before it was made feasible. The value follows from it to the last bit."""
    scale: float = 1.0
    """The factor by which the point was shrunk."""
    length: float = 0.0
    """The Euclidean length of the point before that."""
    terms: float = 0.0
    """The sum of the magnitudes of the terms of g or h."""
    rounding: Rounding = _UNKNOWN
    """It is estimated only when something calls for it."""

    @property
    def safe(self) -> float:
        """The value that is reported."""
        error = self.rounding.error
        return self.value + error if error > NEGLIGIBLE * abs(self.value) else self.value


def _value(xp: Namespace, f: Function, z: Array) -> tuple[Array, Array, Array]:
    terms = f.value(xp, z)
    return terms, xp.abs(terms), z * z


def _on_columns(values: Floats, support: Indices, columns: Indices | None, shape: Shape) -> Floats:
    """x, which is zero outside `support`, at `columns` or everywhere."""
    wanted = np.arange(math.prod(shape)).reshape(shape) if columns is None else columns
    _, here, there = np.intersect1d(wanted, support, assume_unique=True, return_indices=True)
    x = np.zeros(wanted.shape)
    x.flat[here] = values.flat[there]
    return x


class Evaluator:
    """Turns points into bounds, on a backend that computes in float64."""

    def __init__(self, lowered: Lowered) -> None:
        self._lowered, self._problem, self._backend = lowered, lowered.problem, lowered.backend
        self._stretch = 0.0
        """The most by which K or Kᵀ has lengthened a point. It stands in for the norm, which can be slow to find."""

    def primal(self, offered: Array, support: Indices | None) -> Bound:
        g, K = self._g(support), self._K(support)
        own = self._feasible(False, g, offered, support)
        conjugate, scale, image_length = finite_conjugate(self._backend, self._lowered.h, K.apply(own.at))
        return self._completed(g, own, self._at_zeros(support) + conjugate, scale, image_length)

    def dual(self, offered: Array, support: Indices | None) -> Bound:
        own = self._feasible(True, self._lowered.h, offered, support)
        prices = self._lowered.price(own.at, support)
        return self._completed(self._lowered.h, own, prices.conjugate, prices.scale, prices.length)

    def is_doubtful(self, bound: Bound, opposite: Bound) -> bool:
        """Whether the sizes of the terms and of <Kx, v> say that rounding may matter to the value."""
        size = bound.terms + self._stretch * bound.scale * bound.length * opposite.length
        return bool(bound.length) and not self._problem.K.precision * size < _SCREEN * abs(bound.value)

    def with_rounding(self, bound: Bound, opposite: Bound) -> Bound:
        if bound.rounding is not _UNKNOWN or bound.value == math.inf:
            return bound
        K, z, multipliers = self._problem.K, self._backend.to_host(bound.at), self._backend.to_host(opposite.at)
        if bound.is_dual and opposite.support is not None:
            multipliers = _on_columns(multipliers, opposite.support, self._columns(bound), K.input_shape)
        return bound._replace(rounding=self._objective(bound).rounding(z, multipliers, K.precision))

    def unshrunk(self, bound: Bound) -> Bound:
        """The solver's point within the domain of g or h, with the value of that function alone."""
        f = self._lowered.h if bound.is_dual else self._g(bound.support)
        return self._feasible(bound.is_dual, f, bound.offered, bound.support)

    def is_spoilt(self, bound: Bound) -> bool:
        """Whether the solver's point could not be made feasible, or only by destroying it.

        Shrinking reaches a ball, but it takes a point that misses a cone or an equality, however narrowly, to zero.
        """
        if bound.value == math.inf or bound.scale > 0.5:
            return bound.value == math.inf
        violation = self._objective(bound).violation(self._backend.to_host(self.unshrunk(bound).at))
        return bound.scale * violation <= _THIN * self._stretch * bound.length

    def lagrangian(self, upper: Bound, lower: Bound) -> float:
        """g(x) + <Kx, v> - h(v) at the solver's points. It estimates the optimum even if they are not feasible."""
        x, v, to_host = self.unshrunk(upper), self.unshrunk(lower), self._backend.to_host
        coupling = float(np.vdot(to_host(self._K(x.support).apply(x.at)), to_host(v.at)))
        return x.value + self._at_zeros(x.support) + coupling - v.value

    def _g(self, support: Indices | None) -> Any:
        return self._lowered.g if support is None else self._lowered.restricted_g(support)

    def _K(self, support: Indices | None) -> Any:
        return self._lowered.K if support is None else self._lowered.restricted_K(support)

    def _feasible(self, is_dual: bool, f: Any, offered: Array, support: Indices | None) -> Bound:
        """With f's value alone, after mending what rounding or a lower precision left outside its domain."""
        at = offered
        value, terms, squares = self._backend.sums(_value, f, at)
        if value == math.inf:
            at = self._backend.run(projected, f, at)
            value, terms, squares = self._backend.sums(_value, f, at)
        return Bound(is_dual, value, at, support, offered, 1.0, math.sqrt(squares), terms)

    def _completed(self, f: Any, own: Bound, rest: float, scale: float, image_length: float) -> Bound:
        """Shrunk by `scale`, and with the rest of the objective added."""
        if own.length:
            self._stretch = max(self._stretch, image_length / own.length)
        if scale < 1:
            at = self._backend.run(scaled, own.at, scale)
            value, terms, _ = self._backend.sums(_value, f, at)
            own = own._replace(value=value, at=at, scale=scale, terms=terms)
        return own._replace(value=own.value + rest)

    def _at_zeros(self, support: Indices | None) -> float:
        """The terms of g outside the support."""
        g, K = self._problem.g, self._problem.K
        if support is None or support.size == K.input_size:
            return 0.0
        group = K.input_shape[0] if g.grouped else 1
        if g.uniform:
            return (K.input_size - support.size) // group * g(np.zeros(group))
        others = np.delete(np.arange(K.input_size), support).reshape(group, -1)
        return g.restrict(others, K.input_shape)(np.zeros(others.shape))

    def _columns(self, bound: Bound) -> Indices | None:
        """Those that a bound's objective needs. A `PricingMap` has too many for an array of them all."""
        return None if bound.is_dual and not isinstance(self._lowered.K, PricingMap) else bound.support

    def _objective(self, bound: Bound) -> Objective:
        """With the backend's own form of K, since that is what rounds."""
        problem, backend, columns = self._problem, self._backend, self._columns(bound)
        g, K = problem.g if columns is None else problem.g.restrict(columns, problem.K.input_shape), self._K(columns)
        if bound.is_dual:
            return Objective(problem.h, lambda v: -backend.to_host(K.adjoint(backend.asarray(v))), g)
        return Objective(g, lambda x: np.array(backend.to_host(K.apply(backend.asarray(x)))), problem.h)
