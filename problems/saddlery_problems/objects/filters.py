"""Filters that give what those of `scipy.ndimage` do, several times sooner at the sizes that objects have."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery.arrays import Floats, parts
from saddlery_problems.images.strips import in_strips

_WIDEST_ERODED = 128
_STACK = 100_000
"""Pixels of the masks that are eroded together."""


def smoothed(image: NDArray[Any], sigma: float) -> NDArray[Any]:
    gaussian = partial(ndimage.gaussian_filter, sigma=sigma)
    return in_strips(gaussian, image, reach=int(4 * sigma + 0.5), dtype=image.dtype)


def extreme(choose: np.ufunc, image: NDArray[Any], side: int) -> NDArray[Any]:
    """`np.maximum` or `np.minimum` over a square around each pixel. The window doubles with each pass."""
    image = np.pad(image, (side // 2, (side - 1) // 2), "edge")
    for axis in range(image.ndim):
        image, width = image.swapaxes(0, axis), 1
        while step := min(width, side - width):
            image, width = choose(image[step:], image[:-step]), width + step
        image = image.swapaxes(0, axis)
    return image


def thinned(image: NDArray[Any], most: int) -> NDArray[Any]:
    """All pixels, or an even sample of about `most` of them, for statistics."""
    return image[(slice(None, None, math.ceil((image.size / most) ** (1 / image.ndim))),) * image.ndim]


def _eroded(squares: NDArray[Any], steps: Sequence[tuple[Any, Any, float]], most: int) -> NDArray[Any]:
    """Squared distances to the zeros, true up to `most` squared, in place of values that are far larger.

    A step is the index of all pixels that have a neighbour behind them, that of those neighbours, and its length, of
    one or more. The k-th erosion along an axis costs 2k - 1, so k of them cost k².
    """
    for k in range(1, most + 1):
        for ahead, behind, side in steps:
            dearer = squares + squares.dtype.type((2 * k - 1) * side**2)
            np.minimum(squares[ahead], dearer[behind], out=squares[ahead])
            np.minimum(squares[behind], dearer[ahead], out=squares[behind])
        if squares.max() <= (k + 1) ** 2:
            break
    return squares


def distances(mask: NDArray[np.bool_]) -> Floats:
    """From each pixel to the nearest one in the image that is not in the mask."""
    steps = [((*[np.s_[:]] * axis, np.s_[1:]), (*[np.s_[:]] * axis, np.s_[:-1]), 1) for axis in range(mask.ndim)]
    most = _WIDEST_ERODED // mask.ndim**2
    squares = in_strips(lambda strip: _eroded(strip * np.int16(30_000), steps, most), mask, reach=most, dtype=np.int16)
    return np.asarray(
        np.sqrt(squares, dtype=float) if squares.max() <= most**2 else ndimage.distance_transform_edt(mask)
    )


def depths(masks: Sequence[NDArray[np.bool_]], sides: Sequence[float] | None = None) -> Iterator[tuple[int, Any]]:
    """In no fixed order, each mask's index and its pixels' distances from its outside, in the least of `sides`."""
    by_frame = defaultdict[tuple[int, ...], list[int]](list)
    for k, mask in enumerate(masks):
        by_frame[tuple((n + 5) // 4 * 4 for n in mask.shape)].append(k)
    for frame, members in by_frame.items():
        steps = np.divide(sides, min(sides)).tolist() if sides else [1.0] * len(frame)
        for some in parts(len(members), max(_STACK // math.prod(frame), 1)):
            stack = np.zeros((len(members[some]), *frame), bool)
            windows = {k: tuple(slice(1, n + 1) for n in masks[k].shape) for k in members[some]}
            for layer, k in zip(stack, windows, strict=True):
                layer[windows[k]] = masks[k]
            if min(np.multiply(frame, steps)) <= _WIDEST_ERODED:
                # The empty rims keep rows and masks apart, so the stack can be one long line.
                along = [(np.s_[n:], np.s_[:-n], side) for n, side in zip(stack.strides[1:], steps, strict=True)]
                found = np.sqrt(_eroded(stack.ravel() * np.float32(1e30), along, _WIDEST_ERODED)).reshape(stack.shape)
            else:
                found = np.array([ndimage.distance_transform_edt(mask, steps) for mask in stack], np.float32)
            yield from ((k, layer[windows[k]]) for layer, k in zip(found, windows, strict=True))
