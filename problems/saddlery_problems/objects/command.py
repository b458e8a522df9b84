"""`saddlery cover`. This module is imported for `--help`, so the numerical ones load only when it runs."""

from pathlib import Path
from typing import Any

import click

from saddlery.cli import Batch, Job, solving_command
from saddlery.commands.options import ranged
from saddlery_problems import limits
from saddlery_problems.image_commands import single_input, with_images, with_plane
from saddlery_problems.objects import parameters

_FOREGROUNDS = "foreground", "marks", "foreground_colour", "background_colour", "local_threshold"
_CLASHES = [_FOREGROUNDS, ("templates", "dictionary", "shape"), ("templates", "diameter"), ("page", "volume")]
_NEEDS = {"turns": "templates", "scales": "templates", "mirror": "templates", "foreground_class": "foreground"}
_WITH_TILES = {
    *("images", "shape", "diameter", "polarity", "mu", "templates", "dictionary", "turns", "scales", "mirror"),
    *("tile", "levels", "channel", "pixel_size", "unit", "tol", "backend", "workers", "scheduler", "out", "as_json"),
    *("page", "time", "series"),
}


def _given_options(ctx: click.Context) -> dict[str, str]:
    """Their flags by name, once it is certain that they go together."""
    flags = {str(parameter.name): parameter.opts[0] for parameter in ctx.command.params}
    given = {name for name in flags if ctx.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT}
    for group in _CLASHES:
        if len(clash := [flags[name] for name in group if name in given]) > 1:
            raise click.UsageError(f"give only one of {' and '.join(clash)}")
    for name, needed in _NEEDS.items():
        if name in given and needed not in given:
            raise click.UsageError(f"{flags[name]} goes with {flags[needed]}")
    return {name: flag for name, flag in flags.items() if name in given}


@solving_command(
    "cover", "saddlery_problems.objects.jobs:finish", short_help="Find and measure objects that may touch or overlap."
)
@with_images(["coins.png", "cell.png", "horse.png", "hubble_deep_field.jpg"])
@click.option(
    "--shape",
    type=click.Choice(["disk", "ellipse", "rod", "square", "worm", "ball", "ellipsoid"]),
    default="disk",
    help="The objects' shape. The last two are for volumes.",
)
@click.option(
    "--diameter",
    callback=parameters.diameter,
    metavar="D|MIN-MAX",
    help="In pixels, of the disc with an object's area: a typical one, or a range whose end is at most "
    f"{limits.DIAMETER_RATIO} times its start.  [default: estimated; {limits.DIAMETER}]",
)
@click.option(
    "--polarity",
    type=click.Choice(["bright", "dark"]),
    help="Whether objects are brighter or darker than their background.  [default: estimated]",
)
@click.option(
    "--mu",
    type=ranged(limits.MU),
    help="The price of an object, in pixels. Raise it for fewer objects.  [default: estimated]",
)
@click.option(
    "--template",
    "templates",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A picture of one shape, in place of --shape. May be repeated.",
)
@click.option(
    "--templates",
    "dictionary",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A dictionary that `saddlery learn` wrote, in place of --shape.",
)
@click.option(
    "--turns", default=1, type=ranged(limits.TURNS), metavar="N", help="Try templates at N angles around the circle."
)
@click.option(
    "--scales",
    callback=parameters.several(limits.SCALE),
    default="1",
    metavar="S,...",
    help=f"Try templates at these sizes, each from {limits.SCALE}. With turns and mirror images they may make "
    f"{limits.POSES} poses, whose heights may add up to {limits.TEMPLATE_ROWS.most:,} pixels.",
)
@click.option("--mirror", is_flag=True, help="Try templates mirrored too.")
@click.option(
    "--foreground",
    metavar="FILE",
    help="Cover this mask, label image or probability map, such as ilastik's. {stem} stands for the image's name "
    "without its suffix.",
)
@click.option(
    "--foreground-class",
    type=ranged(limits.CLASS),
    metavar="N",
    help="The objects' channel in that map, from 1, or their value in that mask.  [default: estimated]",
)
@click.option(
    "--marks",
    metavar="FILE",
    help="Learn the foreground from strokes: 1 or green on objects, 2 or red on the background. Takes {stem} too.",
)
@click.option(
    "--foreground-colour",
    callback=parameters.colour,
    metavar="COLOUR",
    help="Objects are near this: a name, #rrggbb, or R,G,B or a grey in the image's own units.",
)
@click.option("--background-colour", callback=parameters.colour, metavar="COLOUR", help="Objects are far from this.")
@click.option(
    "--local-threshold",
    type=ranged(limits.WINDOW),
    metavar="WINDOW",
    help="Objects stand out within a square of this many pixels, which is wider than any clump.",
)
@click.option(
    "--pixel-size",
    callback=parameters.several(limits.PIXEL_SIZE),
    metavar="S|Y,X|Z,Y,X",
    help=f"In --unit, for physical sizes in the table.  [default: the file's; {limits.PIXEL_SIZE}]",
)
@click.option("--unit", type=click.Choice(["nm", "um", "mm"]), default="um", help="Of --pixel-size and the table.")
@with_plane
@click.option("--volume", is_flag=True, help="Take the pages as the planes of a volume.")
@click.option(
    "--tile",
    help="Cover a huge TIFF or Zarr image by tiles of this side.  [default: 1536]",
    type=ranged(limits.TILE),
    metavar="N",
)
@click.option(
    "--levels",
    type=ranged(limits.PIXEL_VALUE),
    nargs=2,
    metavar="GROUND OBJECTS",
    help="With tiles, the image's values for the background and the objects.  [default: estimated]",
)
def cover_command(
    images: tuple[Path, ...], sample: Path | None, tile: int | None, levels: tuple[float, float] | None, **options: Any
) -> Job | Batch:
    """Find and measure the objects in each IMAGE, which may be a folder. They may touch or overlap.

    Writes a table, an overlay, a label TIFF, COCO JSON and ImageJ ROIs into the output folder, and for several images
    a joint table. Exits with 3 if the solver stopped short of the tolerance, and with 130 after Ctrl-C; the best
    answer so far is still written.
    """
    single, ctx = single_input(images, sample), click.get_current_context()
    given = _given_options(ctx)
    from saddlery_problems.objects.jobs import Cover
    from saddlery_problems.tiling.sources import needs_tiles

    cover, shared = Cover(**options), ctx.params
    if tile or levels or (len(images) == 1 and needs_tiles(images[0], bool(shared["workers"] or shared["scheduler"]))):
        if refused := [flag for name, flag in given.items() if name not in _WITH_TILES]:
            raise click.UsageError(f"an image that is covered by tiles cannot take {' or '.join(refused)}")
        if len(images) != 1:
            raise click.UsageError("tiles are for one TIFF or Zarr image")
        from saddlery_problems.tiling.jobs import cover_by_tiles

        passed = {name: shared[name] for name in ("out", "as_json", "tol", "backend", "workers", "scheduler")}
        cover_by_tiles(images[0], cover, levels, tile=tile, **passed)
    return cover.job(single[0], cover.inputs(images), single[1]) if single else cover.batch(images)
