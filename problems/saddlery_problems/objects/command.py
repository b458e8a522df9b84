"""`saddlery cover`. This module is imported for `--help`, so the numerical ones load only when it runs."""

from __future__ import annotations

import math
import re
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from saddlery.cli import Job, Outputs, solving_command

if TYPE_CHECKING:
    from saddlery import Result, SaddleProblem

_SAMPLES = {
    "coins": "coins.png",
    "cell": "cell.png",
    "horse": "horse.png",
    "hubble_deep_field": "hubble_deep_field.jpg",
}
"""Files that come inside scikit-image's wheel, so that no download is needed."""


def _diameters(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d+(?:\.\d*)?)\s*(?:[-:]\s*(\d+(?:\.\d*)?)\s*)?", text)
    if match is None:
        raise click.BadParameter(f"{text!r} is neither a size, such as 30, nor a range, such as 20-45")
    first = float(match[1])
    least, greatest = (first, float(match[2])) if match[2] else (max(0.8 * first, 3), 1.25 * first)
    if first < 3 or not least <= greatest <= 20 * least:
        raise click.BadParameter(f"{text!r} must start at 3 pixels or more, and end between there and 20 times that")
    return least, greatest


def _finish(
    problem: SaddleProblem, result: Result, outputs: Outputs, picture: Any, outlines: Any, **settings: Any
) -> None:
    from saddlery_problems.covering.solution import finish_covering
    from saddlery_problems.objects.detection import Plan
    from saddlery_problems.objects.outputs import write_overlay, write_table
    from saddlery_problems.objects.shapes import Outline

    plan = Plan(outlines=[Outline(*outline) for outline in outlines], **settings)
    covering = finish_covering(problem, result, plan.foreground)
    objects = plan.objects(covering, picture.shape)
    write_table(outputs.path("table", ".objects.csv"), objects)
    write_overlay(outputs.path("overlay", ".overlay.png"), picture, objects)

    shape, diameters = plan.outlines[0].shape, [outline.diameter for outline in plan.outlines]
    least, greatest, excess = min(diameters), max(diameters), covering.excess
    outputs.facts.update(count=len(objects), shape=shape, polarity=plan.polarity, diameters=(least, greatest))
    outputs.facts.update(mu=plan.mu, scale=plan.scale, objective=covering.objective, excess=excess)
    inferred = f"--polarity {plan.polarity} --diameter {least:.1f}-{greatest:.1f} --mu {plan.mu:.1f}"
    outputs.lines += [
        f"{len(objects)} {'object' if len(objects) == 1 else 'objects'}",
        f"settings     --shape {shape} {inferred}",
        f"0/1 answer   {f'is within {excess:.3%} of the best' if excess < math.inf else 'has no useful bound yet'}",
    ]


@solving_command("cover", _finish, short_help="Find and count objects that may touch or overlap.")
@click.argument("image", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--sample", type=click.Choice(list(_SAMPLES)), help="An image of scikit-image's, in place of IMAGE.")
@click.option(
    "--shape",
    type=click.Choice(["disk", "ellipse", "rod", "square"]),
    default="disk",
    help="The objects' shape.",
)
@click.option(
    "--diameter",
    callback=_diameters,
    metavar="D|MIN-MAX",
    help="In pixels, of the disc with an object's area: a typical one, or a range.  [default: estimated]",
)
@click.option(
    "--polarity",
    type=click.Choice(["bright", "dark"]),
    help="Whether objects are brighter or darker than their background.  [default: estimated]",
)
@click.option(
    "--mu",
    type=click.FloatRange(0),
    help="The fewest pixels that an object must cover alone. Raise it for fewer objects.  "
    "[default: about a fifth of a typical object]",
)
def cover_command(
    image: Path | None,
    sample: str | None,
    shape: str,
    diameter: tuple[float, float] | None,
    polarity: Any,
    mu: float | None,
) -> Job:
    """Find the objects in IMAGE by covering its foreground with few shapes, which may overlap.

    Writes NAME.objects.csv and NAME.overlay.png into the output folder. Exits with 3 if the solver stopped
    short of the tolerance, and with 130 after Ctrl-C; the best answer so far is still written.
    """
    if (image is None) == (sample is None):
        raise click.UsageError("give either an IMAGE or --sample, such as --sample coins")
    from saddlery_problems.covering.solution import rounding_level
    from saddlery_problems.images import read_image
    from saddlery_problems.objects import detection
    from saddlery_problems.objects.outputs import viewable

    source = image or Path(str(resources.files("skimage.data") / _SAMPLES[str(sample)]))
    pixels = read_image(source)
    plan = detection.plan(pixels, shape, diameter, polarity, mu)
    data = {"picture": viewable(pixels), **plan._asdict()}
    return Job(plan.problem(), sample or source.name, data, rounding_level(plan.foreground))
