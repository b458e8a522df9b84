"""Families of convex shapes, and the templates that stand for them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Floats

ASPECTS = {"disk": (1.0,), "ellipse": (1.0, 1.3, 1.7, 2.2), "rod": (2.0, 3.0, 4.5), "square": (1.0,)}
"""Length over width."""

_SIZE_STEP = {"disk": 1.07, "ellipse": 1.15, "rod": 1.18, "square": 1.1}


class Outline(NamedTuple):
    shape: str
    length: float
    width: float
    angle: float
    """Of the long axis, in radians, anticlockwise from the horizontal as the image is shown."""

    @property
    def area(self) -> float:
        rounded = {"square": 0.0, "rod": self.width**2}.get(self.shape, self.length * self.width)
        return self.length * self.width - (1 - math.pi / 4) * rounded

    @property
    def diameter(self) -> float:
        """That of the disc with the same area."""
        return math.sqrt(4 * self.area / math.pi)

    def scaled(self, factor: float) -> "Outline":
        return self._replace(length=self.length * factor, width=self.width * factor)

    def _gauge(self, rows: Floats, columns: Floats) -> Floats:
        """Below 1 inside the outline and above 1 outside it."""
        along = np.abs(math.cos(self.angle) * columns - math.sin(self.angle) * rows) * 2
        across = np.abs(math.sin(self.angle) * columns + math.cos(self.angle) * rows) * 2
        if self.shape == "rod":
            along = np.maximum(along - self.length + self.width, 0) * self.length / self.width
        norm = np.maximum if self.shape == "square" else np.hypot
        return np.asarray(norm(along / self.length, across / self.width))

    def mask(self) -> NDArray[np.bool_]:
        """The smallest template, odd along both axes, that holds the outline centred."""
        reach = math.ceil(math.hypot(self.length, self.width) / 2)
        offsets = np.arange(-reach, reach + 1.0)
        inside = self._gauge(offsets[:, None], offsets) <= 1
        return inside[inside.any(axis=1)][:, inside.any(axis=0)]

    def polygon(self) -> Floats:
        """Points (x, y) around the outline, from its centre, found by bisection along rays."""
        directions = np.exp(1j * (np.linspace(0, 2 * np.pi, 120, endpoint=False) - self.angle))
        points = directions * self.length / 2
        for halving in range(2, 14):
            points += directions * np.where(self._gauge(points.imag, points.real) > 1, -1, 1) * self.length / 2**halving
        return np.stack([points.real, points.imag], axis=1)


def family(shape: str, least: float, greatest: float, *, by_width: bool) -> list[Outline]:
    """Outlines in every orientation, whose diameters, or widths, run from `least` to `greatest`."""
    count = min(1 + math.ceil(math.log(greatest / least, _SIZE_STEP[shape])), 24)
    outlines = []
    for aspect in ASPECTS[shape]:
        if shape == "square":
            angles = np.linspace(0, math.pi / 2, 9, endpoint=False)
        else:
            angles = np.linspace(0, math.pi, 1 if aspect == 1 else 2 * round(3 * aspect), endpoint=False)
        unit = Outline(shape, aspect, 1.0, 0.0)
        for size in np.geomspace(least, greatest, count) / (1 if by_width else unit.diameter):
            outlines += [unit.scaled(float(size))._replace(angle=float(angle)) for angle in angles]
    return outlines
