"""Where the tiles lie, and the strips and crossings along their seams."""

from itertools import pairwise, product
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Indices, Shape


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> Shape:
        return self.bottom - self.top, self.right - self.left

    def grown(self, by: int) -> Self:
        return type(self)(self.top - by, self.left - by, self.bottom + by, self.right + by)

    def __and__(self, other: "Box") -> Self:
        return type(self)(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def inside(self, frame: "Box") -> tuple[slice, slice]:
        """Its place in an array that holds `frame`."""
        down, across = frame.top, frame.left
        return slice(self.top - down, self.bottom - down), slice(self.left - across, self.right - across)

    def holds(self, placements: Indices) -> NDArray[np.bool_]:
        """Which rows of (template, row, column) have their centre here."""
        centres = placements[:, 1:]
        return np.asarray(((centres >= self[:2]) & (centres < self[2:])).all(axis=1))


def _boxes(rows: list[tuple[int, int]], columns: list[tuple[int, int]]) -> list[Box]:
    return [Box(top, left, bottom, right) for (top, bottom), (left, right) in product(rows, columns)]


class Layout:
    """Tiles of even size, at most `tile` a side."""

    def __init__(self, shape: Shape, tile: int) -> None:
        self._cuts = [np.linspace(0, n, -(-n // tile) + 1).round().astype(int).tolist() for n in shape]
        self.tiles = _boxes(*(list(pairwise(cuts)) for cuts in self._cuts))
        self.shortest = min((int(np.diff(cuts).min()) for cuts in self._cuts if len(cuts) > 2), default=tile)
        """The least distance between two seams, or from one to the image's edge."""

    def _seams(self, axis: int, half: int) -> list[tuple[int, int]]:
        return [(cut - half, cut + half) for cut in self._cuts[axis][1:-1]]

    def _between(self, axis: int, spare: int) -> list[tuple[int, int]]:
        end = self._cuts[axis][-1]
        return [(a + spare * (a > 0), b - spare * (b < end)) for a, b in pairwise(self._cuts[axis])]

    def strips(self, half: int, spare: int) -> list[Box]:
        """`half` to each side of each seam. They stop `spare` short of the crossings."""
        upright = _boxes(self._between(0, spare), self._seams(1, half))
        return upright + _boxes(self._seams(0, half), self._between(1, spare))

    def crossings(self, half: int) -> list[Box]:
        return _boxes(self._seams(0, half), self._seams(1, half))
