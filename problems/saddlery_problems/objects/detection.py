"""From a picture to placed outlines: infer what was not given, shrink the foreground, and pose its covering."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from saddlery import InputError, SaddleProblem
from saddlery.arrays import Floats, Shape, real_array, require_memory, require_number
from saddlery_problems.covering import Covering, covering_problem
from saddlery_problems.covering.model import BYTES_A_PIXEL
from saddlery_problems.objects.foreground import Foreground, Polarity, find_foreground
from saddlery_problems.objects.shapes import Outline, family
from saddlery_problems.objects.sizes import Widths, estimate_widths

_FIRST_LOOK = 500_000
"""Pixels in the copy that sizes are first estimated on."""

_WORKING_WIDTH = 36
"""The image is shrunk until a typical object has about this many pixels across. More add only time."""

_MU_SHARE = 0.22
"""By default an object must alone cover this share of a typical one, but at most 0.6 of the smallest."""


class Found(NamedTuple):
    x: float
    y: float
    outline: Outline


class Plan(NamedTuple):
    """What to cover, and with what. Lengths and areas are in the image's own pixels."""

    foreground: Floats
    """Shrunk by `scale`."""
    scale: float
    outlines: Sequence[Outline]
    polarity: Polarity
    mu: float

    def problem(self) -> SaddleProblem:
        templates = [outline.scaled(self.scale).mask() for outline in self.outlines]
        return covering_problem(self.foreground, templates, self.mu * self.scale**2)

    def objects(self, covering: Covering, image_shape: Shape) -> list[Found]:
        down, across = np.divide(image_shape[:2], self.foreground.shape).tolist()
        return [
            Found((column + 0.5) * across - 0.5, (row + 0.5) * down - 0.5, self.outlines[k])
            for k, row, column in sorted(covering.placements.tolist(), key=lambda placement: placement[1:])
        ]


def _foreground_at(grey: Image.Image, scale: float, polarity: Polarity | None) -> Foreground:
    size = max(1, round(grey.width * scale)), max(1, round(grey.height * scale))
    require_memory(BYTES_A_PIXEL * size[0] * size[1], "the image")
    return find_foreground(np.asarray(grey.resize(size, Image.Resampling.BOX), float), polarity)


class _View(NamedTuple):
    """The image at one scale, and the sizes that it suggests, in the image's own pixels."""

    scale: float
    foreground: Foreground
    widths: Widths | None

    @classmethod
    def of(cls, grey: Image.Image, scale: float, polarity: Polarity | None) -> "_View":
        foreground = _foreground_at(grey, scale, polarity)
        widths = estimate_widths(foreground.probability)
        return cls(scale, foreground, widths and Widths(*(width / scale for width in widths)))


def _survey(grey: Image.Image, polarity: Polarity | None) -> _View:
    """Look at a small copy first, and then at the scale that suits what was seen there."""
    view = _View.of(grey, min(1.0, math.sqrt(_FIRST_LOOK / (grey.width * grey.height))), polarity)
    for _ in range(3):
        scale = min(1.0, _WORKING_WIDTH / view.widths.typical) if view.widths else 1.0
        if 0.7 < scale / view.scale < 1.2:
            break
        closer = _View.of(grey, scale, view.foreground.polarity if view.widths else polarity)
        if view.widths and not closer.widths:
            break
        view = closer
    return view


def plan(
    image: NDArray[Any],
    shape: str = "disk",
    diameters: tuple[float, float] | None = None,
    polarity: Polarity | None = None,
    mu: float | None = None,
) -> Plan:
    """Infer what was not given, for an image of shape (rows, columns, channels)."""
    if mu is not None:
        require_number(mu, "mu")
    levels = real_array(image.mean(axis=2), "the image")
    grey = Image.fromarray(((levels - levels.min()) / (np.ptp(levels) or 1)).astype(np.float32))
    if diameters is None:
        scale, (probability, polarity), widths = _survey(grey, polarity)
        if widths is None:
            probability, widths = np.zeros_like(probability), Widths(*[_WORKING_WIDTH / scale] * 3)
        least, typical, greatest = widths
        outlines = family(shape, least, greatest, by_width=True)
    elif diameters[0] > 2 * max(grey.size):
        raise InputError(f"a diameter of {diameters[0]:g} pixels is too large for an image of {grey.size}")
    else:
        outlines = family(shape, *diameters, by_width=False)
        least = min(outline.width for outline in outlines)
        typical = least * math.sqrt(diameters[1] / diameters[0])
        scale = min(1.0, _WORKING_WIDTH / min(typical, 2 * least))
        probability, polarity = _foreground_at(grey, scale, polarity)
    if mu is None:
        mu = min(outline.area for outline in outlines) * min(0.6, _MU_SHARE * (typical / least) ** 2)
    return Plan(probability, scale, outlines, polarity, mu)
