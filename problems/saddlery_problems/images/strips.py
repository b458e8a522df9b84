"""Work in parts that fit the processor's cache, on several cores. NumPy and SciPy let go of the GIL."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from saddlery.arrays import parts
from saddlery.threads import in_threads

_STRIP = 200_000
"""Pixels."""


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
