"""One object's whole mask, as a small patch."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Floats, Indices, Shape
from saddlery_problems.objects.polygons import masks_inside

type Mask = NDArray[np.bool_]


class Piece(NamedTuple):
    """`mask` lies with its first pixel at `corner`, and may stick out of the image."""

    corner: tuple[int, ...]
    mask: Mask
    axes: tuple[float, float, float] | None = None
    """The length, width and angle in radians, where the mask's own moments would not give them."""

    def within(self, shape: Shape) -> tuple[tuple[slice, ...], Mask]:
        """The window of an image of `shape` that the patch meets, and the patch's part there."""
        window, is_inside = tuple[slice, ...](), True
        for a, m, n in zip(self.corner, self.mask.shape, shape, strict=True):
            window, is_inside = (*window, slice(a, a + m)), is_inside and 0 <= a <= n - m
        if is_inside:
            return window, self.mask
        ends = [(min(max(cut.start, 0), n), max(min(cut.stop, n), 0)) for cut, n in zip(window, shape, strict=True)]
        own = [
            slice(start - a, stop - a) if start < stop else slice(0)
            for (start, stop), a in zip(ends, self.corner, strict=True)
        ]
        return tuple(slice(*pair) for pair in ends), self.mask[tuple(own)]

    def clipped(self, shape: Shape) -> Self:
        """Without what lies beyond an image of `shape`."""
        window, patch = self.within(shape)
        return self._replace(corner=tuple(cut.start for cut in window), mask=patch)


def pieces_inside(polygons: Floats) -> list[Piece]:
    """The pixels whose centres lie in each polygon of (row, column) points."""
    return [Piece(corner, mask) for corner, mask in masks_inside(polygons)]


def zoomed(points: Floats | Indices, small: Shape, large: Shape) -> Floats:
    """Points of an image of shape `small`, in the same picture at shape `large`."""
    return np.asarray((points + 0.5) * np.divide(large, small) - 0.5)
