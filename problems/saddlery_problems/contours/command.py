"""`saddlery contours`. This module is imported for `--help`, so the numerical ones load only when it runs."""

import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from saddlery.commands.batch import Batch, run_batch
from saddlery.commands.options import option, ranged
from saddlery.commands.summary import conclude
from saddlery_problems import limits
from saddlery_problems.contours.methods import DEFAULT_LEVEL, METHODS
from saddlery_problems.image_commands import image_work, single_input, with_images, with_plane


def _import_higra_alone() -> None:
    """higra imports these for its plots if it can, which takes longer than all its work here."""
    blocked = {"matplotlib.pyplot", "scipy.cluster.hierarchy"} - set(sys.modules)
    sys.modules.update(dict.fromkeys(blocked))  # type: ignore[arg-type]
    try:
        import saddlery_problems.contours.trees  # noqa: F401
    finally:
        for name in blocked:
            del sys.modules[name]


@click.command("contours", short_help="Find contours, and nested regions at every level of detail.")
@with_images()
@click.option("--level", type=ranged(limits.LEVEL), help=f"Lower gives more regions.  [default: {DEFAULT_LEVEL}]")
@click.option("-k", "--regions", type=ranged(limits.REGIONS), help="In place of --level: at most this many regions.")
@click.option(
    "--method",
    type=click.Choice(list(METHODS)),
    help="trained is the most accurate. pfe and multiscale are the published variants, gpb and mpb the baselines.  "
    "[default: trained, or pfe with --edges]",
)
@click.option(
    "--edges",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Your own edge map, bright on black and of the image's size.",
)
@with_plane
@option("backend")
@option("out")
@option("json")
@option("workers")
@option("scheduler")
def contours_command(
    images: tuple[Path, ...],
    sample: Path | None,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    **options: Any,
) -> None:
    """Find the contours of each IMAGE, which may be a folder.

    Writes NAME.contours.html, with a slider over the levels; the contour map as NAME.contours.png; and the regions at
    one level as NAME.contours.labels.tif and NAME.contours.overlay.png.
    """
    if options["level"] is not None and options["regions"] is not None:
        raise click.UsageError("give either --level or --regions")
    if not single_input(images, sample) and options["edges"]:
        raise click.UsageError("an edge map belongs to one image, so --edges goes with a single input file")
    _import_higra_alone()
    from saddlery_problems.contours.outputs import write_contours

    work = image_work(images, sample, partial(write_contours, **options))
    if isinstance(work, Batch):
        run_batch(work, options["out"], as_json, workers, scheduler, ["contours", sorted(options.items())])
    conclude(None, as_json, None, work.lines, work.facts, work.files)
