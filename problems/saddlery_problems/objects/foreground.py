"""Finds the foreground of a grey image whose light may be uneven."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu

from saddlery.arrays import Floats

Polarity = Literal["bright", "dark"]
Mask = NDArray[np.bool_]

_SAMPLES = 40_000
"""About how many pixels the light is fitted to."""


class Foreground(NamedTuple):
    probability: Floats
    polarity: Polarity


def _light(image: Floats, background: Mask, degree: int) -> Floats:
    """The polynomial surface that best fits the background. It is too smooth to follow an object."""
    down, across = (np.polynomial.legendre.legvander(np.linspace(-1, 1, n), degree) for n in image.shape)
    stride = max(1, int(np.sqrt(image.size / _SAMPLES)))
    rows, columns = (stride * places for places in np.nonzero(background[::stride, ::stride]))
    i, j = np.nonzero(np.add.outer(np.arange(degree + 1), np.arange(degree + 1)) <= degree)
    basis = down[rows][:, i] * across[columns][:, j]
    # The slight ridge keeps the surface level where there is no background to hold it.
    gram = basis.T @ basis + np.diag(1e-5 * len(rows) * (i + j) + 1e-9)
    coefficients = np.zeros((degree + 1, degree + 1))
    coefficients[i, j] = np.linalg.solve(gram, basis.T @ image[rows, columns])
    return down @ coefficients @ across.T


def _split(values: Floats) -> float:
    """Otsu's threshold, unmoved by a few extreme pixels, and midway between the two classes' means."""
    low, high = np.quantile(values, [0.001, 0.999])
    kept = values.clip(low, high) if high - low > 0.2 * np.ptp(values) else values
    above = kept > threshold_otsu(kept)
    return (
        float(kept[above].mean() + kept[~above].mean()) / 2 if 0 < above.sum() < above.size else float(high)
    )


def _levelled(image: Floats) -> tuple[Floats, float]:
    """Bright objects above a background of zero, and their threshold. Each estimate improves the other."""
    background = np.ones(image.shape, bool)
    for degree in 1, 2, 2, 3, 3:
        height = image - _light(image, background, degree)
        threshold = _split(height)
        background = height <= threshold
    return height, threshold


def _polarity(image: Floats) -> Polarity:
    """Objects are the side that is rarer, at the border above all."""
    height = image - _light(image, np.ones(image.shape, bool), 1)
    bright = height > _split(height)
    border = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
    return "bright" if 2 * border.mean() + bright.mean() < 1.5 else "dark"


def find_foreground(grey: Floats, polarity: Polarity | None = None) -> Foreground:
    """How likely each pixel is to belong to an object. A blank or merely noisy image has no foreground."""
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    image = ndimage.gaussian_filter(grey, 1.0)
    polarity = polarity or _polarity(image)
    height, threshold = _levelled(image if polarity == "bright" else -image)
    mask = height > threshold
    if not mask.any() or mask.all():
        return Foreground(np.zeros_like(grey), polarity)
    floor = np.median(height[~mask])
    contrast = np.median(height[mask]) - floor
    # Splitting plain noise or plain shading gives classes about three of their own deviations apart.
    if contrast < max(3.5 * height[~mask].std(), 0.01):
        return Foreground(np.zeros_like(grey), polarity)
    return Foreground(np.clip(0.5 + 2 * (height - threshold) / contrast, 0, 1), polarity)
