"""The L1 transform of Bi, Han and Yu, "An L1 image transform for edge-preserving smoothing and scene-level intrinsic
decomposition", as a saddle-point problem."""

import itertools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from skimage.color import rgb2lab
from skimage.filters import gaussian

from saddlery import InputError, SaddleProblem
from saddlery.arrays import Floats, require_count, require_memory, require_type
from saddlery.functions import L1, Conjugate, SquaredL2
from saddlery.operators import WindowDifferences
from saddlery.threads import single_threaded
from saddlery_problems import limits
from saddlery_problems.flattening.levels import Levels
from saddlery_problems.flattening.settings import MAX_PIXELS, PAIRS

_WINDOW = [offset for offset in itertools.product(range(6), range(-5, 6)) if offset > (0, 0)]
"""Half of an 11 by 11 window, which holds each pair once."""
_QUARTERS = {4: [(1, 0), (3, 4)], 12: [(1, 0), (2, 2), (4, 1), (1, 4), (5, 3), (3, 5)]}
"""Sparser windows. Each of these offsets is also taken turned by a right angle."""
_PULL = 20 / (2 * 25) / 255
"""The authors weigh the differences 20 and the squared distance to the image 25, on values from 0 to 255."""
_LIGHTNESS = 0.3
_COLOUR_WIDTH = 5.0
_EDGE = 15.0


def window(pairs: int) -> tuple[NDArray[np.intp], Floats]:
    """The offsets, and for how many of the whole window's each stands: those to which it is nearest."""
    whole = np.array(_WINDOW)
    if pairs == len(whole):
        return whole, np.ones(pairs)
    offsets = np.array([turned for a, b in _QUARTERS[pairs] for turned in ((a, b), (b, -a))])
    distances = np.min([np.sum((whole[:, None] - sign * offsets) ** 2, axis=2) for sign in (1, -1)], axis=0)
    nearest = distances == distances.min(axis=1, keepdims=True)
    return offsets, np.sum(nearest / nearest.sum(axis=1, keepdims=True), axis=0)


@single_threaded()
def lab(planes: Floats) -> NDArray[np.float32]:
    """CIELAB planes of sRGB ones. Grey has only lightness."""
    rgb = np.broadcast_to(np.clip(planes, 0, 1e6).astype(np.float32), (3, *planes.shape[1:]))
    return np.ascontiguousarray(rgb2lab(rgb, channel_axis=0)[: len(planes)])


def _blurred(lightness: NDArray[Any], opacity: Floats | None) -> NDArray[Any]:
    """Transparent pixels count for nothing."""
    if opacity is None:
        return np.asarray(gaussian(lightness, 0.7))
    return np.asarray(gaussian(lightness * opacity, 0.7) / np.maximum(gaussian(opacity, 0.7), 1e-30))


def _largest_step(lightness: NDArray[Any], here: tuple[Any, ...], offset: tuple[int, int]) -> NDArray[Any]:
    """The largest change from one pixel to the next, on the line from each pixel in `here` to its partner."""
    rows, columns = here[-2:]
    line = np.rint(np.linspace(0, offset, max(map(abs, offset)) + 1)).astype(int)
    along = [lightness[rows.start + a : rows.stop + a, columns.start + b : columns.stop + b] for a, b in line]
    return np.asarray(np.max(np.abs(np.diff(along, axis=0)), axis=0))


def _affinities(planes: Floats, opacity: Floats | None, K: WindowDifferences, smooth: bool) -> Floats:
    """One for each pair, shaped like one channel of K's output."""
    colours, weights = lab(planes), np.zeros(K.output_shape[1:])
    lightness = _blurred(colours[0], opacity) if smooth else None
    colours[0] *= _LIGHTNESS
    for offset, (plane, here, there) in zip(K.offsets, K.planes(weights), strict=True):
        if not plane.size:
            continue
        squared = np.sum(np.square(colours[here] - colours[there]), axis=0)
        if lightness is not None:
            height = 2 * _largest_step(lightness, here, offset)  # the blur has halved a sharp edge's step
            squared = np.maximum(squared, _EDGE * np.square(_LIGHTNESS * height))
        plane[...] = np.exp(np.maximum(squared / (-2 * _COLOUR_WIDTH**2), -40))  # subnormal numbers are slow
        if opacity is not None:
            plane *= np.minimum(opacity[here], opacity[there])
    return weights


def posed(levels: Levels, strength: float, smooth: bool, pairs: int, max_pixels: int) -> SaddleProblem:
    limits.STRENGTH.require(strength, "strength")
    require_type(smooth, bool | np.bool_, "smooth", "True or False")
    require_count(pairs, "pairs")
    limits.PIXELS.require(max_pixels, "max_pixels")
    if pairs not in PAIRS:
        raise InputError(f"pairs must be one of {', '.join(map(str, PAIRS))}; got {pairs}")
    shape = levels.working_shape(max_pixels)
    what = f"flattening {shape[0]} by {shape[1]} pixels with {pairs} pairs each (see max_pixels)"
    require_memory(8 * math.prod(shape) * levels.channels * (5 * pairs + 10), what)
    f, (offsets, shares) = levels.planes(shape), window(pairs)
    K = WindowDifferences(f.shape, offsets)
    weights = _affinities(f, levels.opacity(shape), K, smooth)
    weights *= strength * _PULL * shares[:, None]
    return SaddleProblem(SquaredL2(centre=f), K, Conjugate(L1(weights)), x0=f)


def flattening_problem(
    image: ArrayLike, strength: float = 1.0, *, smooth: bool = False, pairs: int = 4, max_pixels: int = MAX_PIXELS
) -> SaddleProblem:
    """Minimise |x - image|² / 2 + the sum over pairs and channels of w |x_i - x_j|. Arguments are as for `flatten`.

    x is shaped (channels, rows, columns), with black at 0 and white at 1. A narrow range is stretched to those.
    """
    return posed(Levels(image), strength, smooth, pairs, max_pixels)
