"""`saddlery flatten` and `saddlery intrinsic`. The numerical modules load only when one runs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from saddlery.cli import Batch, Job, solving_command
from saddlery.commands.options import ranged
from saddlery_problems import limits
from saddlery_problems.flattening.settings import MAX_PIXELS, PAIRS, TOL
from saddlery_problems.image_commands import image_work, with_images

_PARAMETERS = [
    with_images(),
    click.option("--strength", type=ranged(limits.STRENGTH), default=1.0, help="More is flatter."),
    click.option(
        "--pairs",
        type=click.Choice(PAIRS),
        default=4,
        help="How many of the 60 pairs in each pixel's window stand for them all. Time and memory grow with it.",
    ),
    click.option(
        "--max-pixels",
        type=ranged(limits.PIXELS),
        default=MAX_PIXELS,
        metavar="N",
        help="A larger image is solved at this size, and the answer is carried to its own pixels.",
    ),
]


def _photo_command(name: str, short_help: str) -> Callable[[Callable[..., Job | Batch]], click.Command]:
    def decorate(pose: Callable[..., Job | Batch]) -> click.Command:
        for parameter in reversed(_PARAMETERS):
            pose = parameter(pose)
        finish = f"saddlery_problems.flattening.jobs:write_{name}"
        return solving_command(name, finish, short_help=short_help, epilog=f"--tol is {TOL} by default.")(pose)

    return decorate


def _work(images: tuple[Path, ...], sample: Path | None, **settings: Any) -> Job | Batch:
    from saddlery_problems.flattening.jobs import job

    return image_work(images, sample, partial(job, settings=settings))


@_photo_command("flatten", "Flatten or smooth a photograph, and keep its edges.")
@click.option("--smooth", is_flag=True, help="Edge-preserving smoothing, which keeps edges of lightness too.")
def flatten_command(**options: Any) -> Job | Batch:
    """Make each IMAGE, which may be a folder, piecewise flat: texture, noise and soft shading go.

    Writes NAME.flat.png or, with --smooth, NAME.smooth.png, with the input's bit depth, alpha and colour profile.
    A TIFF gives a TIFF.
    """
    return _work(**options)


@_photo_command("intrinsic", "Split a photograph into reflectance and shading.")
def intrinsic_command(**options: Any) -> Job | Batch:
    """Split each IMAGE, which may be a folder, into the colours of its surfaces and the light on them.

    Writes NAME.reflectance.png and NAME.shading.png with the input's bit depth and alpha; a TIFF gives TIFFs.
    NAME.factor.tif is the shading in floats, unclipped: the reflectance times it is exactly the input.
    """
    return _work(**options, smooth=False)
