"""From a picture to placed outlines: infer what was not given, shrink the foreground, and cover it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from saddlery import InputError
from saddlery.arrays import Floats, real_array, require_memory
from saddlery_problems.covering import Covering, cover
from saddlery_problems.objects.foreground import Polarity, find_foreground
from saddlery_problems.objects.shapes import Outline, family
from saddlery_problems.objects.sizes import estimate_widths

_WORKING_WIDTH = 20
"""The foreground is shrunk until the narrowest template has this many pixels across. More add only time."""

_MU_SHARE = 0.35
"""By default, an object must alone cover this share of the smallest template."""


class Found(NamedTuple):
    x: float
    y: float
    outline: Outline


@dataclass(frozen=True)
class Detection:
    """The objects, and the settings that found them. Lengths and areas are in the image's own pixels."""

    objects: list[Found]
    polarity: Polarity
    diameters: tuple[float, float]
    mu: float
    scale: float
    """The size of the covered foreground over that of the image."""
    covering: Covering


def _resized(values: Floats, scale: float) -> Floats:
    size = max(1, round(values.shape[1] * scale)), max(1, round(values.shape[0] * scale))
    return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BOX), float)


def detect(
    image: NDArray[Any],
    shape: str = "disk",
    diameters: tuple[float, float] | None = None,
    polarity: Polarity | None = None,
    mu: float | None = None,
    **options: Any,
) -> Detection:
    """Find the objects in an image of shape (rows, columns, channels). `options` go to `cover`."""
    height, width = image.shape[:2]
    require_memory(64 * height * width, "the image")
    if diameters is not None and diameters[0] > 2 * max(height, width):
        raise InputError(
            f"a diameter of {diameters[0]:g} pixels is too large for a {width} by {height} image"
        )
    probability, polarity = find_foreground(real_array(image.mean(axis=2), "the image"), polarity)
    sizes = diameters or estimate_widths(probability)
    if sizes is None:
        probability, sizes = np.zeros_like(probability), (_WORKING_WIDTH, _WORKING_WIDTH)
    outlines = family(shape, *sizes, by_width=diameters is None)
    mu = _MU_SHARE * min(outline.area for outline in outlines) if mu is None else mu

    scale = min(1.0, _WORKING_WIDTH / min(outline.width for outline in outlines))
    foreground = _resized(probability, scale).clip(0, 1)
    covering = cover(
        foreground, [outline.scaled(scale).mask() for outline in outlines], mu * scale**2, **options
    )

    down, across = np.divide(probability.shape, foreground.shape).tolist()
    objects = [
        Found((column + 0.5) * across - 0.5, (row + 0.5) * down - 0.5, outlines[k])
        for k, row, column in sorted(covering.placements.tolist(), key=lambda placement: placement[1:])
    ]
    spread = [outline.diameter for outline in outlines]
    return Detection(objects, polarity, (min(spread), max(spread)), mu, scale, covering)
