"""`saddlery segment`. This module is imported for `--help`, so the numerical ones load only when it runs."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from saddlery.cli import Batch, Job, solving_command
from saddlery.commands.options import ranged
from saddlery.limits import EXPONENT, SEED
from saddlery_problems import limits
from saddlery_problems.image_commands import image_work, with_images, with_plane


@solving_command("segment", "saddlery_problems.embedding.jobs:finish", short_help="Split an image into regions.")
@with_images()
@click.option(
    "-k", "--k", "--regions", "k", type=ranged(limits.REGIONS), help="How many regions.  [default: estimated]"
)
@click.option(
    "--dim",
    type=ranged(limits.CHANNELS),
    help="The embedding's channels.  [default: 6, or 4 with a published affinity]",
)
@click.option(
    "--affinity",
    type=click.Choice(["borders", "colour", "contour"]),
    default="borders",
    help="What ties pixels together: a fitted model of colour and texture, or one of the two published affinities.",
)
@click.option("--p", type=ranged(EXPONENT), default=1.0, help="Below 1, the L1,p variant.")
@click.option("--seed", type=ranged(SEED), default=0, help="For the mixture of colours.")
@with_plane
def segment_command(images: tuple[Path, ...], sample: Path | None, **options: Any) -> Job | Batch:
    """Split each IMAGE, which may be a folder, into regions by piecewise flat embedding.

    Writes the labels as NAME.regions.tif, their borders on the image as NAME.regions.png, and the embedding as
    NAME.channels.png. All of a file's channels count unless one is chosen.
    """
    from saddlery_problems.embedding.jobs import job

    return image_work(images, sample, partial(job, **options))
