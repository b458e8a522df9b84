"""A problem on a backend: all that a solver sees."""

import math
from typing import Any, NamedTuple

import numpy as np

from saddlery.arrays import Array, Floats, Indices, Namespace, Shape, frozen
from saddlery.backend import Backend, LinearMap, PricingMap, RestrictingMap
from saddlery.functions import Function, Linear
from saddlery.operators import Operator
from saddlery.problem import SaddleProblem


class Point(NamedTuple):
    """What a solver offers for certification. With `support`, x holds only the values at those flat indices."""

    x: Array
    v: Array
    support: Indices | None = None


class Prices(NamedTuple):
    """What Kᵀv says about all columns."""

    conjugate: float
    """g*(-scale Kᵀv)."""
    scale: float
    """1, or the factor that makes the conjugate finite."""
    length: float
    """The Euclidean length of Kᵀv, or 0 if that was never formed."""
    columns: Indices
    """Columns outside the working set that would leave zero. For a grouped g, the first of each group."""
    scores: Floats
    """How hard each of them is pulled."""


def scaled(xp: Namespace, array: Array, factor: float) -> Array:
    return factor * array


def projected(xp: Namespace, f: Function, z: Array) -> Array:
    return f.project(xp, z)


def _conjugate(xp: Namespace, f: Function, y: Array, factor: float) -> tuple[Array, Array]:
    return f.conjugate(xp, factor * y), y * y


def _pull(xp: Namespace, g: Function, y: Array, step: float) -> Array:
    return xp.abs(g.prox(xp, step * y, step)) / step


def finite_conjugate(backend: Backend, f: Any, y: Array, sign: float = 1.0) -> tuple[float, float, float]:
    """f*(sign scale y), the scale and y's length. The scale is 1, or less if that brings y into the domain of f*."""
    whole, squares = backend.sums(_conjugate, f, y, sign)
    length = math.sqrt(squares)
    if whole != math.inf:
        return whole, 1.0, length
    y = backend.run(scaled, y, sign)  # y may be lazy, and every trial would then apply the operator again

    def at(scale: float) -> tuple[float, float, float]:
        return backend.sums(_conjugate, f, y, scale)[0], scale, length

    if not (best := at(0.0))[0] < math.inf:
        return whole, 1.0, length
    outside, inside = -52.0, 52.0  # bisect on log2(1 / scale - 1), to be precise both near 0 and near 1
    for _ in range(12):
        middle = (outside + inside) / 2
        if (tried := at(1 / (1 + 2**middle)))[0] < math.inf:
            best, inside = tried, middle
        else:
            outside = middle
    return best


def feasible_start(function: Function, start: Floats | None, shape: Shape) -> Floats:
    with np.errstate(all="ignore"):
        return np.asarray(function.project(np, np.zeros(shape) if start is None else start))


def has_flat_cost(g: Function) -> bool:
    """Whether g is one cost per unit on one interval [0, upper], the case that a `PricingMap` serves."""
    return isinstance(g, Linear) and g.uniform and g.bounded and g.lower == 0


class Lowered:
    """`g`, `K` and `h` in the forms that `backend` runs, beside the `problem` that they came from."""

    tol: float = 0.0
    seconds_left: float = math.inf
    """The run loop keeps these two up to date, for a solver whose step is one long call to another library."""

    def __init__(self, problem: SaddleProblem, backend: Backend) -> None:
        self.problem, self.backend = problem, backend
        self.g = backend.lower_function(problem.g, problem.K.input_shape)
        self.h = backend.lower_function(problem.h, problem.K.output_shape)
        self.K = backend.lower_operator(problem.K)
        self._priced: tuple[Array, Indices | None, Prices] | None = None
        self._restricted: tuple[Indices, Operator] | None = None

    def start_x(self) -> Array:
        return self._start(self.problem.g, self.g, self.problem.x0, self.problem.K.input_shape)

    def start_v(self) -> Array:
        return self._start(self.problem.h, self.h, self.problem.v0, self.problem.K.output_shape)

    def _start(self, function: Function, lowered: Any, start: Floats | None, shape: Shape) -> Array:
        backend = self.backend
        if backend.exact is not backend:  # a projection's tiny step would vanish in float32
            return backend.asarray(feasible_start(function, start, shape))
        return backend.run(projected, lowered, backend.asarray(frozen(np.zeros(shape)) if start is None else start))

    def restriction(self, columns: Indices) -> Operator:
        """The problem's operator on these columns. The last one is kept."""
        if self._restricted is None or self._restricted[0] is not columns:
            self._restricted = None  # the old one goes first
            self._restricted = columns, self.problem.K.restrict(columns)
        return self._restricted[1]

    def restricted_g(self, columns: Indices) -> Any:
        return self.backend.lower_function(self.problem.g.restrict(columns, self.problem.K.input_shape), columns.shape)

    def restricted_K(self, columns: Indices) -> LinearMap:
        if isinstance(self.K, RestrictingMap):
            return self.K.restrict(columns)
        return self.backend.lower_operator(self.restriction(columns))

    def price(self, v: Array, held: Indices | None) -> Prices:
        """Price all columns at v; list helpful ones only if a working set `held` is given.

        The last answer is kept, so a certificate and the round that follows it share one sweep.
        """
        if self._priced is None or self._priced[0] is not v or self._priced[1] is not held:
            self._priced = v, held, self._price(v, held)
        return self._priced[2]

    def _price(self, v: Array, held: Indices | None) -> Prices:
        g, backend = self.problem.g, self.backend
        if held is None:
            conjugate = finite_conjugate(backend, self.g, self.K.adjoint(v), -1.0)
            return Prices(*conjugate, np.empty(0, np.intp), np.empty(0))
        if isinstance(self.K, PricingMap) and isinstance(g, Linear) and has_flat_cost(g):
            gain, columns, gains = self.K.price(v, g.slope, held)
            return Prices(g.upper * gain - g.constant * self.problem.K.input_size, 1.0, 0.0, columns, gains)
        y = backend.run(scaled, self.K.adjoint(v), -1.0)
        # A short step keeps g's bounds from flattening the ranking.
        pull = np.array(backend.to_host(backend.run(_pull, self.g, y, 2.0**-30)))
        pull.flat[held] = 0
        scores = (pull.sum(axis=0) if g.grouped else pull).ravel()
        columns = np.flatnonzero(scores > 0)
        return Prices(*finite_conjugate(backend, self.g, y), columns, scores[columns])
