"""A foreground that is read from its file one window at a time."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from saddlery import InputError
from saddlery.arrays import Floats, real_array
from saddlery_problems import limits
from saddlery_problems.images.decoding import Samples, decoded, has_alpha, matte_of, on_matte
from saddlery_problems.images.formats import all_series, files_of, opened
from saddlery_problems.images.ngff import is_zarr
from saddlery_problems.images.pictures import channel_and_colour, in_colour, spacing_along
from saddlery_problems.images.stacks import Pixels, Plane, Stack, chosen_indices, numbers_at
from saddlery_problems.objects.posed import mixing
from saddlery_problems.tiling.layout import Box, Layout

_MOST_WHOLE = 4096**2
SAMPLE_SIDE, _SAMPLES = 768, 49


def needs_tiles(path: Path, has_workers: bool) -> bool:
    """Whether the image is huge and can be read in windows, and either is a Zarr array or has workers to share it."""
    if has_workers or is_zarr(path):
        with suppress(InputError), all_series(path) as stacks:  # the usual reader says what is wrong with the file
            first = stacks[0]
            return first.is_windowed and math.prod(first.plane(numbers_at(first, {})[0]).shape) > _MOST_WHOLE
    return False


def _sample_boxes(shape: tuple[int, int]) -> list[Box]:
    """Some windows that are spread over the image."""
    boxes = Layout(shape, SAMPLE_SIDE).tiles
    return [boxes[k] for k in np.random.default_rng(0).permutation(len(boxes))[:_SAMPLES].tolist()]


def _window(plane: Plane, path: Path, box: Box) -> Samples:
    return decoded(plane, path, box.inside(Box(0, 0, *plane.shape)))


@contextmanager
def _opened(path: Path, choices: Mapping[str, Any]) -> Iterator[tuple[Stack, Plane, int | str | None]]:
    """The chosen series and plane, and any choice of a colour within that."""
    with opened(path, choices.get("series")) as stack:
        channel, colour = channel_and_colour(stack, choices.get("channel"))
        [number] = numbers_at(
            stack, chosen_indices(stack, path, T=choices.get("time"), C=channel, Z=choices.get("page"))
        )
        yield stack, stack.plane(number), colour


@dataclass(frozen=True, eq=False)
class Source:
    """One plane of a file. The foreground runs from 0 at the value `ground` to 1 at the value `objects`."""

    path: Path
    choices: Mapping[str, Any]
    """They are those of `read_picture`: any of channel, page, time and series."""
    shape: tuple[int, int]
    spacing: tuple[float, ...] | None
    """The pixel size down and across, in micrometres."""
    matte: Pixels | None = field(repr=False)
    """The colour of transparent parts, which must be the same in every tile."""
    ground: float = 0.0
    objects: float = 1.0
    rows: int | None = None
    """The foreground is resampled to so many rows, if any are given."""

    @classmethod
    def of(cls, path: Path, **choices: Any) -> Self:
        with _opened(path, choices) as (stack, plane, _):
            corner, matte = _window(plane, path, Box(0, 0, 1, 1)), None
            if has_alpha(corner.pixels):
                samples = (_window(plane, path, box).pixels for box in _sample_boxes(plane.shape))
                matte = matte_of(np.concatenate([one.reshape(-1, one.shape[2]) for one in samples]), corner.white)
            return cls(path, choices, plane.shape, spacing_along(stack, "YX"), matte)

    def with_levels(self, levels: tuple[float, float]) -> Self:
        if any(map(limits.PIXEL_VALUE.objection, levels)) or not len(set(levels)) == len(levels) == 2:
            raise InputError(f"levels must be two different numbers from {limits.PIXEL_VALUE}; got {levels!r}")
        return replace(self, ground=float(levels[0]), objects=float(levels[1]))

    def _values(self, plane: Plane, colour: int | str | None, box: Box) -> Floats:
        pixels = in_colour(on_matte(*_window(plane, self.path, box), self.matte), colour, self.path)
        return real_array(pixels.mean(axis=2, dtype=float), str(self.path))

    def values(self, box: Box) -> Floats:
        """The mean of the colours that `read_picture` has there."""
        with _opened(self.path, self.choices) as (_, plane, colour):
            return self._values(plane, colour, box)

    def busiest(self) -> Box:
        """The most varied of some windows that are spread over the image."""
        with _opened(self.path, self.choices) as (_, plane, colour):
            return max(_sample_boxes(self.shape), key=lambda box: float(self._values(plane, colour, box).std()))

    @property
    def extent(self) -> Box:
        """The whole of the foreground."""
        return Box(0, 0, self.rows or self.shape[0], self.shape[1])

    def _between_levels(self, box: Box) -> Floats:
        return np.clip((self.values(box) - self.ground) / (self.objects - self.ground), 0, 1)

    def foreground(self, box: Box) -> Floats:
        if self.rows is None:
            return self._between_levels(box)
        shares = mixing(self.shape[0], self.rows)[box.top : box.bottom]
        top, bottom = int(shares.indices.min()), int(shares.indices.max()) + 1
        mixed: Floats = shares[:, top:bottom] @ self._between_levels(box._replace(top=top, bottom=bottom))
        return mixed.clip(0, 1)

    def stamp(self) -> list[Any]:
        """Changes when the file or the choice of plane does."""
        statuses = [part.stat() for part in files_of(self.path)]
        size, changed = sum(s.st_size for s in statuses), max(s.st_mtime_ns for s in statuses)
        others = [[axis, at] for axis, at in sorted(self.choices.items()) if axis != "channel" and at is not None]
        others += [["rows", self.rows]] if self.rows else []
        return [self.ground, self.objects, self.choices.get("channel"), size, changed, *others]
