"""Finds the foreground of a grey image whose light may be uneven."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu

from saddlery.arrays import Floats
from saddlery_problems.objects.pieces import Mask
from saddlery_problems.objects.posed import Polarity

_SAMPLES = 10_000
"""About how many pixels the light is fitted to."""


class Foreground(NamedTuple):
    probability: Floats
    polarity: Polarity


def ramp(height: NDArray[Any], threshold: Floats | float, contrast: Floats | float) -> NDArray[Any]:
    """One half at the threshold, and 0 or 1 from a quarter of the contrast away."""
    return np.asarray(np.clip(0.5 + 2 * (height - threshold) / contrast, 0, 1))


def _surface(image: Floats, where: Mask, degree: int, stiffness: float = 1e-5) -> Floats:
    """The polynomial that best fits the image at some pixels. It is too smooth to follow one object."""
    down, across = (np.polynomial.legendre.legvander(np.linspace(-1, 1, n), degree) for n in image.shape)
    rows, columns = np.divmod(np.flatnonzero(where)[:: 1 + int(where.sum()) // _SAMPLES], image.shape[1])
    i, j = np.nonzero(np.add.outer(np.arange(degree + 1), np.arange(degree + 1)) <= degree)
    basis = down[rows][:, i] * across[columns][:, j]
    # Stiffness keeps the surface level where no pixels hold it.
    gram = basis.T @ basis + np.diag(stiffness * len(rows) * (i + j) + 1e-9)
    coefficients = np.zeros((degree + 1, degree + 1))
    coefficients[i, j] = np.linalg.solve(gram, basis.T @ image[rows, columns])
    return down @ coefficients @ across.T


def _threshold(values: Floats) -> float:
    """Midway between the means of Otsu's two classes."""
    above = values > threshold_otsu(values)
    return float(values[above].mean() + values[~above].mean()) / 2 if above.any() else float(values.max())


def _bulge(mask: Mask) -> float:
    """The share of the mask's boundary that is convex, less the share that is concave."""
    soft = ndimage.gaussian_filter(np.pad(mask, 1, "edge").astype(float), 2.5)
    down, across = np.gradient(soft)
    slope = np.hypot(down, across) + 1e-12
    curvature = -np.gradient(down / slope, axis=0) - np.gradient(across / slope, axis=1)
    signs = np.sign(curvature[np.abs(soft - 0.5) < 0.2].round(6))
    return float(signs.mean()) if signs.size else 0.0


def _polarity(image: Floats) -> Polarity:
    """Objects are the side that bulges along most of the boundary, and is rarer, at the border above all."""
    height = image - _surface(image, np.ones(image.shape, bool), 1)
    bright = height > _threshold(height)
    border = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
    rarity = 0.5 - (2 * border.mean() + bright.mean()) / 3
    return "bright" if rarity + 1.5 * _bulge(bright) > 0 else "dark"


def levelled(image: Floats) -> Floats:
    """Bright objects at an even height above a background of zero, however the light falls."""
    mask, gain = np.zeros(image.shape, bool), np.ones(image.shape)
    for degree in 1, 2, 2, 3, 3:
        height = image - _surface(image, ~mask, degree)
        if degree > 1 and mask.any() and (typical := height[mask].mean()) > 0:
            gain = np.clip(_surface(height, mask, 2, stiffness=0.02) / typical, 0.5, 2)
        height /= gain
        mask = height > _threshold(height)
    return height


class _Split(NamedTuple):
    """An image, smoothed by `sigma`, in two classes."""

    height: Floats
    sigma: float
    threshold: float
    contrast: float
    spread: float
    """The standard deviation within the classes."""

    @classmethod
    def of(cls, height: Floats, sigma: float) -> "_Split":
        threshold = _threshold(height)
        mask = height > threshold
        if not mask.any():
            return cls(height, sigma, threshold, 0.0, 1.0)
        low, high = height[~mask].mean(), height[mask].mean()
        return cls(height, sigma, threshold, high - low, float(np.std(height - np.where(mask, high, low))))

    def is_clearer_than(self, other: "_Split") -> bool:
        return self.contrast * other.spread > 1.1 * other.contrast * self.spread

    def shows_objects(self, noise: float) -> bool:
        """False if the classes are what noise, grain or soft shading alone would give."""
        if self.contrast < max(2.8 * self.spread, noise / self.sigma, 0.01):
            return False
        mask = self.height > self.threshold
        steps = [np.diff(self.height, axis=axis)[np.diff(mask, axis=axis)] for axis in (0, 1)]
        return bool(self.contrast / np.abs(np.concatenate(steps)).mean() < max(max(mask.shape) / 16, 12))


def find_foreground(grey: Floats, polarity: Polarity | None = None) -> Foreground:
    """How likely each pixel is to belong to an object. A blank or merely noisy image has no foreground."""
    around = ndimage.grey_opening(grey, 2), ndimage.grey_closing(grey, 2)
    grey = np.clip(grey, around[1].min(), around[0].max())  # so that a hot or dead pixel cannot set the range
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    image = ndimage.gaussian_filter(grey, 1.0)
    polarity = polarity or _polarity(image)
    split = _Split.of(levelled(image if polarity == "bright" else -image), 1.0)
    noise = float(np.std(grey - image))
    for sigma in 2.0, 4.0:
        smoother = _Split.of(ndimage.gaussian_filter(split.height, 0.87 * sigma), sigma)
        if not smoother.is_clearer_than(split):
            break
        split = smoother
    if not split.shows_objects(noise):
        return Foreground(np.zeros_like(grey), polarity)
    return Foreground(ramp(split.height, split.threshold, split.contrast), polarity)
