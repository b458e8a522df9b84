"""The one description of an image file, made before any pixel is decoded, and the choice of planes from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery import InputError, TooLargeError

PIXEL_LIMIT = 150_000_000

type Pixels = NDArray[Any]
type Window = tuple[slice, slice]
WHOLE: Window = slice(None), slice(None)


class AmbiguousError(InputError):
    """The file holds several images, and none was chosen."""

    def __str__(self) -> str:
        """The arguments are what the file holds, and advice."""
        return "; ".join(self.args)


class Plane(NamedTuple):
    """One grey or colour picture of a file: how to read its stored values, and what they mean."""

    shape: tuple[int, int]
    """The rows and columns, without the data bar."""
    read: Callable[[Window], Pixels]
    """Gives the stored values in a window, with any samples along a third axis."""
    white: float | None = None
    """The full scale, where the format's differs from the number type's."""
    photometric: Literal["direct", "white-is-zero", "cmyk", "premultiplied"] = "direct"
    palette: Pixels | None = None
    """The colour of each stored value. A table that only displays measured values is left out."""
    samples: int | None = None
    """How many samples are colour and alpha, where others may follow them."""
    bar: int = 0
    """How many rows of an instrument's data bar are stored below the picture."""
    orientation: int = 1
    """A TIFF's orientation tag. ImageJ ignores it, so it turns only a photograph that is written anew."""
    profile: bytes | None = None
    """The ICC colour profile."""


class Stack(NamedTuple):
    """One series of a file: its planes along time, depth and channels, and its calibration."""

    numbers: NDArray[np.intp]
    """The number of each plane in the file, along T (time), Z (depth or pages) and C (channels)."""
    plane: Callable[[int], Plane]
    """Describes the plane with that number."""
    is_volume: bool = False
    """The file says that Z is depth."""
    spacing: Mapping[str, float] = MappingProxyType({})
    """The pixel size in micrometres, along those of Z, Y and X for which the file gives it."""
    channels: Sequence[str] = ()
    """The channels' names."""
    is_main: bool = True
    """It is neither a slide's label or overview, nor a series that begins in another file of a set."""
    is_windowed: bool = True
    """A window is read without decoding the whole plane."""

    @property
    def sizes(self) -> dict[str, int]:
        return dict(zip("TZC", self.numbers.shape, strict=True))


def require_within_limit(pixels: int, path: Path) -> None:
    if pixels > PIXEL_LIMIT:
        raise TooLargeError(f"{path} has {pixels:,} pixels, and the limit is {PIXEL_LIMIT:,}")


def plane_numbers(axes: Sequence[str], shape: Sequence[int]) -> NDArray[np.intp]:
    """The flat indices of planes that lie along these axes, shaped (series, T, Z, C).

    An axis is "T", "Z", "C" or "P" (positions), and several of one kind count as one. Any others stand for
    whichever of pages, channels and time the file lacks, and after those for positions.
    """
    if not 0 < (count := math.prod(shape)) <= PIXEL_LIMIT:
        raise ValueError(f"it claims to hold {count:,} planes")
    long = [(axis, size) for axis, size in zip(axes, shape, strict=True) if size > 1]
    free = (axis for axis in "ZCT" if axis not in dict(long))
    kinds = ["PTZC".index(axis if axis in tuple("PTZC") else next(free, "P")) for axis, _ in long]
    numbers = np.arange(count).reshape([size for _, size in long])
    sizes = [math.prod(size for size, own in zip(numbers.shape, kinds, strict=True) if own == k) for k in range(4)]
    return numbers.transpose(np.argsort(kinds, kind="stable").tolist()).reshape(sizes)


def chosen(path: Path, count: int, choice: int | str | None, option: str, what: str, names: Sequence[str] = ()) -> int:
    """The index of a choice that counts from 1 or is one of `names`. There need be none if `count` is 1."""
    names = names if len(names) == count else ()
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
    raise AmbiguousError(held + listed, f"choose one with {option} 1 to {count}")


def chosen_series(stacks: Sequence[Stack], series: int | None, path: Path) -> Stack:
    """There need be no choice if only one of the file's series is a main one."""
    if series is None and len(main := [stack for stack in stacks if stack.is_main]) == 1:
        return main[0]
    return stacks[chosen(path, len(stacks), series, "--series", "series")]


def chosen_indices(stack: Stack, path: Path, **choices: int | str | None) -> dict[str, int]:
    """The index along each of T, Z and C that is named."""
    words = {"T": ("--time", "time points"), "Z": ("--page", "pages"), "C": ("--channel", "channels")}
    return {
        axis: chosen(path, stack.sizes[axis], choice, *words[axis], stack.channels if axis == "C" else ())
        for axis, choice in choices.items()
    }


def numbers_at(stack: Stack, indices: Mapping[str, int]) -> list[int]:
    """The numbers of the planes at `indices`, and all along the other axes."""
    numbers: list[int] = np.ravel(stack.numbers[tuple(indices.get(axis, slice(None)) for axis in "TZC")]).tolist()
    return numbers


def planes_at(stack: Stack, indices: Mapping[str, int], path: Path) -> list[Plane]:
    """Those planes, once it is certain that they are alike and together within the limit."""
    numbers = numbers_at(stack, indices)
    first = stack.plane(numbers[0])
    require_within_limit(len(numbers) * math.prod(first.shape), path)
    planes = [first, *map(stack.plane, numbers[1:])]
    if any(plane.shape != first.shape for plane in planes):
        raise InputError(f"the pages of {path} differ in size, so they are no volume; choose one with --page")
    return planes


def full_scale(pixels: Pixels) -> float:
    """The greatest value of the number type, and 1 for floats."""
    return float(np.iinfo(pixels.dtype).max) if pixels.dtype.kind in "iu" else 1.0


def white_of(bits: str | int | None) -> float | None:
    """The full scale of a camera with so many bits, if the file gives them."""
    return 2.0 ** int(bits) - 1 if bits and int(bits) else None
