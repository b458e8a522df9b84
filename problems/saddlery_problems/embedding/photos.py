"""Any image as CIELAB at a working size, and labels found there back at full size."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from skimage import measure
from skimage.color import rgb2lab

from saddlery import InputError
from saddlery.jit import jit
from saddlery_problems.images.contrast import viewable
from saddlery_problems.images.decoding import without_alpha
from saddlery_problems.images.stacks import full_scale

type Levels = NDArray[np.uint8]
type Planes = NDArray[np.float32]
type Labels = NDArray[np.int32]

WORKING_PIXELS = 200_000
_MOST_CHANNELS = 512


class WorkingPhoto(NamedTuple):
    levels: Levels
    """RGB with its contrast stretched, at full size."""
    small: Levels
    """The same at the working size."""

    def lab(self) -> Planes:
        """Shaped (3, rows, columns), at the working size."""
        return np.ascontiguousarray(rgb2lab(self.small / np.float32(255)).transpose(2, 0, 1))

    def enlarged(self, labels: NDArray[Any]) -> Labels:
        """Labels from 0 at the working size, brought to full size with their borders on the image's own edges."""
        small = labels.reshape(self.small.shape[:2]).astype(np.int32)
        if self.small.shape == self.levels.shape:
            return small
        return _enlarged(small, label_means(small, self.small.transpose(2, 0, 1)).astype(np.float32), self.levels)


def label_means(labels: NDArray[Any], planes: Any) -> NDArray[np.float64]:
    """One row a label, and one column a plane."""
    flat = labels.ravel()
    sums = np.stack([np.bincount(flat, plane.ravel()) for plane in planes], axis=1)
    return np.asarray(sums / np.maximum(np.bincount(flat), 1)[:, None])


@jit(fastmath=True)
def _enlarged(labels: Labels, colours: Planes, levels: Levels) -> Labels:
    """Each pixel takes one of the four labels around it, by nearness in place and in colour."""
    rows, columns = labels.shape
    large: Labels = np.empty(levels.shape[:2], np.int32)
    for r in range(large.shape[0]):
        y = max((r + 0.5) * rows / large.shape[0] - 0.5, 0.0)
        upper, lower, down = labels[int(y)], labels[min(int(y) + 1, rows - 1)], y - int(y)
        for c in range(large.shape[1]):
            x = max((c + 0.5) * (columns / large.shape[1]) - 0.5, 0.0)
            left, right, across = int(x), min(int(x) + 1, columns - 1), x - int(x)
            around = upper[left], upper[right], lower[left], lower[right]
            large[r, c], highest = around[0], 0.0
            if around[0] == around[1] == around[2] == around[3]:
                continue
            shares = (1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across
            for label in around:
                near, far = 0.02, 400.0
                for k in range(4):
                    near += shares[k] * (around[k] == label)
                for k in range(3):
                    far += (levels[r, c, k] - colours[label, k]) ** 2
                if near / far**2 > highest:
                    large[r, c], highest = label, near / far**2
    return large


def without_strays(labels: Labels) -> Labels:
    """Each label keeps its largest connected part, and the other parts go to their neighbours."""
    parts = measure.label(labels, background=-1, connectivity=1).ravel()
    flat, sizes, width = labels.ravel().copy(), np.bincount(parts), labels.shape[1]
    owners, largest = np.zeros(len(sizes), np.intp), np.zeros(flat.max() + 1, np.intp)
    owners[parts], order = flat, sizes.argsort()
    largest[owners[order]] = order
    flat[strays := np.flatnonzero((largest[owners] != np.arange(len(sizes)))[parts])] = -1
    while len(strays):
        column, last = strays % width, len(flat) - 1
        beside = strays - (column > 0), strays + (column < width - 1)
        over = (
            np.where(strays >= width, strays - width, strays),
            np.where(strays + width > last, strays, strays + width),
        )
        flat[strays] = flat[np.stack([*beside, *over])].max(axis=0)
        strays = strays[flat[strays] < 0]
    return flat.reshape(labels.shape)


def _checked(image: ArrayLike) -> NDArray[Any]:
    if np.ma.is_masked(image):
        raise InputError("the image has masked entries; fill them first")
    pixels = np.asarray(image)
    if pixels.dtype.kind not in "buif":
        raise InputError(f"the image must hold real numbers, not {pixels.dtype.name}")
    if pixels.ndim not in (2, 3) or not pixels.size:
        raise InputError(f"the image must be (rows, columns) or (rows, columns, channels); its shape is {pixels.shape}")
    if pixels.ndim == 3 and (pixels.shape[2] > _MOST_CHANNELS or pixels.shape[0] <= 4 < 8 < min(pixels.shape[1:])):
        raise InputError(f"the image has shape {pixels.shape}; its channels, at most {_MOST_CHANNELS}, must come last")
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise InputError("the image contains NaN or infinite values")
    return np.atleast_3d(pixels.view(np.uint8) if pixels.dtype.kind == "b" else pixels)


def _as_colours(pixels: NDArray[Any]) -> NDArray[Any]:
    """The three principal components of the channels, on a grey axis and two colour axes."""
    flat = pixels.reshape(-1, pixels.shape[2])
    sample = flat[:: 1 + len(flat) // 50_000].astype(float)
    mean, scale = sample.mean(axis=0), sample.std(axis=0)
    scale = np.maximum(scale, 0.1 * scale.max() or 1.0)  # a faint channel counts, unless it is next to empty
    standard = (sample - mean) / scale
    axes = np.linalg.eigh(standard.T @ standard)[1][:, :-4:-1]
    axes *= np.where(axes.sum(axis=0) < 0, -1, 1)
    mixing = axes @ np.array([[1, 1, 1], [1.2, -1.2, 0], [0.7, 0.7, -1.4]])[: axes.shape[1]] / scale[:, None]
    return np.stack([((row - mean) @ mixing).astype(np.float32) for row in pixels])


def _is_alpha(channel: NDArray[Any]) -> bool:
    """Constant, or mostly at the two ends of its type's range."""
    ends = np.count_nonzero(channel == 0), np.count_nonzero(channel == full_scale(channel))
    return bool(channel.min() == channel.max() or (ends[1] and sum(ends) >= 0.8 * channel.size))


def photo_of(image: ArrayLike, pixels: int = WORKING_PIXELS) -> WorkingPhoto:
    """Three channels are sRGB. A second or fourth that looks like alpha is taken as such. Any others are reduced."""
    given = _checked(image)
    if given.shape[2] in (2, 4) and _is_alpha(given[..., -1]):
        given = without_alpha(given, full_scale(given))
    levels = viewable(given if given.shape[2] in (1, 3) else _as_colours(given))
    levels = np.ascontiguousarray(np.broadcast_to(levels, (*levels.shape[:2], 3)))
    rows, columns = levels.shape[:2]
    if rows * columns <= pixels:
        return WorkingPhoto(
            levels, levels if rows * columns > 1 else levels.repeat(2, axis=1)
        )  # a graph needs two nodes
    shorter = max(1, round(min(rows, columns) * math.sqrt(pixels / (rows * columns))))
    longer = min(max(rows, columns), pixels // shorter)
    size = (longer, shorter) if columns >= rows else (shorter, longer)
    return WorkingPhoto(levels, np.asarray(Image.fromarray(levels).resize(size, Image.Resampling.HAMMING)))
