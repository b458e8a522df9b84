"""Work in parts that fit the processor's cache, on several cores. NumPy and SciPy let go of the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

_Item = TypeVar("_Item")
_Value = TypeVar("_Value")

_MOST_THREADS = 4
"""More would mostly wait for the GIL, each with its own temporary arrays."""

_STRIP = 200_000
"""Pixels."""


def in_threads(function: Callable[[_Item], _Value], items: Iterable[_Item]) -> list[_Value]:
    items = list(items)
    if (count := min(len(items), os.cpu_count() or 1, _MOST_THREADS)) < 2:
        return list(map(function, items))
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(function, items))


def parts(count: int, most: int) -> list[slice]:
    """At least one, of about equal lengths. None is longer than the last."""
    number = max(-(-count // most), 1)
    return [slice(k * count // number, (k + 1) * count // number) for k in range(number)]


def in_strips(
    function: Callable[..., NDArray[Any]],
    *images: NDArray[Any],
    reach: int = 0,
    dtype: DTypeLike = np.float32,
    ndim: int | None = None,
) -> NDArray[Any]:
    """`function(*images)`, whose value at a pixel may depend on those within `reach`. It keeps `ndim` of the axes."""
    result = np.empty(images[0].shape[:ndim], dtype)

    def fill(rows: slice) -> None:
        start = max(rows.start - reach, 0)
        strip = function(*(image[start : rows.stop + reach] for image in images))
        result[rows] = strip[rows.start - start : rows.stop - start]

    in_threads(fill, parts(len(result), max(_STRIP // result[0].size, 12 * reach, 1)))
    return result
