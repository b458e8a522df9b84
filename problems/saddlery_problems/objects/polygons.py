"""The pixels whose centres lie in polygons. These are shaped (polygons, points, 2), and a point is (row, column)."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from saddlery.arrays import Floats, Indices, Shape, parts, ranges
from saddlery.threads import in_threads

type _Patch = tuple[tuple[int, ...], NDArray[np.bool_]]
"""A corner and a mask."""

_POINTS_AT_ONCE = 100_000


def generous(polygons: Floats) -> Floats:
    """A tenth of a pixel wider all around, so that they hold the pixels whose centres their outlines graze."""
    along = np.roll(polygons, -1, axis=1) - np.roll(polygons, 1, axis=1)
    down, across = along[..., 0], along[..., 1]
    sense = np.sign((polygons[..., 0] * across).sum(axis=1, keepdims=True))
    step = 0.1 * sense / (np.sqrt(down * down + across * across) + 1e-9)
    return np.asarray(polygons + np.stack([step * across, -step * down], axis=-1))


def _crossings(polygons: Floats, corners: Indices, shapes: Indices) -> tuple[Indices, Indices]:
    """Where each polygon's box starts in a line of all boxes' pixels, and where that line enters and leaves them."""
    y, x = (polygons[..., axis] - corners[:, axis, None] for axis in (0, 1))
    rows = np.ceil(y).clip(0, shapes[:, :1]).astype(np.intp)
    next_y, next_x, next_rows = np.roll(y, -1, axis=1), np.roll(x, -1, axis=1), np.roll(rows, -1, axis=1)
    counts = np.abs(next_rows - rows).ravel()
    sides, row = np.repeat(np.arange(y.size), counts), ranges(np.minimum(rows, next_rows).ravel(), counts)[0]
    y, x, next_y, next_x = (values.take(sides) for values in (y, x, next_y, next_x))
    owners, starts = sides // polygons.shape[1], np.append(0, np.cumsum(shapes.prod(axis=1)))
    widths = shapes[:, 1].take(owners)
    columns = np.ceil(x + (row - y) * (next_x - x) / (next_y - y)).clip(0, widths).astype(np.intp)
    return starts, np.sort(starts[owners] + row * widths + columns)


def _batches(polygons: Floats) -> list[Floats]:
    return [polygons[some] for some in parts(len(polygons), _POINTS_AT_ONCE // polygons.shape[1])]


def masks_inside(polygons: Floats) -> list[_Patch]:
    def filled(some: Floats) -> list[_Patch]:
        corners = np.stack([np.floor(some[..., axis].min(axis=1)) for axis in (0, 1)], axis=1).astype(np.intp)
        ends = np.stack([np.ceil(some[..., axis].max(axis=1)) for axis in (0, 1)], axis=1).astype(np.intp)
        starts, crossings = _crossings(some, corners, shapes := ends - corners + 1)
        lengths = np.diff(crossings, prepend=0, append=starts[-1])
        masks = np.split(np.repeat(np.arange(len(lengths)) % 2 == 1, lengths), starts[1:-1])
        boxes = zip(corners.tolist(), shapes.tolist(), masks, strict=False)
        return [(tuple(corner), mask.reshape(shape)) for corner, shape, mask in boxes]

    return [patch for batch in in_threads(filled, _batches(polygons)) for patch in batch]


def footprints_inside(polygons: Floats, shape: Shape) -> sparse.csr_array:
    """A row for each polygon and a column for each pixel of an image."""
    size = shape[0] * shape[1]

    def filled(some: Floats) -> tuple[Indices, Indices]:
        _, crossings = _crossings(some, np.zeros((len(some), 2), np.intp), np.tile(shape, (len(some), 1)))
        (owners, firsts), counts = np.divmod(crossings[::2], size), crossings[1::2] - crossings[::2]
        return ranges(firsts, counts)[0], np.bincount(owners, counts, len(some) + 1)[:-1].astype(np.intp)

    pixels, areas = map(np.concatenate, zip(*in_threads(filled, _batches(polygons)), strict=True))
    entries = np.ones(len(pixels), np.float32), pixels, np.append(0, np.cumsum(areas))
    return sparse.csr_array(entries, shape=(len(polygons), size))
