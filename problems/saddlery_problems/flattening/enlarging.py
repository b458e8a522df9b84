"""Carries an answer from the reduced copy of a photograph to all its pixels, by joint bilateral upsampling."""

import itertools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Floats
from saddlery_problems.flattening.levels import Levels

_WIDTH = 0.05
"""Of the Gaussian of colour difference, where white is 1."""

type _Side = tuple[NDArray[np.intp], NDArray[np.float32]]


def _sides(length: int, cells: int) -> tuple[_Side, _Side]:
    """For each pixel along an axis: the cells before and after it, with their shares. Neither share is zero."""
    place = (np.arange(length) + 0.5) * cells / length - 0.5
    before = np.floor(place).astype(np.intp)
    share = np.clip(place - before, 0.1, 0.9).astype(np.float32)
    return (np.maximum(before, 0), 1 - share), (np.minimum(before + 1, cells - 1), share)


def enlarger(levels: Levels, reduced: Floats, values: Floats, *, are_colours: bool) -> Callable[[slice], Floats]:
    """Gives `values`, which lie on the cells of `reduced`, at a band of the image's rows: (rows, columns, planes).

    A pixel takes the mean of the four cells around it, weighted by how like its colour theirs was. If the values
    are colours, it also keeps whatever strong detail the cells lack, so edges and thin lines stay sharp.
    """
    if reduced.shape[1:] == levels.shape:
        return lambda rows: np.moveaxis(values[:, rows], 0, 2)
    cells, channels = np.concatenate([reduced, values], dtype=np.float32), len(reduced)
    above, beside = map(_sides, levels.shape, reduced.shape[1:])

    def enlarged(rows: slice) -> Floats:
        own = np.moveaxis(levels.unit(levels.colours[rows]), 2, 0).astype(np.float32, order="C")
        total, weights = np.zeros((len(cells), *own.shape[1:]), np.float32), np.zeros(own.shape[1:], np.float32)
        for (row, down), (column, across) in itertools.product(above, beside):
            near = cells[:, row[rows]].take(column, axis=2)
            squared = np.square(near[:channels] - own).sum(axis=0) / (-2 * channels * _WIDTH**2)
            weight = np.exp(np.maximum(squared, -30)) * down[rows, None] * across
            total += weight * near
            weights += weight
        expected, found = np.split(total / weights, [channels])
        if are_colours:
            contrast = np.square(np.square(detail := own - expected).mean(axis=0) / _WIDTH**2)
            found += detail * (1 - 1 / (1 + contrast))
        return np.asarray(np.moveaxis(found, 0, 2), np.float64)

    return enlarged
