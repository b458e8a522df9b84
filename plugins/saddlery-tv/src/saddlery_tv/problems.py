"""Three problems with total variation, TV(x) = the sum over pixels of the length of x's gradient.

An image is shaped (rows, columns), or (channels, rows, columns); each channel has its own total variation.
"""

import numpy as np
from numpy.typing import ArrayLike
from skimage.filters import threshold_otsu

from saddlery import InputError, SaddleProblem
from saddlery.arrays import Floats, extremes, real_array
from saddlery.functions import Blocks, Box, Conjugate, GroupL2, Linear, SquaredL2
from saddlery.operators import Convolution, GridDifferences, Scaled, Stack
from saddlery_tv import limits

_BALANCE = 8**-0.5
"""Scales the gradient beside a blur to the same norm, which takes the fewest iterations."""


def _checked(image: ArrayLike, weight: float) -> tuple[Floats, GridDifferences]:
    """The image, and its gradient operator."""
    f = real_array(image, "the image")
    limits.WEIGHT.require(weight, "the weight")
    if f.ndim not in (2, 3):
        raise InputError(f"the image must be (rows, columns) or (channels, rows, columns); its shape is {f.shape}")
    return f, GridDifferences(f.shape, axes=(-2, -1))


def _require_in_scale(weight: float, contrast: float) -> None:
    if contrast:
        limits.WEIGHT_SHARE.require(weight / float(contrast), "the weight over the image's contrast")


def denoising(image: ArrayLike, weight: float) -> SaddleProblem:
    """Minimise |x - image|² / 2 + weight TV(x)."""
    f, gradient = _checked(image, weight)
    _require_in_scale(weight, np.ptp(extremes(f)))
    return SaddleProblem(SquaredL2(centre=f), gradient, Conjugate(GroupL2(weight)), x0=f)


def _without_rim(taps: Floats) -> Floats:
    """With the same centre. Zeros would cost as much as any other taps."""
    reaches = (np.abs(at - n // 2).max(initial=0) for at, n in zip(taps.nonzero(), taps.shape, strict=True))
    return taps[tuple(slice(n // 2 - r, n // 2 + r + 1) for r, n in zip(reaches, taps.shape, strict=True))]


def deblurring(image: ArrayLike, kernel: ArrayLike, weight: float) -> SaddleProblem:
    """Minimise |blur(x) - image|² / 2 + weight TV(x), for x within the image's range widened by half at each end.

    blur is the weighted mean under the kernel, of those pixels that lie inside the image.
    """
    f, gradient = _checked(image, weight)
    least, greatest = extremes(f)
    _require_in_scale(weight, span := greatest - least)
    taps = real_array(kernel, "the kernel")
    if not taps.size or taps.min() < 0:
        raise InputError("the kernel must not be empty or have negative entries")
    blur = Convolution(_without_rim(taps) / (taps.sum() or 1), f.shape)
    what = "the kernel's height times its width within its black rim, or their sum if it is separable,"
    limits.TAPS.require(sum(one.size for one in blur.passes), what)
    inside = blur.apply(np.ones(f.shape))
    if not inside.all():
        raise InputError("the kernel lies wholly outside the image at some pixels; centre it")
    K = Stack([blur, Scaled(gradient, _BALANCE)])
    fit, variation = SquaredL2(inside**-2, inside * f), GroupL2(weight / _BALANCE)
    box = Box(least - span / 2, greatest + span / 2)  # without bounds there is no finite dual value
    return SaddleProblem(box, K, Conjugate(Blocks([fit, variation], K.lengths)), x0=f)


def phase_means(f: Floats) -> tuple[float, float]:
    """The means below and above Otsu's threshold."""
    bright = f > threshold_otsu(f.ravel())
    return float(f[~bright].mean()), float(f[bright].mean() if bright.any() else f.max() + 1)


def segmentation(image: ArrayLike, weight: float, means: tuple[float, float] | None = None) -> SaddleProblem:
    """Minimise the sum of x (image - b)² + (1 - x) (image - a)², plus weight TV(x), for x in [0, 1].

    `means` are (a, b). This is the two-phase Chan-Vese model with fixed means, made convex; x > 1/2 is phase b.
    """
    f, gradient = _checked(image, weight)
    a, b = means or phase_means(f)
    for mean in a, b:
        limits.MEAN.require(mean, "each of the means")
    cost = (f - b) ** 2 - (f - a) ** 2
    _require_in_scale(weight, np.abs(cost).max())
    return SaddleProblem(
        Linear(cost, 0, 1, constant=(f - a) ** 2), gradient, Conjugate(GroupL2(weight)), x0=np.where(cost < 0, 1.0, 0.0)
    )
