"""Reads an image file as it would be shown: upright, in grey or RGB, at its full depth."""

import math
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from saddlery import InputError
from saddlery_problems.images.formats import opened
from saddlery_problems.images.stacks import AmbiguousError, Pixels, Plane, chosen, full_scale, planes_at, upright
from saddlery_problems.images.strips import in_strips


class Picture(NamedTuple):
    pixels: Pixels
    """Floats in the file's own units, shaped (rows, columns, channels) or, for a volume, (planes, rows, columns)."""
    spacing: tuple[float, ...] | None
    """Micrometres between pixels along each axis, if the file says."""
    white: float
    """The greatest value that the file's number type holds, and 1 for floats."""
    is_volume: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        """Without the colours."""
        return self.pixels.shape if self.is_volume else self.pixels.shape[:2]


def without_alpha(pixels: Pixels) -> Pixels:
    """Transparent parts become a ground that is not an object itself, and on which a cut-out shows."""
    values = in_strips(np.asarray, pixels, dtype=np.float32 if pixels.itemsize <= 2 else np.float64)
    if values.shape[2] not in (2, 4):
        return values
    full = full_scale(pixels)
    colour, alpha = values[..., :-1], values[..., -1:] / full
    if (alpha == alpha.flat[0]).all():
        return colour
    visible = colour[alpha[..., 0] >= alpha.max() / 2]
    is_cut_out = alpha.mean() < 0.7 or not np.ptp(visible, axis=0).any()
    ground = full * (visible.mean() < full / 2) if is_cut_out else np.median(visible, axis=0)
    return np.asarray(colour * alpha + ground * (1 - alpha), values.dtype)


def _shown(plane: Plane, channel: int | str | None, path: Path) -> tuple[Pixels, float]:
    """The plane, or one channel of those that lie within it, and its full scale."""
    if not plane.is_picture:
        index = chosen(path, plane.shape[2], channel, "--channel", "channels")
        stored = upright(plane, path)[..., index, None]
        return without_alpha(stored), full_scale(stored)
    stored = upright(plane, path)
    pixels = without_alpha(stored)
    if channel is not None:
        names = ["red", "green", "blue"] if pixels.shape[2] == 3 else []
        pixels = pixels[..., chosen(path, pixels.shape[2], channel, "--channel", "channels", names), None]
    return pixels, full_scale(stored)


def read_picture(
    path: str | PathLike[str],
    *,
    channel: int | str | None = None,
    page: int | None = None,
    time: int | None = None,
    series: int | None = None,
    volume: bool = False,
    all_channels: bool = False,
) -> Picture:
    """One image or volume of a file, with its pixel size. A choice is needed only where the file holds several.

    Args:
        channel: Its number or name. In a colour picture, "red", "green" or "blue".
        page: One page, or one plane of a z-stack. All numbers count from 1, as in ImageJ.
        time: A time point.
        series: One of the separate images in a file, such as the positions in an OME-TIFF.
        volume: Take the pages as the planes of a volume. A z-stack is one anyway, if the file says that it is.
        all_channels: Take one plane, and unless a channel is chosen, all its channels along the last axis.
            Those that make no grey or RGB picture keep their number type.
    """
    path = Path(path)
    if volume and page is not None:
        raise InputError("--page takes one plane and --volume all of them; give one of the two")
    if volume and all_channels:
        raise InputError("all channels can be read of one plane only, not of a volume")
    with opened(path, series) as stack:
        depth, times, channels = (stack.sizes.get(axis, 1) for axis in "ZTC")
        if all_channels and depth > 1 and page is None:
            raise AmbiguousError(f"{path} holds {depth} pages", f"choose one with --page 1 to {depth}")
        indices, takes_all = {"T": chosen(path, times, time, "--time", "time points")}, all_channels and channel is None
        if not takes_all and (channels > 1 or str(channel).lower() in map(str.lower, stack.channels)):
            indices["C"], channel = chosen(path, channels, channel, "--channel", "channels", stack.channels), None
        is_volume = depth > 1 and page is None and (volume or stack.is_volume)
        if not is_volume:
            indices["Z"] = chosen(path, depth, page, "--page", "pages")
        planes = planes_at(stack, indices, path)
        if takes_all and (channels > 1 or not planes[0].is_picture):
            pixels = np.concatenate([upright(plane, path) for plane in planes], axis=2)
            white = full_scale(pixels)
        else:
            pixels, white = _shown(planes[0], channel, path)
        if is_volume:
            if pixels.shape[1] <= 4:
                raise InputError(f"the pages of {path} are only {pixels.shape[1]} pixels wide, too few for a volume")
            pixels = np.empty((depth, *pixels.shape[:2]), pixels.dtype)
            for level, plane in zip(pixels, planes, strict=True):
                level[...] = _shown(plane, channel, path)[0].mean(axis=2)
        axes = "Z" * is_volume + ("XY" if planes[0].orientation() in (5, 6, 7, 8) else "YX")
    is_calibrated = all(axis in stack.spacing for axis in axes)
    return Picture(pixels, tuple(stack.spacing[axis] for axis in axes) if is_calibrated else None, white, is_volume)


def read_image(path: str | PathLike[str]) -> Pixels:
    """The picture with shape (rows, columns, 1 or 3), as floats in the file's own units.

    A file that holds several is refused; `read_picture` can choose.
    """
    path = Path(path)
    try:
        with opened(path) as stack:
            if (count := math.prod(stack.sizes.values())) > 1:
                raise AmbiguousError(f"{path} holds {count} pages, channels or frames")
            return _shown(planes_at(stack, {}, path)[0], None, path)[0]
    except AmbiguousError as error:  # the caller has none of the options that its advice names
        raise InputError(f"{error.args[0]}; save the one to use on its own") from None
