"""Finds the foreground of a grey image whose light may be uneven."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from skimage.filters import threshold_otsu

from saddlery.arrays import Floats, Shape
from saddlery_problems.objects.filters import extreme, smoothed, thinned
from saddlery_problems.objects.pieces import Mask
from saddlery_problems.objects.posed import Polarity, busiest

_SAMPLES = 10_000
"""About how many pixels the light is fitted to."""

_ENOUGH = 300_000
"""Pixels, for a histogram or a mean."""


class Foreground(NamedTuple):
    probability: Floats
    polarity: Polarity


def ramp(height: NDArray[Any], threshold: Floats | float, contrast: Floats | float) -> NDArray[Any]:
    """One half at the threshold, and 0 or 1 from a quarter of the contrast away."""
    return np.asarray(np.clip(0.5 + 2 * (height - threshold) / contrast, 0, 1))


def _fitted(image: Floats, where: Mask, degree: int, stiffness: float = 1e-5) -> Floats:
    """Coefficients of the polynomial that best fits the image at some pixels. It is too smooth to follow one object."""
    down, across = _bases(image.shape, degree)
    places = np.flatnonzero(where)
    rows, columns = np.divmod(places[:: 1 + len(places) // _SAMPLES], image.shape[1])
    i, j = np.nonzero(np.add.outer(np.arange(degree + 1), np.arange(degree + 1)) <= degree)
    basis = down[:, i].take(rows, axis=0) * across[:, j].take(columns, axis=0)
    # Stiffness keeps the surface level where no pixels hold it.
    gram = basis.T @ basis + np.diag(stiffness * len(rows) * (i + j) + 1e-9)
    coefficients = np.zeros((degree + 1, degree + 1))
    coefficients[i, j] = np.linalg.solve(gram, basis.T @ image[rows, columns])
    return coefficients


def _bases(shape: Shape, degree: int) -> list[NDArray[Any]]:
    return [np.polynomial.legendre.legvander(np.linspace(-1, 1, n), degree) for n in shape]


def _surface(coefficients: Floats, like: NDArray[Any]) -> NDArray[Any]:
    down, across = _bases(like.shape, len(coefficients) - 1)
    return np.asarray((down @ coefficients).astype(like.dtype) @ across.T.astype(like.dtype))


def _threshold(values: Floats) -> float:
    """Midway between the means of Otsu's two classes."""
    above = (values := thinned(values, _ENOUGH)) > threshold_otsu(values)
    return float(values[above].mean() + values[~above].mean()) / 2 if above.any() else float(values.max())


def _bulge(mask: Mask) -> float:
    """The share of the mask's boundary that is convex, less the share that is concave."""
    if mask.size > _ENOUGH:
        mask = mask[busiest(mask.astype(np.float32), (math.isqrt(_ENOUGH),) * 2, 2.5)[0]]
    soft = smoothed(np.pad(mask, 1, "edge").astype(float), 2.5)
    down, across = np.gradient(soft)
    slope = np.hypot(down, across) + 1e-12
    curvature = -np.gradient(down / slope, axis=0) - np.gradient(across / slope, axis=1)
    signs = np.sign(curvature[np.abs(soft - 0.5) < 0.2].round(6))
    return float(signs.mean()) if signs.size else 0.0


def _polarity(image: Floats) -> Polarity:
    """Objects are the side that bulges along most of the boundary, and is rarer, at the border above all."""
    height = image - _surface(_fitted(sample := thinned(image, _ENOUGH), np.ones(sample.shape, bool), 1), image)
    bright = height > _threshold(height)
    border = np.concatenate([bright[0], bright[-1], bright[:, 0], bright[:, -1]])
    rarity = 0.5 - (2 * border.mean() + bright.mean()) / 3
    return "bright" if rarity + 1.5 * _bulge(bright) > 0 else "dark"


def levelled(image: NDArray[Any]) -> Any:
    """Bright objects at an even height above a background of zero, however the light falls."""
    sample = np.ascontiguousarray(thinned(image, 4 * _SAMPLES))
    mask, gain = np.zeros(sample.shape, bool), np.ones((1, 1))
    for degree in 1, 2, 2, 3, 3:
        height = sample - _surface(ground := _fitted(sample, ~mask, degree), sample)
        if degree > 1 and mask.any() and (typical := height[mask].mean()) > 0:
            gain = _fitted(height, mask, 2, stiffness=0.02) / typical
        height /= _surface(gain, sample).clip(0.5, 2)
        mask = height > _threshold(height)
    if sample.size == image.size:
        return height
    return (image - _surface(ground, image)) / _surface(gain, image).clip(0.5, 2)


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
        threshold, sample = _threshold(height), thinned(height, _ENOUGH)
        if not (mask := sample > threshold).any():
            return cls(height, sigma, threshold, 0.0, 1.0)
        low, high = sample[~mask].mean(), sample[mask].mean()
        return cls(height, sigma, threshold, float(high - low), float(np.std(sample - np.where(mask, high, low))))

    def is_clearer_than(self, other: "_Split") -> bool:
        return self.contrast * other.spread > 1.1 * other.contrast * self.spread

    def shows_objects(self, noise: float) -> bool:
        """False if the classes are what noise, grain or soft shading alone would give."""
        if self.contrast < max(2.8 * self.spread, noise / self.sigma, 0.01):
            return False
        mask = self.height > self.threshold
        steps = [np.diff(self.height, axis=axis)[np.diff(mask, axis=axis)] for axis in (0, 1)]
        return bool(self.contrast / np.abs(np.concatenate(steps)).mean() < max(max(mask.shape) / 16, 12))


def find_foreground(grey: NDArray[Any], polarity: Polarity | None = None) -> Foreground:
    """How likely each pixel is to belong to an object. A blank or merely noisy image has no foreground."""
    # Over squares of four pixels, so that a hot or dead one cannot set the range.
    grey = np.clip(grey, extreme(np.maximum, grey, 2).min(), extreme(np.minimum, grey, 2).max())
    grey = (grey - grey.min()) / (np.ptp(grey) or 1)
    image = smoothed(grey, 1.0)
    polarity = polarity or _polarity(image)
    split = _Split.of(levelled(image if polarity == "bright" else -image), 1.0)
    noise = float(np.std(thinned(grey, _ENOUGH) - thinned(image, _ENOUGH)))
    for sigma in 2.0, 4.0:
        smoother = _Split.of(smoothed(split.height, 0.87 * sigma), sigma)
        if not smoother.is_clearer_than(split):
            break
        split = smoother
    if not split.shows_objects(noise):
        return Foreground(np.zeros(grey.shape), polarity)
    return Foreground(ramp(split.height, split.threshold, split.contrast).astype(float), polarity)
