"""What every function offers, and the conjugate of one."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from saddlery.arrays import Array, Floats, Indices, Namespace, Shape, extremes, real_array, require_type
from saddlery.errors import InputError
from saddlery.parts import Part

ROUNDING = 1e-13
"""The relative error that float64 may leave in a point projected onto a curved or slanted set."""


def indicator(xp: Namespace, size: Array, limit: Array) -> Array:
    """0 where `size` is within `limit`, infinite elsewhere."""
    return xp.where(size > limit * (1 + ROUNDING), math.inf, 0 * size)


def _require_magnitude(array: Floats, name: str) -> None:
    """Beyond these limits squares underflow or overflow, and a certificate would not notice the first."""
    largest = max(map(abs, extremes(array)))
    if largest and not 1e-100 <= largest <= 1e100:
        raise InputError(f"{name} has a magnitude of {largest:.0e}; take units in which it is from 1e-100 to 1e100")


class Function(Part, ABC):
    """A closed convex function that is a sum of terms: one for each element, or for each group.

    One that is not, such as a nuclear norm, works too. It gets one step for all elements, and no working set.

    A subclass is a frozen dataclass. Its fields of type `Array` or `float` are its parameters, which
    broadcast against the variable. Its methods are formulas: they use arithmetic and `xp` only, and never
    branch on a parameter.
    """

    def __post_init__(self) -> None:
        for field in fields(self):  # type: ignore[arg-type]
            kind = getattr(field.type, "__forward_arg__", field.type)  # a name that only a type checker imports
            if kind in (Array, "Array", float, "float"):
                label, is_bound = f"{type(self).__name__}'s {field.name}", field.name in ("lower", "upper")
                array = real_array(getattr(self, field.name), label, infinite=is_bound)
                if not is_bound:
                    _require_magnitude(array, label)
                vars(self)[field.name] = array if array.ndim else float(array)

    @abstractmethod
    def value(self, xp: Namespace, x: Array) -> Array:
        """The terms of f(x), infinite outside the domain."""

    @abstractmethod
    def conjugate(self, xp: Namespace, y: Array) -> Array:
        """The terms of f*(y), the maximum over x of <x, y> - f(x)."""

    @abstractmethod
    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        """The u that minimises step f(u) + |u - x|² / 2."""

    def conjugate_prox(self, xp: Namespace, y: Array, step: Array) -> Array:
        """The prox of f*. Moreau's identity supplies it unless a subclass has a shorter form."""
        return y - step * self.prox(xp, y / step, 1 / step)

    def project(self, xp: Namespace, x: Array) -> Array:
        """The nearest point of the domain, which is the prox as the step vanishes."""
        return self.prox(xp, x, 2.0**-200)

    @property
    def grouped(self) -> bool:
        """Whether a term joins the elements along the first axis."""
        return False

    @property
    def sparsifying(self) -> bool:
        """Whether the function tends to hold elements at exactly zero."""
        return False

    @property
    def strong_convexity(self) -> float:
        """A number m for which f(x) - m |x|² / 2 is convex."""
        return 0.0

    def __call__(self, x: ArrayLike) -> float:
        with np.errstate(all="ignore"):
            return float(np.sum(self.value(np, np.asarray(x, dtype=np.float64))))

    def map_parameters(self, change: Callable[[Any], Any]) -> Self:
        """A copy with `change` applied to every parameter, those of inner functions included."""

        def visit(value: Any) -> Any:
            if isinstance(value, Function):
                return value.map_parameters(change)
            if isinstance(value, tuple):
                return tuple(map(visit, value))
            return change(value) if isinstance(value, float | np.ndarray) else value

        changed = copy.copy(self)
        vars(changed).update({name: visit(value) for name, value in vars(self).items()})
        return changed

    def parameters(self) -> list[Any]:
        """In the order in which `map_parameters` meets them."""

        def within(value: Any) -> list[Any]:
            if isinstance(value, float | np.ndarray):
                return [value]
            if isinstance(value, Function):
                return value.parameters()
            return [found for part in value for found in within(part)] if isinstance(value, tuple) else []

        return within(tuple(vars(self).values()))

    @property
    def uniform(self) -> bool:
        """Whether all terms are alike."""
        return not any(getattr(parameter, "ndim", 0) for parameter in self.parameters())

    def check_shape(self, shape: Shape) -> None:
        """Refuse a variable that the parameters do not fit."""
        for given in map(np.shape, self.parameters()):
            ends = zip(given[::-1], shape[::-1], strict=False)
            if len(given) > len(shape) or any(n not in (1, m) for n, m in ends):
                name = type(self).__name__
                raise InputError(f"{name} has a parameter of shape {given}, which does not fit {shape}")

    def broadcast(self, shape: Shape) -> Self:
        """With array parameters viewed at the variable's `shape`. A grouped one keeps its own first axis."""

        def stretch(parameter: Any) -> Any:
            if np.ndim(parameter) == 0:
                return parameter
            rows = np.shape(parameter)[0] if np.ndim(parameter) == len(shape) else 1
            return np.broadcast_to(parameter, (rows, *shape[1:]) if self.grouped else shape)

        return self if self.uniform else self.map_parameters(stretch)

    def is_separable(self, shape: Shape) -> bool:
        """Whether it really is a sum of terms: on a few groups, its formulas give what they give on some of them.

        Only then may a solver give each term a step of its own, or leave terms out.
        """
        size = shape[0] if self.grouped else 1
        groups = math.prod(shape) // size
        columns = np.arange(8) % groups + groups * np.arange(size)[:, None]
        x = np.sin(1.0 + np.arange(columns.size)).reshape(columns.shape) * 10.0 ** np.array(
            [0, 30, -3, -1, 0, 3, 1, -30]
        )

        def formulas(places: slice) -> list[Array]:
            part, at = self.restrict(columns[:, places], shape), x[:, places]
            return [part.value(np, at), part.conjugate(np, at), part.prox(np, at, 0.5)]

        try:
            with np.errstate(all="ignore"):
                pairs = zip(formulas(slice(None)), formulas(slice(2, None, 2)), strict=True)
                return all(
                    some.shape[1] == 3 and np.allclose(whole[:, 2::2], some, 1e-12, 0, True) for whole, some in pairs
                )
        except Exception:  # the formulas need the whole variable, or give a single number
            return False

    def restrict(self, columns: Indices, shape: Shape) -> Self:
        """The terms at flat indices `columns`, shaped (group size, count), of a variable of `shape`."""
        if self.uniform:
            return self
        return self.broadcast(shape).map_parameters(lambda p: p.flat[columns[: len(p)]] if np.ndim(p) else p)


@dataclass(frozen=True, eq=False)
class Conjugate(Function):
    """f* for a function f. To minimise g(x) + f(Kx), take h = Conjugate(f)."""

    function: Function

    def __post_init__(self) -> None:
        require_type(self.function, Function, "Conjugate's argument", "a saddlery Function")

    def value(self, xp: Namespace, x: Array) -> Array:
        return self.function.conjugate(xp, x)

    def conjugate(self, xp: Namespace, y: Array) -> Array:
        return self.function.value(xp, y)

    def prox(self, xp: Namespace, x: Array, step: Array) -> Array:
        return self.function.conjugate_prox(xp, x, step)

    def conjugate_prox(self, xp: Namespace, y: Array, step: Array) -> Array:
        return self.function.prox(xp, y, step)

    @property
    def grouped(self) -> bool:
        return self.function.grouped

    def check_shape(self, shape: Shape) -> None:
        self.function.check_shape(shape)
