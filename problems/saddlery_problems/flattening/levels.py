"""A caller's image as colour planes from 0 to 1, and back in its own number type with its own alpha."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from saddlery import InputError
from saddlery.arrays import Floats, real_array
from saddlery.threads import in_threads
from saddlery_problems.images.stacks import Pixels, full_scale

_BAND = 2**16
"""Pixels that are worked on at once, so that a large photograph never exists whole as floats."""
_NARROW = 1 / 12, 1 / 6
"""An image whose range is below the first share of white is stretched in full, and above the second not at all."""


class Levels:
    """An image, with the values that count as its black and its white."""

    def __init__(self, image: ArrayLike) -> None:
        if np.ma.is_masked(image) or not isinstance(image, np.ndarray | Image.Image):
            real_array(image, "the image")  # a plain array is checked band by band, below
        if isinstance(image, Image.Image) and image.mode in ("P", "PA", "CMYK", "YCbCr", "LAB", "HSV"):
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        self.image: Pixels = np.asarray(image)
        shape = self.image.shape
        if len(shape) not in (2, 3) or not self.image.size or shape[2:] > (4,):
            raise InputError(
                "the image must be (rows, columns), or have a last axis of grey or RGB and perhaps alpha; "
                f"its shape is {shape}"
            )
        self.samples = np.atleast_3d(self.image)
        for rows in self.bands() if self.image.dtype.kind not in "bui" else ():
            real_array(self.samples[rows], "the image")
        self.channels = 3 if self.samples.shape[2] > 2 else 1
        self.colours = self.samples[..., : self.channels]
        self.least, self.greatest = float(self.colours.min()), float(self.colours.max())
        self.black = min(self.least, 0.0)

    @property
    def shape(self) -> tuple[int, int]:
        return self.samples.shape[0], self.samples.shape[1]

    def bands(self) -> Iterator[slice]:
        step = max(_BAND // self.shape[1], 1)
        return (slice(start, start + step) for start in range(0, self.shape[0], step))

    def for_each_band(self, work: Callable[[slice], object]) -> None:
        in_threads(work, self.bands())

    def _ends(self, step: int, tail: float) -> tuple[float, float]:
        """The low and the high quantile of every `step`-th row and column, without transparent pixels."""
        samples = self.samples[::step, ::step]
        values = samples[..., : self.channels]
        if samples.shape[2] > self.channels and (is_visible := samples[..., -1] > 0).any():
            values = values[is_visible]
        low, high = np.quantile(values.astype(float), [tail, 1 - tail]) if tail else (values.min(), values.max())
        return float(low), float(high)

    @cached_property
    def _range(self) -> tuple[float, float]:
        """A few hot or dead pixels do not set the scale."""
        return self._ends(math.isqrt(self.colours.size // 2**18) + 1, 0.001)

    @cached_property
    def white(self) -> float:
        """The number type's, unless the image is far below it or above it, as 12-bit data and radiances are."""
        nominal, bright = full_scale(self.image), self._range[1]
        if nominal / 4 < bright <= 1.1 * nominal:
            return nominal
        return next((top for top in (bright, self.greatest) if top > self.black), self.black + 1)

    @cached_property
    def _window(self) -> tuple[float, float]:
        """The values that are solved as 0 and 1: black and white, or the image's own range if that is narrow."""
        low, high = self._range if self._range[0] < self._range[1] else self._ends(1, 0)
        own = float(np.interp((high - low) / (self.white - self.black), _NARROW, (1, 0))) if low < high else 0
        return own * low + (1 - own) * self.black, own * high + (1 - own) * self.white

    def unit(self, values: Pixels) -> Floats:
        low, high = self._window
        return (values.astype(np.float64) - low) / (high - low)

    def restored(self, values: Floats) -> Floats:
        """Undoes `unit`."""
        low, high = self._window
        return values.astype(np.float64) * (high - low) + low

    def working_shape(self, max_pixels: int) -> tuple[int, int]:
        """The image's own shape, or the largest of like proportions within the limit."""
        short, long = sorted(self.shape)
        if short * long <= max_pixels:
            return self.shape
        short = max(int(short * math.sqrt(max_pixels / (short * long))), 1)
        long = min(max_pixels // short, long)
        return (short, long) if self.shape[0] <= self.shape[1] else (long, short)

    def opacity(self, shape: tuple[int, int]) -> Floats | None:
        """Alpha over its greatest value, or None if it is the same everywhere."""
        alpha = self.samples[..., -1]
        if self.samples.shape[2] == self.channels or alpha.min() == alpha.max() or alpha.max() <= 0:
            return None
        return _averaged(np.maximum(alpha / float(alpha.max()), 0), shape)

    def planes(self, shape: tuple[int, int]) -> Floats:
        """Shaped (channels, *shape). Where pixels are averaged, the hidden colour of transparent ones is left out."""
        colours = np.moveaxis(self.colours, 2, 0)
        if shape == self.shape:
            return np.ascontiguousarray(self.unit(colours))
        if (opacity := self.opacity(self.shape)) is None:
            if colours.itemsize <= 2:  # float32 holds these exactly, so they can be scaled once they are few
                return np.stack([self.unit(_averaged(plane, shape)) for plane in colours])
            return np.stack([_averaged(self.unit(plane), shape) for plane in colours])
        opacity += 1e-6
        return np.stack([_averaged(self.unit(plane) * opacity, shape) for plane in colours]) / _averaged(opacity, shape)

    def stored(self, values: Floats) -> Pixels:
        """Values in the image's units, in its number type."""
        if self.image.dtype.kind == "f":
            return values.astype(self.image.dtype)
        top = np.nextafter(full_scale(self.image) + 0.5, 0)
        return np.rint(np.minimum(values, top)).astype(self.image.dtype)


def _averaged(plane: Pixels, shape: tuple[int, int]) -> Floats:
    if plane.shape == shape:
        return plane
    return np.asarray(Image.fromarray(plane.astype(np.float32)).resize(shape[::-1], Image.Resampling.BOX), np.float64)
