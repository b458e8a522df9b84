"""One object's whole mask, as a small patch."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from saddlery.arrays import Floats, Shape

Mask = NDArray[np.bool_]

_SUBPIXELS = 3


class Piece(NamedTuple):
    """`mask` lies with its first pixel at `corner`, and may stick out of the image."""

    corner: tuple[int, ...]
    mask: Mask
    axes: tuple[float, float, float] | None = None
    """The length, width and angle in radians, where the mask's own moments would not give them."""

    @classmethod
    def inside(cls, polygon: Floats, axes: tuple[float, float, float] | None = None) -> Self:
        """The pixels whose centres lie in a polygon of (row, column) points."""
        corner = np.floor(polygon.min(axis=0)).astype(int)
        height, width = (np.ceil(polygon.max(axis=0)).astype(int) - corner + 1).tolist()
        # Pillow rounds the points down and fills the outline too, so it draws on a finer grid.
        picture = Image.new("1", (width * _SUBPIXELS, height * _SUBPIXELS))
        ImageDraw.Draw(picture).polygon(((polygon - corner + 0.5) * _SUBPIXELS)[:, ::-1].ravel().tolist(), 1)
        centres = slice(_SUBPIXELS // 2, None, _SUBPIXELS)
        return cls(tuple(corner.tolist()), np.asarray(picture)[centres, centres] > 0, axes)

    def within(self, shape: Shape) -> tuple[tuple[slice, ...], Mask]:
        """The window of an image of `shape` that the patch meets, and the patch's part there."""
        ends = [
            (min(max(a, 0), n), max(min(a + m, n), 0))
            for a, m, n in zip(self.corner, self.mask.shape, shape, strict=True)
        ]
        own = [
            slice(start - a, stop - a) if start < stop else slice(0)
            for (start, stop), a in zip(ends, self.corner, strict=True)
        ]
        return tuple(slice(*pair) for pair in ends), self.mask[tuple(own)]

    def clipped(self, shape: Shape) -> Self:
        """Without what lies beyond an image of `shape`."""
        window, patch = self.within(shape)
        return self._replace(corner=tuple(cut.start for cut in window), mask=patch)


def zoomed(points: Floats, small: Shape, large: Shape) -> Floats:
    """Points of an image of shape `small`, in the same picture at shape `large`."""
    return np.asarray((points + 0.5) * np.divide(large, small) - 0.5)
