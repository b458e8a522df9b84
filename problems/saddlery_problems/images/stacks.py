"""What a file holds, described before any pixel is decoded, and the choice of planes from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery import InputError, TooLargeError

PIXEL_LIMIT = 150_000_000

Pixels = NDArray[Any]


class AmbiguousError(InputError):
    """The file holds several images, and none was chosen."""

    def __str__(self) -> str:
        """The arguments are what the file holds, and advice."""
        return "; ".join(self.args)


class Plane(NamedTuple):
    shape: tuple[int, int, int]
    """Rows, columns and samples, as stored."""
    decode: Callable[[], Pixels]
    is_picture: bool = True
    """The samples are grey or RGB, perhaps with alpha. Otherwise they are channels."""
    orientation: Callable[[], int] = lambda: 1
    """Asked for late, since Pillow decodes a PNG to find it."""
    profile: bytes | None = None
    """The ICC colour profile."""


class Stack(NamedTuple):
    sizes: Mapping[str, int]
    """Of the axes along which the planes lie, in the file's order: T (time), Z (depth or pages) and C (channels)."""
    plane: Callable[[int], Plane]
    """By flat index."""
    is_volume: bool = False
    """The file says that Z is depth."""
    spacing: Mapping[str, float] = MappingProxyType({})
    """In micrometres, along those of Z, Y and X for which the file gives it."""
    channels: Sequence[str] = ()


def chosen(path: Path, count: int, choice: int | str | None, option: str, what: str, names: Sequence[str] = ()) -> int:
    """The index of a choice that counts from 1 or is one of `names`. There need be none if `count` is 1."""
    lowered = [name.lower() for name in names]
    if isinstance(choice, str) and choice.lower() in lowered and not choice.isdecimal():
        return lowered.index(choice.lower())
    if choice is None and count == 1:
        return 0
    if str(choice).isdecimal() and 1 <= int(str(choice)) <= count:
        return int(str(choice)) - 1
    held = f"{path} holds {count} {what.removesuffix('s') if count == 1 and what != 'series' else what}"
    listed = f" ({', '.join(names)})" if any(names) else ""
    if choice is not None:
        raise InputError(f"{held}{listed}, counted from 1, so there is no {option} {choice}")
    whole = ", or take all as one volume with --volume" if option == "--page" else ""
    raise AmbiguousError(held + listed, f"choose one with {option} 1 to {count}{whole}")


def planes_at(stack: Stack, indices: Mapping[str, int], path: Path) -> list[Plane]:
    """The planes at `indices`, and all along the other axes, once it is certain that they are within the limit."""
    ranges = [[indices[axis]] if axis in indices else range(size) for axis, size in stack.sizes.items()]
    strides = [math.prod(list(stack.sizes.values())[place + 1 :]) for place in range(len(ranges))]
    first = stack.plane(sum(along[0] * stride for along, stride in zip(ranges, strides, strict=True)))
    rows, columns, samples = first.shape
    if (pixels := math.prod(map(len, ranges)) * rows * columns * math.ceil(samples / 4)) > PIXEL_LIMIT:
        raise TooLargeError(f"{path} has {pixels:,} pixels, and the limit is {PIXEL_LIMIT:,}")
    flat = np.ravel(sum(grid * stride for grid, stride in zip(np.ix_(*ranges), strides, strict=True)))
    planes = [stack.plane(index) for index in flat.tolist()]
    if any(plane.shape != first.shape for plane in planes):
        raise InputError(f"the pages of {path} differ in size, so they are no volume; choose one with --page")
    return planes


def upright(plane: Plane, path: Path) -> Pixels:
    """Decoded, with shape (rows, columns, samples), and turned as the file's orientation tag asks."""
    pixels, turn = np.atleast_3d(plane.decode()), plane.orientation()
    if pixels.dtype.kind == "c":
        raise InputError(f"{path} holds complex numbers; save their magnitude or phase")
    if turn in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1]


def full_scale(pixels: Pixels) -> float:
    return float(np.iinfo(pixels.dtype).max) if pixels.dtype.kind in "iu" else 1.0
