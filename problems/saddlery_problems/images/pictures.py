"""Reads one image or volume of a file, in grey or RGB at its full depth."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from saddlery import InputError
from saddlery_problems.images.decoding import decoded, without_alpha
from saddlery_problems.images.formats import opened, opened_single
from saddlery_problems.images.stacks import AmbiguousError, Pixels, Plane, Stack, chosen, chosen_indices, planes_at


class Picture(NamedTuple):
    pixels: Pixels
    """Floats in the file's own units, shaped (rows, columns, channels) or, for a volume, (planes, rows, columns)."""
    spacing: tuple[float, ...] | None
    """Micrometres between pixels along each axis, if the file says."""
    white: float
    """The file's full scale, such as 4095 for 12 bits, and 1 for floats."""
    is_volume: bool = False
    bar: int = 0
    """How many rows of an instrument's data bar were left out below the picture."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Without the colours."""
        return self.pixels.shape if self.is_volume else self.pixels.shape[:2]


def channel_and_colour(stack: Stack, channel: int | str | None) -> tuple[int | str | None, int | str | None]:
    """`--channel` names one of the stack's channels if it has any, and otherwise a colour within its planes."""
    is_own = stack.sizes["C"] > 1 or str(channel).lower() in map(str.lower, stack.channels)
    return (channel, None) if is_own else (None, channel)


def in_colour(pixels: Pixels, colour: int | str | None, path: Path) -> Pixels:
    """Grey or RGB pixels, or only the colour that is chosen."""
    if colour is None:
        return pixels
    return pixels[..., chosen(path, pixels.shape[2], colour, "--channel", "channels", ["red", "green", "blue"]), None]


def spacing_along(stack: Stack, axes: str) -> tuple[float, ...] | None:
    return tuple(stack.spacing[axis] for axis in axes) if set(axes) <= set(stack.spacing) else None


def _shown(plane: Plane, colour: int | str | None, path: Path) -> tuple[Pixels, float]:
    pixels, white = decoded(plane, path)
    return in_colour(without_alpha(pixels, white), colour, path), white


def _picture(stack: Stack, indices: dict[str, int], colour: int | str | None, path: Path) -> Picture:
    """A volume if `indices` lacks Z, and all channels side by side if it lacks C."""
    planes, is_volume = planes_at(stack, indices, path), "Z" not in indices
    if "C" not in indices:
        channels, whites = zip(*(decoded(plane, path) for plane in planes), strict=True)
        pixels, white = np.concatenate(channels, axis=2), max(whites)
    else:
        pixels, white = _shown(planes[0], colour, path)
    if is_volume:
        if pixels.shape[1] <= 4:
            raise InputError(f"the pages of {path} are only {pixels.shape[1]} pixels wide, too few for a volume")
        pixels = np.empty((len(planes), *pixels.shape[:2]), pixels.dtype)
        for level, plane in zip(pixels, planes, strict=True):
            level[...] = _shown(plane, colour, path)[0].mean(axis=2)
    return Picture(pixels, spacing_along(stack, "Z" * is_volume + "YX"), white, is_volume, planes[0].bar)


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
        own, colour = channel_and_colour(stack, channel)
        indices, depth = chosen_indices(stack, path, T=time), stack.sizes["Z"]
        if not (all_channels and channel is None and stack.sizes["C"] > 1):
            indices |= chosen_indices(stack, path, C=own)
        if depth == 1 or page is not None or all_channels:
            indices |= chosen_indices(stack, path, Z=page)
        elif not (volume or stack.is_volume):
            advice = f"choose one with --page 1 to {depth}, or take all as one volume with --volume"
            raise AmbiguousError(f"{path} holds {depth} pages", advice)
        return _picture(stack, indices, colour, path)


def read_single(path: str | PathLike[str]) -> Picture:
    """The picture in a file that holds only one. Any other is refused; `read_picture` can choose."""
    with opened_single(path := Path(path)) as stack:
        return _picture(stack, dict.fromkeys("TZC", 0), None, path)


def read_image(path: str | PathLike[str]) -> Pixels:
    """The pixels of `read_single`, shaped (rows, columns, 1 or 3), as floats in the file's own units."""
    return read_single(path).pixels
