"""Array types, and the checks that input passes before any work starts."""

import math
import numbers
from collections.abc import Callable
from types import EllipsisType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery.errors import InputError, TooLargeError
from saddlery.memory import free_memory
from saddlery.threads import in_threads, thread_count

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Shape = tuple[int, ...]

Array = Any
"""An array of whichever backend is running, or a number. It is never changed in place."""

type Namespace = Any
"""The `xp` of a formula: NumPy, or a backend's stand-in for it."""

_BAND = 2**19
"""Elements that are worth a thread's turn."""

_FROZEN = WeakValueDictionary[int, Floats]()
"""By identity. The read-only flag is no proof, since a caller's array may have it and still change."""


def require_memory(size: float, what: str) -> None:
    """Refuse `what` if `size` bytes are more than this process may still take."""
    if size > 2**26 and size > (free := free_memory()):
        raise TooLargeError(
            f"{what} is too large: it needs about {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free"
        )


def frozen(array: Floats) -> Floats:
    """Marks a new array as one that will never change, so that problems and backends need not copy it."""
    array.flags.writeable = False
    _FROZEN[id(array)] = array
    return array


def _in_bands[T](work: Callable[[slice | EllipsisType], T], array: NDArray[Any]) -> list[T]:
    """On parts of the first axis. One core can use only a fraction of the memory's bandwidth."""
    if (count := min(array.size // _BAND, *array.shape[:1], 64)) < 2:
        return [work(...)]
    cuts = [len(array) * k // count for k in range(count + 1)]
    return in_threads(work, map(slice, cuts, cuts[1:]), thread_count())


def _copied(given: NDArray[Any]) -> Floats:
    array = np.empty(given.shape)
    _in_bands(lambda band: np.copyto(array[band], given[band]), given)
    return array


def extremes(array: Floats) -> tuple[float, float]:
    """The least and the greatest element, or NaN if there is one. An empty array gives zeros."""
    if array.size < 2:
        return (array.item(),) * 2 if array.size else (0.0, 0.0)
    least, greatest = np.transpose(_in_bands(lambda band: (array[band].min(), array[band].max()), array))
    return float(least.min()), float(greatest.max())


def real_array(values: ArrayLike, name: str, *, infinite: bool = False) -> Floats:
    """A read-only float64 copy, so that neither we nor the caller can change the other's data.

    An array that is `frozen` already is shared.
    """
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries; fill them first")
    try:
        given = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array") from error
    if given.dtype.kind not in "buif":
        raise InputError(f"{name} must hold real numbers, not {given.dtype.name}")
    require_memory(9 * given.size, name)
    array = given if id(given) in _FROZEN and given.flags.c_contiguous and given.dtype == float else _copied(given)
    least, greatest = extremes(array)
    if math.isnan(least):
        raise InputError(f"{name} contains NaN")
    if not infinite and math.inf in (-least, greatest):
        raise InputError(f"{name} contains infinite values")
    return frozen(array)


def require_number(value: object, name: str, *, positive: bool = False) -> None:
    """Refuse anything but a finite number that is at least zero, or above it if `positive`."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf or (positive and not value):
        least = "above 0" if positive else "that is not negative"
        raise InputError(f"{name} must be a finite number {least}; got {value!r}")


def require_count(value: object, name: str, least: int = 1) -> None:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}")


def require_type(value: object, kind: Any, name: str, wanted: str) -> None:
    if not isinstance(value, kind):
        given = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
        raise InputError(f"{name} must be {wanted}; got {given}")


def as_shape(shape: int | Shape, name: str) -> Shape:
    lengths = tuple(np.atleast_1d(shape).tolist())
    if not lengths or not all(isinstance(n, int) and n > 0 for n in lengths):
        raise InputError(f"{name} must be whole numbers above 0; got {shape!r}")
    return lengths


def ranges(starts: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """The ranges [start, start + length) joined end to end, and the offsets that part them."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths), offsets
