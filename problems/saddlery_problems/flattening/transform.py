"""`flatten`: pose the L1 transform, solve it, and give the answer the image's own form."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from saddlery import Result, SaddleProblem, Sequel, deadline, solve
from saddlery.arrays import Floats
from saddlery.functions import SquaredL2
from saddlery_problems.flattening.enlarging import enlarger
from saddlery_problems.flattening.levels import Levels
from saddlery_problems.flattening.model import posed
from saddlery_problems.flattening.settings import MAX_PIXELS, TOL
from saddlery_problems.images.stacks import Pixels


@dataclass(frozen=True, eq=False)
class Flattening:
    image: Pixels = field(repr=False)
    """With the input's shape, number type and alpha."""
    result: Result
    """The certificate. Its x is shaped (channels, rows, columns), at the size and on the scale that were solved."""


def solved_planes(problem: SaddleProblem) -> Floats:
    """The image as the problem holds it."""
    assert isinstance(problem.g, SquaredL2)
    return np.asarray(problem.g.centre)


def finish_flattening(problem: SaddleProblem, result: Result, image: Pixels) -> Flattening:
    """The second half of `flatten`."""
    levels = Levels(image)
    samples = levels.samples.copy()
    flat = enlarger(levels, solved_planes(problem), result.x, are_colours=True)

    def fill(rows: slice) -> None:
        # The optimum lies within the image's range, so clipping only brings an iterate nearer to it.
        values = np.clip(levels.restored(flat(rows)), levels.least, levels.greatest)
        samples[rows, :, : levels.channels] = levels.stored(values)

    levels.for_each_band(fill)
    return Flattening(samples.reshape(image.shape), result)


def solved(finisher: str, problem: SaddleProblem, levels: Levels, options: dict[str, Any]) -> Result:
    tol = TOL if options.get("tol") is None else options["tol"]
    return solve(problem, **options | {"tol": tol, "sequel": Sequel(finisher, {"image": levels.image})})


@deadline.timed
def flatten(
    image: ArrayLike,
    strength: float = 1.0,
    *,
    smooth: bool = False,
    pairs: int = 4,
    max_pixels: int = MAX_PIXELS,
    **options: Any,
) -> Flattening:
    """Make an image piecewise flat: texture, noise and soft shading go, and edges between colours stay sharp.

    Args:
        image: (rows, columns), or with a last axis of grey or RGB and perhaps alpha, in any number type.
        strength: More is flatter. 1 is the published weight.
        smooth: Edge-preserving smoothing, which keeps edges of lightness and thin lines too.
        pairs: How many of the 60 pairs in each pixel's 11 by 11 window stand for them all: 4, 12 or 60.
        max_pixels: A larger image is solved at this size, and the answer is carried to its own pixels.
        options: As for `saddlery.solve`, such as `backend` or `checkpoint`. `tol` is 1e-3 by default.
    """
    levels = Levels(image)
    problem = posed(levels, strength, smooth, pairs, max_pixels)
    return finish_flattening(problem, solved("flattening", problem, levels, options), levels.image)
