"""`saddlery learn`. This module is imported for `--help`, so the numerical ones load only when it runs."""

from pathlib import Path
from typing import Any

import click

from saddlery.cli import Job, solving_command
from saddlery.commands.options import ranged
from saddlery.limits import SEED
from saddlery_problems import limits
from saddlery_problems.objects import parameters

_PRICE = ranged(limits.PRICE)
_SHAPING = "backend", "solver", "tol", "time_limit", "max_iterations"
"""The shared options that can change the dictionary."""


@solving_command("learn", "saddlery_problems.learning.jobs:finish", short_help="Learn templates from examples.")
@click.argument("images", metavar="[IMAGE]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--size", type=ranged(limits.SIZE), help="An upper bound on an object's height and width, in pixels.")
@click.option(
    "--start",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Refit and prune these: a dictionary, a picture of one shape, or a folder of such pictures. May be repeated.",
)
@click.option("--grow", is_flag=True, help="Also add new templates to --start.")
@click.option(
    "--labels",
    multiple=True,
    metavar="FILE",
    help="Learn from outlined objects: a label image, or ImageJ's .roi or .zip. Give one for each IMAGE, or one in "
    "which {stem} stands for the image's name without its suffix. IMAGE may then be left out.",
)
@click.option(
    "--turns", type=ranged(limits.TURNS), metavar="N", help="A template stands for N angles around the circle."
)
@click.option(
    "--scales",
    callback=parameters.several(limits.LEARNED_SCALE),
    metavar="S,...",
    help=f"A template stands for these sizes, each from {limits.LEARNED_SCALE}. With turns and mirror images they "
    f"may make {limits.LEARNED_POSES} poses.",
)
@click.option("--mirror/--no-mirror", default=None, help="A template stands for its mirror image too.")
@click.option(
    "--polarity",
    type=click.Choice(["bright", "dark"]),
    help="Whether objects are brighter or darker than their background.  [default: estimated]",
)
@click.option("--mu", type=_PRICE, help="The price of a placement, in pixels.  [default: estimated]")
@click.option("--nu", type=_PRICE, help="The price of a template's pixel. Raise it for fewer.  [default: estimated]")
@click.option("--seed", type=ranged(SEED), default=0, help="The same seed gives the same dictionary.")
@click.option("--name", help="The start of the files' names.  [default: that of the first input]")
def learn_command(images: tuple[Path, ...], labels: tuple[str, ...], **options: Any) -> Job:
    """Learn a dictionary of shapes for `saddlery cover --templates`. An IMAGE may be a folder.

    With --size it finds the shapes that recur in masks or images, with noise and overlaps. With --start it refits and
    prunes your templates. With --labels it spans the shapes of outlined objects. Writes an HDF5 file and a contact
    sheet. Its solver has no gap, and its own --tol is 0.002.
    """
    if not images and not labels:
        raise click.UsageError("give an IMAGE or --labels")
    if not (labels or options["size"] or options["start"]):
        raise click.UsageError("give --size, --start or --labels")
    from saddlery_problems.learning.jobs import job

    shared = click.get_current_context().params
    return job(images, labels, [shared[name] for name in _SHAPING], **options)
