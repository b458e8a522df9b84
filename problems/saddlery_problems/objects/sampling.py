"""An image's values between its pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Shape
from saddlery_problems.objects.posed import Grey


class Spots:
    """Places in images of one shape, at least 2 x 2. Values are linear between pixels, and constant beyond them."""

    def __init__(self, rows: NDArray[Any], columns: NDArray[Any], shape: Shape) -> None:
        self._down, self._across = (
            np.asarray(at, np.float32).clip(0, np.nextafter(np.float32(n - 1), np.float32(0)))
            for at, n in zip((rows, columns), shape, strict=True)
        )
        top, left = np.floor(self._down), np.floor(self._across)
        self._down -= top
        self._across -= left
        corners = top.astype(np.int32)
        corners *= shape[1]
        corners += left.astype(np.int32)
        self._corners = corners.astype(np.intp)

    @classmethod
    def at(cls, points: NDArray[Any], shape: Shape) -> "Spots":
        """A point is column + row i."""
        return cls(points.imag, points.real, shape)

    def of(self, image: Grey) -> Grey:
        flat, width = image.ravel(), image.shape[1]
        a, b, c, d = (flat[step:].take(self._corners, mode="wrap") for step in (0, 1, width, width + 1))
        return _mixed(_mixed(a, b, self._across), _mixed(c, d, self._across), self._down)


def _mixed(first: Grey, second: Grey, share: Grey) -> Grey:
    """It overwrites `second`."""
    second -= first
    second *= share
    second += first
    return second
