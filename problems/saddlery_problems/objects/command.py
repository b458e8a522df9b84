"""`saddlery cover`. This module is imported for `--help`, so the numerical ones load only when it runs."""

from __future__ import annotations

import json
import logging
import math
import re
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from saddlery.cli import shared_options

if TYPE_CHECKING:
    from saddlery_problems.objects.detection import Detection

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


def _summary(detection: Detection, shape: str) -> dict[str, Any]:
    covering = detection.covering
    return {
        "count": len(detection.objects),
        "shape": shape,
        "polarity": detection.polarity,
        "diameters": detection.diameters,
        "mu": detection.mu,
        "scale": detection.scale,
        **{name: getattr(covering, name) for name in ("objective", "excess")},
        **{
            name: getattr(covering.result, name)
            for name in ("primal", "dual", "gap", "status", "iterations", "seconds", "solver", "backend")
        },
    }


_REPORT = """\
{count} {noun}
settings     --shape {shape} --polarity {polarity} --diameter {diameters[0]:.1f}-{diameters[1]:.1f} --mu {mu:.1f}
certificate  primal {primal:.2f}, dual {dual:.2f}, gap {gap:.1e}; the 0/1 answer {quality}
run          {status} after {iterations} iterations of {solver} on {backend}, {seconds:.2f} s
wrote        {table} and {overlay}"""


@click.command("cover", short_help="Find and count objects that may touch or overlap.")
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
@shared_options
def cover_command(
    image: Path | None,
    sample: str | None,
    shape: str,
    diameter: tuple[float, float] | None,
    out: Path,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the objects in IMAGE by covering its foreground with few shapes, which may overlap.

    Writes NAME.objects.csv and NAME.overlay.png into the output folder. Exits with 3 if the solver stopped
    short of the tolerance, and with 130 after Ctrl-C; the best answer so far is still written.
    """
    if (image is None) == (sample is None):
        raise click.UsageError("give either an IMAGE or --sample, such as --sample coins")
    from importlib import resources

    from saddlery import Status
    from saddlery_problems.images import read_image
    from saddlery_problems.objects.detection import detect
    from saddlery_problems.objects.outputs import write_overlay, write_table

    source = image or Path(str(resources.files("skimage.data") / _SAMPLES[str(sample)]))
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng remarks on harmless things
    pixels = read_image(source)
    out.mkdir(parents=True, exist_ok=True)
    name = sample or source.name
    table, overlay = out / f"{name}.objects.csv", out / f"{name}.overlay.png"
    # Made before the work, to find out early that the files cannot be written. Results move in when complete.
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as partial:
        Path(partial, table.name).touch()
        detection = detect(pixels, shape, diameter, progress=True, **options)
        write_table(Path(partial, table.name), detection.objects)
        write_overlay(Path(partial, overlay.name), pixels, detection.objects)
        for path in table, overlay:
            Path(partial, path.name).replace(path)

    summary = _summary(detection, shape) | {"table": str(table), "overlay": str(overlay)}
    if as_json:
        click.echo(
            json.dumps({key: None if value in (math.inf, -math.inf) else value for key, value in summary.items()})
        )
    else:
        noun, excess = "object" if summary["count"] == 1 else "objects", detection.covering.excess
        quality = f"is within {excess:.3%} of the best" if excess < math.inf else "has no useful bound yet"
        click.echo(_REPORT.format(noun=noun, quality=quality, **summary))
    raise click.exceptions.Exit({Status.CONVERGED: 0, Status.INTERRUPTED: 130}.get(detection.covering.result.status, 3))
