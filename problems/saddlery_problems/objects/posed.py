"""What the four methods of `find_objects` share: their input, and the form of their output."""

import math
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from saddlery import SaddleProblem
from saddlery.arrays import Floats, Shape
from saddlery.solvers import WorkingSet
from saddlery_problems.images.strips import in_strips
from saddlery_problems.objects.dictionary import Dictionary
from saddlery_problems.objects.filters import thinned
from saddlery_problems.objects.pieces import Piece

type Polarity = Literal["bright", "dark"]
type Grey = NDArray[np.float32]


class Request(NamedTuple):
    """The checked arguments. Lengths are in pixels along the last axis."""

    grey: Grey
    """From 0 to 1."""
    shape: str
    diameter: float | None
    diameters: tuple[float, float] | None
    """If a range was given. `diameter` is then its middle."""
    polarity: Polarity | None
    foreground: Floats | None
    sides: tuple[float, ...]
    """Of a pixel, relative to its side along the last axis."""
    mu: float | None
    dictionary: Dictionary | None = None
    """One of outlined objects takes the place of the family that `shape` names."""

    @property
    def family(self) -> str | Dictionary:
        return self.dictionary or self.shape

    def noise(self) -> float:
        """Its standard deviation, from the finest diagonal detail. The largest details are edges or hot pixels."""
        detail = np.abs(np.diff(np.diff(self.grey[:1000, :1000], axis=0), axis=1))
        return math.sqrt(np.mean(np.square(detail.clip(0, np.quantile(detail, 0.995))))) / 2

    def shape_at(self, scale: float) -> Shape:
        """Of the same picture with square pixels, `scale` of them to one of the image's."""
        return tuple(max(1, round(n * side * scale)) for n, side in zip(self.grey.shape, self.sides, strict=True))


class Plan(NamedTuple):
    """A method's problem, what it inferred, and the data from which it makes pieces of the answer."""

    problem: SaddleProblem
    settings: dict[str, Any]
    detail: dict[str, Any]
    solver: str | WorkingSet = "auto"


class Answer(NamedTuple):
    pieces: list[Piece]
    objective: float


def busiest(image: Grey, size: Shape, sigma: float) -> tuple[tuple[slice, ...], float]:
    """The window of at most `size` with the most edges at scale `sigma`, and its share of them."""
    step = max(1, round(max(image.shape) / 700))
    small, sigma = resized(image, tuple(-(-n // step) for n in image.shape)), max(sigma / step, 0.8)
    busy = in_strips(partial(ndimage.gaussian_gradient_magnitude, sigma=sigma), small, reach=int(4 * sigma + 0.5))
    usual, high = np.quantile(thinned(busy, 300_000), [0.5, 0.98]).astype(np.float32)
    busy = (busy - usual).clip(0, high) + np.float32(1e-9)
    height, width = np.clip(np.floor_divide(size, step), 1, busy.shape)
    table = np.pad(busy.cumsum(0, dtype=float).cumsum(1), ((1, 0), (1, 0)))
    sums = table[height:] - table[:-height]
    sums = sums[:, width:] - sums[:, :-width]
    corner = np.multiply(np.unravel_index(sums.argmax(), sums.shape), step)
    return tuple(slice(at, at + n) for at, n in zip(corner, size, strict=True)), float(sums.max() / table[-1, -1])


def resized(image: NDArray[Any], shape: Shape) -> Grey:
    """One axis at a time: the mean of each new pixel's area where it shrinks, and linear where it grows."""
    result = np.asarray(image, np.float32)
    # The first axis needs no transposed copy, so it is taken while the image is at its largest.
    for axis in sorted(range(image.ndim), key=lambda axis: axis if shape[axis] < image.shape[axis] else 9 - axis):
        old, new = result.shape[axis], shape[axis]
        if old != new:
            moved = np.moveaxis(result, axis, 0)
            mixed = mixing(old, new) @ moved.reshape(old, -1)
            result = np.moveaxis(mixed.reshape(new, *moved.shape[1:]), 0, axis)
    return np.ascontiguousarray(result)


def mixing(old: int, new: int) -> Any:
    """The sparse matrix that resamples `old` pixels along one axis to `new`."""
    width, centres = max(old / new, 1), (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    sources = np.floor(centres - width / 2).astype(int) + np.arange(int(width) + 3)
    shares = np.clip((width + 1) / 2 - np.abs(sources - centres), 0, 1) / width
    places = np.repeat(np.arange(new), sources.shape[1]), sources.clip(0, old - 1).ravel()
    return sparse.csr_array((shares.ravel().astype(np.float32), places), shape=(new, old))
