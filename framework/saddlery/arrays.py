"""Array types, and the checks that input passes before any work starts."""

import math
import numbers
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

_BAND = 2**18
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


def parts(count: int, most: int) -> list[slice]:
    """Slices of `count` items: at least one, of about equal lengths. None is longer than the last."""
    number = max(-(-count // most), 1)
    return [slice(k * count // number, (k + 1) * count // number) for k in range(number)]


def extremes(array: Floats, source: NDArray[Any] | None = None) -> tuple[float, float]:
    """The least and the greatest element, or NaN if there is one. An empty array gives zeros.

    With `source`, the array is first filled from that. It goes by bands on several threads, so that each band is
    still in the cache when it is read, and because one core can use only a fraction of the memory's bandwidth.
    """

    def of_band(band: slice | EllipsisType) -> tuple[float, float]:
        if source is not None:
            np.copyto(array[band], source[band])
        return (float(array[band].min()), float(array[band].max())) if array.size else (0.0, 0.0)

    if array.size < 2 * _BAND:
        return of_band(...)
    bands = parts(len(array), max(_BAND // array[0].size, 1))
    least, greatest = np.transpose(in_threads(of_band, bands, thread_count()))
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
    is_shared = id(given) in _FROZEN and given.flags.c_contiguous and given.dtype == float
    array = given if is_shared else np.empty(given.shape)
    least, greatest = extremes(array, None if is_shared else given)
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
