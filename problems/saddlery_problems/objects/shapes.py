"""Families of convex shapes, and the templates that stand for them."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from saddlery import InputError
from saddlery.arrays import Floats, real_array, require_memory
from saddlery_problems import limits
from saddlery_problems.objects.poses import poses

ASPECTS = {"disk": (1.0,), "ellipse": (1.0, 1.3, 1.7, 2.2), "rod": (2.0, 3.0, 4.5), "square": (1.0,)}
"""Length over width."""

RING_POINTS = 120
MOST_SIZES = 24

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

    def shares(self) -> Floats:
        """The share of each pixel that lies inside, on a square of odd side with the outline centred."""
        side = 2 * math.ceil(math.hypot(self.length, self.width * (self.shape == "square")) / 2) + 1
        offsets = (np.arange(3 * side) - (3 * side - 1) / 2) / 3
        return np.asarray((self._gauge(offsets[:, None], offsets) <= 1).reshape(side, 3, side, 3).mean(axis=(1, 3)))

    def polygon(self) -> Floats:
        """Points (x, y) around the outline, from its centre, along rays."""
        directions = np.exp(1j * (np.linspace(0, 2 * np.pi, RING_POINTS, endpoint=False) - self.angle))
        points = directions * self.length / 2
        if self.shape == "rod":  # its gauge is not linear along a ray, so bisect
            for step in self.length / 2.0 ** np.arange(2, 14):
                points += directions * np.where(self._gauge(points.imag, points.real) > 1, -step, step)
        else:
            points /= self._gauge(points.imag, points.real)
        return np.stack([points.real, points.imag], axis=1)


def family(shape: str, least: float, greatest: float, *, by_width: bool, most_sizes: int = MOST_SIZES) -> list[Outline]:
    """Outlines in every orientation, whose diameters, or widths, run from `least` to `greatest`."""
    count = min(1 + math.ceil(math.log(greatest / least, _SIZE_STEP[shape])), most_sizes)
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


def lone_outlines(mask: NDArray[np.bool_], scale: float, known: list[Outline]) -> list[Outline]:
    """Those of the mask's components that have the family's shape, but are longer or larger than any in it.

    The mask is shrunk by `scale`. Without these, several templates would tile such an object.
    """
    shape, found = known[0].shape, dict[tuple[int, ...], Outline]()
    longest, largest = max(ASPECTS[shape]), max(outline.area for outline in known) * scale**2
    labels, _ = ndimage.label(mask)
    sizes = np.bincount(labels[mask])
    for number, window in enumerate(ndimage.find_objects(labels), 1):
        if sizes[number] < 7 or (longest == 1 and sizes[number] <= 1.15 * largest):
            continue
        points = np.array((labels[window] == number).nonzero(), float)
        points -= points.mean(axis=1, keepdims=True)
        spreads, axes = np.linalg.eigh(points @ points.T / sizes[number] + np.eye(2) / 12)
        aspect = math.sqrt(spreads[1] / spreads[0]) * (1.08 if shape == "rod" else 1)
        unit = Outline(shape, aspect if longest > 1 else 1.0, 1.0, math.atan2(-axes[0, 1], axes[1, 1]) % math.pi)
        outline = unit.scaled(math.sqrt(sizes[number] / unit.area))
        is_new = unit.length > 1.1 * longest or sizes[number] > 1.15 * largest
        if (
            is_new
            and outline.width >= 3
            and np.mean(outline._gauge(*points) <= 1) > (0.93 if shape == "rod" else 0.965)
        ):
            key = math.log(outline.length) / 0.07, math.log(outline.width) / 0.1, outline.angle * (aspect - 1) * 4
            found.setdefault(tuple(map(round, key)), outline.scaled(1 / scale))
    return list(found.values())[:100]


def trimmed(template: NDArray[Any]) -> NDArray[Any]:
    """Without the empty rim, and with the same centre pixel."""
    reaches = (np.abs(at - n // 2).max() for at, n in zip(template.nonzero(), template.shape, strict=True))
    return template[tuple(slice(n // 2 - r, n // 2 + r + 1) for r, n in zip(reaches, template.shape, strict=True))]


def variants(
    template: ArrayLike, turns: int = 1, scales: Iterable[float] = (1.0,), mirror: bool = False
) -> list[Floats]:
    """The template at each scale, in `turns` equal steps around the circle, and mirrored if asked; no twins."""
    given, scales = real_array(template, "the template"), list(scales)
    limits.require_poses(turns, scales, mirror)
    if given.ndim != 2 or not given.any() or given.min() < 0 or given.max() > 1:
        raise InputError("the template must be 2-D, lie in [0, 1] and not be all zero")
    limits.TEMPLATE_SIDE.require(max(scales) * max(given.shape), "the template's side times the largest of the scales")
    shortest = min(np.count_nonzero(given.any(axis=axis)) for axis in (0, 1))
    limits.require_rows(int(shortest * sum(pose.scale for pose in poses(turns, scales, mirror))))
    found: dict[tuple[Any, ...], Floats] = {}
    for scale in scales:
        reach = math.ceil(scale * math.hypot(*given.shape) / 2) + 1
        require_memory(32 * turns * (2 * reach + 1) ** 2, f"the template at scale {scale:g}")
        offsets = np.mgrid[-reach : reach + 1, -reach : reach + 1]
        for pose in poses(turns, [scale], mirror):
            points = np.tensordot(pose.to_template, offsets, 1)
            turned = ndimage.map_coordinates(
                given, points + np.reshape(given.shape, (2, 1, 1)) // 2, order=1, mode="grid-constant"
            )
            turned = turned.round(6) if np.any(given % 1) else turned.round()
            if turned.any():
                kept = trimmed(turned)
                found.setdefault((kept.shape, kept.tobytes()), kept)
    return list(found.values())
