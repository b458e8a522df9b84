"""All examples side by side in one array, so that a placement is one flat index and its pixels are offsets from it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Floats, Indices, require_memory

_BYTES_A_PIXEL = 90
_BAND = 500_000
"""Rows of examples are covered together until they have this many pixels."""


class Canvas:
    """Each example lies in a cell with a rim of `reach`, where a centre may lie too. Around all cells is a margin.

    `worth` is f, and `penalty` is 1 - f. Both are zero outside the examples, so what falls there is ignored.
    """

    def __init__(self, foregrounds: Sequence[NDArray[Any]], reach: int) -> None:
        cells, margin = np.array([f.shape for f in foregrounds]) + 2 * reach, 2 * reach + 2
        widest = max(cells[:, 1].max(), math.isqrt(min(cells.prod(axis=1).sum(), _BAND)) * 5 // 4)
        corners, cuts, top, left, bottom, right = [], [0], 0, 0, 0, 0
        for height, width in cells.tolist():
            if left + width > widest:
                top, left = bottom, 0
                cuts += [top] * bool((top - cuts[-1]) * widest > _BAND)
            corners.append((top, left))
            left += width
            bottom, right = max(bottom, top + height), max(right, left)
        self.shape = bottom + 2 * margin, right + 2 * margin
        require_memory(_BYTES_A_PIXEL * math.prod(self.shape), "the set of examples")
        self.corners, self.reach = np.array(corners) + margin + reach, reach
        self.windows = [
            np.s_[row : row + f.shape[0], column : column + f.shape[1]]
            for (row, column), f in zip(self.corners.tolist(), foregrounds, strict=True)
        ]
        self.inner = np.s_[margin : margin + bottom, margin : margin + right]
        self.bands = [
            np.s_[margin + start : margin + stop, margin : margin + right]
            for start, stop in zip(cuts, [*cuts[1:], bottom], strict=True)
        ]
        self.worth = self.painted(foregrounds)
        self.penalty = self.painted([1 - f.astype(float) for f in foregrounds])

    def painted(self, images: Sequence[NDArray[Any]], dtype: type = float) -> NDArray[Any]:
        """A flat array with one image in the place of each example."""
        whole: NDArray[Any] = np.zeros(self.shape, dtype)
        for window, image in zip(self.windows, images, strict=True):
            whole[window] = image
        return whole.ravel()

    @cached_property
    def example_at(self) -> NDArray[np.int32]:
        """The example in whose cell each pixel lies, or -1."""
        numbers = np.full(self.shape, -1, np.int32)
        for number, window in enumerate(self.windows):
            numbers[tuple(slice(side.start - self.reach, side.stop + self.reach) for side in window)] = number
        return numbers.ravel()

    def flat(self, rows: Any, columns: Any) -> Indices:
        return np.asarray(rows * self.shape[1] + columns, np.intp)

    def around(self, place: int, reach: int) -> tuple[slice, slice]:
        row, column = divmod(place, self.shape[1])
        return np.s_[row - reach : row + reach + 1, column - reach : column + reach + 1]

    def view(self, values: Floats | NDArray[Any], window: tuple[slice, slice]) -> NDArray[Any]:
        return values.reshape(self.shape)[window]
