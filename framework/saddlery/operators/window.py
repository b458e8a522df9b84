"""Differences between each pixel and its partners at fixed offsets."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from saddlery.arrays import Floats, Shape, as_shape, real_array
from saddlery.errors import InputError
from saddlery.operators.base import Operator

type Region = tuple[slice, slice]


def overlap(shape: Shape, offset: tuple[int, int]) -> tuple[Region, Region]:
    """The pixels of an image whose partner at `offset` lies inside it too, and those partners."""

    def along(axis: int, shift: int) -> slice:
        return slice(min(max(-shift, 0), shape[axis]), max(min(shape[axis] - shift, shape[axis]), 0))

    down, across = offset
    return (along(-2, down), along(-1, across)), (along(-2, -down), along(-1, -across))


class WindowDifferences(Operator):
    """The differences of a graph on a grid, with no list of edges: x[pixel + offset] - x[pixel] for each offset.

    `shape` ends in (rows, columns) and `offsets` are pairs (down, across). The output is shaped
    (..., rows, offsets, columns), so that one row's differences lie together, and is zero where the partner is outside.
    Weights go in the function, as in `L1(weights)`, where they do not shorten the solver's steps.
    """

    def __init__(self, shape: Shape, offsets: ArrayLike) -> None:
        self.shape = self.input_shape = as_shape(shape, "the image's shape")
        given = real_array(offsets, "the offsets")
        if len(self.shape) < 2:
            raise InputError(f"a window needs an image with rows and columns; its shape is {self.shape}")
        if given.shape[1:] != (2,) or not given.size or (given % 1).any() or np.abs(given).max() >= 2**31:
            raise InputError("the offsets must be one or more pairs of whole numbers, (down, across)")
        self.offsets = tuple((int(down), int(across)) for down, across in given)
        self.output_shape = (*self.shape[:-1], len(self.offsets), self.shape[-1])

    def planes(self, v: Any) -> Iterator[tuple[Any, tuple[Any, ...], tuple[Any, ...]]]:
        """For each offset: the part of v whose pairs lie inside the image, and the indices in x of their two ends."""
        for index, offset in enumerate(self.offsets):
            here, there = overlap(self.shape, offset)
            yield v[..., here[0], index, here[1]], (..., *here), (..., *there)

    def apply(self, x: Floats) -> Floats:
        differences = np.zeros(self.output_shape)
        for plane, here, there in self.planes(differences):
            np.subtract(x[there], x[here], out=plane)
        return differences

    def adjoint(self, v: Floats) -> Floats:
        total = np.zeros(self.input_shape)
        for flow, here, there in self.planes(v):
            total[there] += flow
            total[here] -= flow
        return total

    def norm_bound(self) -> float:
        """On an endless grid the squared norm is the peak over frequencies k of the sum of 2 - 2 cos(k offset)."""
        offsets, samples = np.array(self.offsets, float), 128
        down, across = (np.exp(2j * np.pi / samples * np.outer(np.arange(samples), shifts)) for shifts in offsets.T)
        peak = 2 * len(offsets) - 2 * (down @ across.T).real.min()
        between_samples = np.sum((np.pi / samples * np.abs(offsets).sum(axis=1)) ** 2)
        return math.sqrt(min(peak + between_samples, 4 * len(offsets)))

    def to_sparse(self) -> sparse.csc_array:
        pixels = np.arange(self.input_size).reshape(self.input_shape)
        planes = self.planes(np.arange(self.output_size).reshape(self.output_shape))
        rows, first, second = np.hstack([np.reshape([row, pixels[a], pixels[b]], (3, -1)) for row, a, b in planes])
        places = np.tile(rows, 2), np.concatenate([first, second])
        return sparse.csc_array((np.repeat([-1.0, 1.0], len(rows)), places), shape=(self.output_size, self.input_size))
