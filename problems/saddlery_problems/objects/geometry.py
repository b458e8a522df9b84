"""The positions and sizes of many objects at once, from the runs of pixels along their rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Floats, Indices
from saddlery_problems.objects.pieces import Piece


class Runs(NamedTuple):
    """Of one or more pieces, none of them empty, along the last axis and in order."""

    starts: Indices
    """A row of coordinates for each."""
    lengths: Indices
    owners: Indices
    firsts: Indices
    """Each piece's first run."""

    @classmethod
    def of(cls, pieces: Sequence[Piece]) -> Self:
        flat, shapes = (
            np.concatenate([one.mask.ravel() for one in pieces]),
            np.array([one.mask.shape for one in pieces]),
        )
        row_ends = np.cumsum(np.repeat(shapes[:, -1], shapes[:, :-1].prod(axis=1)))
        joined = np.zeros(len(flat) + 1, bool)
        np.logical_and(flat[:-1], flat[1:], out=joined[1:-1])
        joined[row_ends] = False
        begins, ends = np.flatnonzero(flat > joined[:-1]), np.flatnonzero(flat > joined[1:])
        offsets = np.cumsum(sizes := shapes.prod(axis=1)) - sizes
        firsts = np.searchsorted(begins, offsets)
        owners = np.repeat(np.arange(len(pieces)), np.diff(firsts, append=len(begins)))
        starts, rest = np.array([one.corner for one in pieces])[owners], begins - offsets[owners]
        for axis in reversed(range(shapes.shape[1])):
            rest, along = np.divmod(rest, shapes[owners, axis])
            starts[:, axis] += along
        return cls(starts, ends - begins + 1, owners, firsts)

    def at(self, share: float) -> Floats:
        """The point that far along each, from its first pixel to its last."""
        points = self.starts.astype(float)
        points[:, -1] += share * (self.lengths - 1)
        return points

    def total(self, values: Any) -> NDArray[Any]:
        return np.asarray(np.add.reduceat(values, self.firsts))

    def centres(self) -> Floats:
        return np.asarray(self.total(self.at(0.5) * self.lengths[:, None]) / self.total(self.lengths)[:, None])

    def span(self, axes: Floats | None = None) -> tuple[Floats, Floats]:
        """Each piece's least and greatest coordinates, or products with the columns of its own matrix in `axes`."""
        ends = [self.at(0), self.at(1)]
        if axes is not None:
            ends = [np.einsum("ri,rij->rj", points, axes[self.owners]) for points in ends]
        return np.minimum.reduceat(np.minimum(*ends), self.firsts), np.maximum.reduceat(np.maximum(*ends), self.firsts)


def geometries(pieces: Sequence[Piece], runs: Runs, sides: Floats) -> list[dict[str, float]]:
    """Position and size, where a pixel has these sides."""
    ndim, centres, lengths = len(sides), runs.centres(), runs.lengths.astype(float)
    offsets = runs.at(0.5) - centres[runs.owners]
    moments = runs.total(offsets[:, :, None] * (offsets * lengths[:, None])[:, None])
    moments[:, -1, -1] += runs.total(lengths * (lengths**2 - 1) / 12)
    directions = np.linalg.eigh(moments.round(6) * np.outer(sides, sides))[1][..., ::-1]
    least, greatest = runs.span(sides[:, None] * directions)
    extents, sizes = greatest - least + sides.min() / 2, runs.total(lengths) * sides.prod()
    side, is_square, rows = float(sides[0]), np.ptp(sides) == 0, []
    columns = (values.tolist() for values in (centres * sides, sizes, extents, directions[..., 0]))
    for piece, centre, size, extent, axis in zip(pieces, *columns, strict=True):
        length, width, angle = max(extent), min(extent), math.atan2(-axis[-2], axis[-1])
        if piece.axes and is_square:
            length, width, angle = piece.axes[0] * side, piece.axes[1] * side, piece.axes[2]
        found = dict(zip("xyz", centre[::-1], strict=False))
        found["diameter"] = (2 * ndim * size / math.pi) ** (1 / ndim)
        found["area" if ndim == 2 else "volume"] = size
        found |= {"length": float(length), "width": float(width), "angle": round(math.degrees(angle), 6) % 180}
        rows.append(found | ({"tilt": math.degrees(math.asin(min(abs(axis[0]), 1)))} if ndim == 3 else {}))
    return rows


def from_the_top(pieces: Sequence[Piece]) -> list[Piece]:
    """In order of their centres."""
    return [pieces[k] for k in np.lexsort(Runs.of(pieces).centres().round(6).T[::-1])] if pieces else []
