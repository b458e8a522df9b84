"""The paper's three foregrounds, from marks, from one colour and from a local threshold.

Each takes an image shaped (rows, columns) or (rows, columns, channels) and gives a 2-D array in [0, 1].
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.filters import threshold_otsu

from saddlery import InputError
from saddlery.arrays import Floats, Indices, real_array
from saddlery_problems import limits
from saddlery_problems.objects.thresholds import ramp

_BINS = 32
"""Along each axis of a histogram."""


def _checked_image(image: ArrayLike) -> Floats:
    """Always with an axis of channels."""
    pixels = real_array(image, "the image")
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise InputError(
            f"the image must be (rows, columns) or (rows, columns, channels) and not empty; its shape is {pixels.shape}"
        )
    return np.atleast_3d(pixels)


def _checked_marks(marks: ArrayLike, shape: tuple[int, ...]) -> Floats:
    labels = real_array(marks, "marks")
    if labels.shape != shape:
        raise InputError(f"marks has shape {labels.shape}, but the image has {shape} pixels")
    if (others := labels[~np.isin(labels, (0, 1, 2))]).size:
        raise InputError(f"marks must be 1 (object), 2 (background) or 0 (unmarked); found {others[0]:g}")
    for label, name in (1, "object"), (2, "background"):
        if not (labels == label).any():
            raise InputError(f"no {name} is marked: set some pixels of marks to {label}")
    return labels


def _density(bins: Indices) -> Floats:
    """The smoothed histogram of samples, one a row. Its long tail gives an unseen colour to the nearer class."""
    counts = np.zeros((_BINS,) * bins.shape[1])
    np.add.at(counts, tuple(bins.T), 1 / len(bins))
    tail = 1e-6 / (1 + ndimage.distance_transform_edt(counts == 0)) ** 4
    return np.asarray(ndimage.gaussian_filter(counts, 1.0) + tail)


def from_marks(image: ArrayLike, marks: ArrayLike) -> Floats:
    """The probability of an object at each pixel, from the joint histograms of the marked colours or greys.

    `marks` is 1 on some of the objects, 2 on some of the background and 0 elsewhere. The two classes count
    equally, however much of each is marked. More than three channels are reduced to three principal components.
    """
    pixels = _checked_image(image)
    labels = _checked_marks(marks, pixels.shape[:2])
    if pixels.shape[2] > 3:
        pixels = pixels @ np.linalg.eigh(np.cov(pixels[labels > 0].T))[1][:, -3:]
    # Percentiles, so that a hot pixel under a mark cannot squeeze all others into one bin.
    ends = np.concatenate([np.percentile(pixels[labels == label], (1, 99), axis=0) for label in (1, 2)])
    span = np.ptp(ends, axis=0).max() or 1.0
    middle = (ends.min(axis=0) + ends.max(axis=0)) / 2
    bins = np.clip(_BINS * (0.5 + 0.8 * (pixels - middle) / span), 0, _BINS - 1).astype(np.intp)
    inside, outside = (_density(bins[labels == label]) for label in (1, 2))
    return np.asarray((inside / (inside + outside))[tuple(np.moveaxis(bins, 2, 0))])


def from_colour(
    image: ArrayLike, *, foreground: ArrayLike | None = None, background: ArrayLike | None = None
) -> Floats:
    """Pixels near the `foreground` colour, or far from the `background` one, by Otsu's threshold on the distance.

    Give one of the two, in the image's own units: a value for each channel, or one number for a grey.
    An image that is equally far from the colour everywhere has no foreground.
    """
    pixels = _checked_image(image)
    if (foreground is None) == (background is None):
        raise InputError("give exactly one colour, either foreground or background")
    name = "the foreground colour" if background is None else "the background colour"
    colour = real_array(next(given for given in (foreground, background) if given is not None), name)
    if colour.shape not in ((), pixels.shape[2:]):
        raise InputError(f"{name} has shape {colour.shape}, but the image has {pixels.shape[2]} channel(s)")
    for value in colour.ravel().tolist():
        limits.PIXEL_VALUE.require(value, f"each value of {name}")
    distance = np.linalg.norm(pixels - colour, axis=2)
    if np.ptp(distance) <= 1e-9 * distance.max():
        return np.zeros(pixels.shape[:2])
    is_far = distance > threshold_otsu(distance.ravel())
    near, far = distance[~is_far].mean(), distance[is_far].mean()
    return ramp(distance, (near + far) / 2, near - far if background is None else far - near)


def from_local_threshold(image: ArrayLike, window: float, polarity: Literal["bright", "dark"] = "bright") -> Floats:
    """Pixels that are over halfway from the local background to the local peak. Channels are averaged.

    `window` is the side in pixels of the square that is local. It must be too wide to fit inside any clump
    of objects. Where no peak stands clear of the noise, or of a share of the other peaks, there is no foreground.
    """
    grey = _checked_image(image).mean(axis=2)
    limits.WINDOW.require(window, "window")
    if polarity not in ("bright", "dark"):
        raise InputError(f"polarity must be 'bright' or 'dark'; got {polarity!r}")
    grey = (grey - grey.min()) / (np.ptp(grey) or 1) * (1 if polarity == "bright" else -1)
    reach = min(int(window // 2), max(grey.shape))
    smooth = ndimage.gaussian_filter(grey, 1.0)
    # Without the margin, the bright end of a slope would look like an object.
    floor = ndimage.grey_opening(np.pad(smooth, reach, "edge"), 2 * reach + 1)[reach:-reach, reach:-reach]
    height = smooth - floor
    noise = 3.5 * np.median(np.abs(grey - smooth))
    least = max(noise, threshold_otsu(height.round(9).ravel()) / 2, 1e-3)
    threshold = np.maximum(ndimage.maximum_filter(height, 2 * reach + 1) / 2, least)
    return ramp(height, threshold, 2 * threshold)
