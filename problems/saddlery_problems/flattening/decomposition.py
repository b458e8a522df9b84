"""`intrinsic`: a photograph as the product of reflectance and shading."""

from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from saddlery import Result, SaddleProblem, deadline
from saddlery_problems.flattening.enlarging import enlarger
from saddlery_problems.flattening.levels import Levels
from saddlery_problems.flattening.model import posed
from saddlery_problems.flattening.settings import MAX_PIXELS
from saddlery_problems.flattening.transform import solved, solved_planes
from saddlery_problems.images.stacks import Pixels


@dataclass(frozen=True, eq=False)
class Intrinsic:
    """`reflectance * shading` is the input, alpha included."""

    reflectance: Pixels = field(repr=False)
    """With the input's shape, number type and alpha. Its brightest parts are white."""
    shading: Pixels = field(repr=False)
    """Floats of the same shape: grey but for the rounding of the reflectance, and 1 in alpha's place."""
    light: Pixels = field(repr=False)
    """The grey shading before that rounding, shaped (rows, columns)."""
    result: Result
    """The certificate of the flattening. The steps after it claim none."""


def finish_intrinsic(problem: SaddleProblem, result: Result, image: Pixels) -> Intrinsic:
    """The second half of `intrinsic`."""
    from saddlery_problems.flattening.shading import log_shading  # slow to import, and `flatten` does without

    levels, planes = Levels(image), solved_planes(problem)
    span, opacity = levels.white - levels.black, levels.opacity(planes.shape[-2:])
    lit = levels.restored(planes) / span  # light multiplies, so an offset must stay
    logarithm = log_shading(lit, levels.restored(result.x) / span, opacity)
    brightest = (lit.max(axis=0) / np.exp(logarithm))[... if opacity is None else opacity > 0]
    # White is the brightest reflectance, unless that is only a few highlights.
    if (peak := min(np.quantile(brightest, [0.99, 0.999]) * [1.15, 1])) > 0:
        logarithm += np.log(peak * span / levels.white)

    reflectance = levels.samples.copy()
    shading = np.ones(reflectance.shape, np.promote_types(image.dtype, np.float32))
    grey = np.empty(levels.shape, shading.dtype)
    enlarged = enlarger(levels, planes, logarithm[None], are_colours=False)

    def fill(rows: slice) -> None:
        colours = levels.colours[rows].astype(np.float64)
        highest = reduce(np.maximum, np.abs(colours).transpose(2, 0, 1))  # `max` is slow on a short last axis
        light = np.maximum(np.exp(enlarged(rows)), highest[..., None] / levels.white)
        grey[rows] = light[..., 0]
        rounded = levels.stored(colours / light)
        rounded = np.where(rounded == 0, levels.colours[rows], rounded)
        reflectance[rows, :, : levels.channels] = rounded
        shading[rows, :, : levels.channels] = np.where(rounded == 0, light, colours / np.where(rounded, rounded, 1))

    levels.for_each_band(fill)
    return Intrinsic(reflectance.reshape(image.shape), shading.reshape(image.shape), grey, result)


@deadline.timed
def intrinsic(
    image: ArrayLike, strength: float = 1.0, *, pairs: int = 4, max_pixels: int = MAX_PIXELS, **options: Any
) -> Intrinsic:
    """Split a photograph into the colours of its surfaces and the light that falls on them.

    The arguments are those of `flatten`, which is the first step.
    """
    levels = Levels(image)
    problem = posed(levels, strength, False, pairs, max_pixels)
    return finish_intrinsic(problem, solved("intrinsic", problem, levels, options), levels.image)
