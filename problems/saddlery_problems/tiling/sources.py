"""A foreground that is read from its file one window at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from saddlery import InputError
from saddlery.arrays import Floats, real_array
from saddlery_problems.images.stacks import chosen
from saddlery_problems.tiling.formats import Stored, opened
from saddlery_problems.tiling.layout import Box


@dataclass(frozen=True)
class Source:
    """The foreground runs from 0 at the value `ground` to 1 at the value `objects`."""

    path: Path
    ground: float = 0.0
    objects: float = 1.0
    channel: int | str | None = None

    def _channel(self, stored: Stored) -> int:
        """Its index, once it is certain that it is a single plane."""
        shape = stored.array.shape
        others = [(axis, n) for axis, n in zip(stored.axes, shape, strict=False) if axis not in "YX" and n != 1]
        if len(shape) < 2 or 0 in shape or [axis for axis, _ in others] not in ([], ["C"]):
            raise InputError(f"only one plane can be covered by tiles, and {self.path} is {shape}")
        return chosen(self.path, dict(others).get("C", 1), self.channel, "--channel", "channels", stored.channels)

    def shape(self) -> tuple[int, int]:
        with opened(self.path) as stored:
            self._channel(stored)
            rows, columns = (int(stored.array.shape[stored.axes.index(axis)]) for axis in "YX")
            return rows, columns

    def spacing(self) -> tuple[float, ...] | None:
        """Down and across, in micrometres."""
        with opened(self.path) as stored:
            return (stored.spacing["Y"], stored.spacing["X"]) if {"Y", "X"} <= set(stored.spacing) else None

    def values(self, box: Box) -> Floats:
        with opened(self.path) as stored:
            cuts, channel = {"Y": slice(box.top, box.bottom), "X": slice(box.left, box.right)}, self._channel(stored)
            axes = zip(stored.axes, stored.array.shape, strict=True)
            window = stored.array[tuple(cuts.get(axis, channel if n > 1 else 0) for axis, n in axes)]
            return real_array(window if stored.axes.index("Y") < stored.axes.index("X") else window.T, str(self.path))

    def foreground(self, box: Box) -> Floats:
        return np.clip((self.values(box) - self.ground) / (self.objects - self.ground), 0, 1)

    def stamp(self) -> list[Any]:
        """Changes when the file does."""
        parts = [part for part in self.path.rglob("*") if part.is_file()] if self.path.is_dir() else [self.path]
        statuses = [part.stat() for part in parts]
        size, changed = sum(s.st_size for s in statuses), max(s.st_mtime_ns for s in statuses)
        return [self.ground, self.objects, self.channel, size, changed]
