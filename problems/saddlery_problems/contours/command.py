"""`saddlery contours`. This module is imported for `--help`, so the numerical ones load only when it runs."""

from pathlib import Path
from typing import Any

import click

from saddlery.commands.options import option
from saddlery.commands.summary import echo_json, written_lines
from saddlery.errors import SaddleryError
from saddlery_problems.contours.methods import DEFAULT_LEVEL, METHODS
from saddlery_problems.image_commands import listed_images, single_input, with_images, with_plane


@click.command("contours", short_help="Find contours, and nested regions at every level of detail.")
@with_images()
@click.option("--level", type=click.FloatRange(0, 1), help=f"Lower gives more regions.  [default: {DEFAULT_LEVEL}]")
@click.option("-k", "--regions", type=click.IntRange(1), help="In place of --level: at most this many regions.")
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
def contours_command(images: tuple[Path, ...], sample: Path | None, as_json: bool, **options: Any) -> None:
    """Find the contours of each IMAGE, which may be a folder.

    Writes NAME.contours.html, with a slider over the levels; the contour map as NAME.contours.png; and the regions at
    one level as NAME.contours.labels.tif and NAME.contours.overlay.png.
    """
    if options["level"] is not None and options["regions"] is not None:
        raise click.UsageError("give either --level or --regions")
    single = single_input(images, sample)
    if options["edges"] and not single:
        raise click.UsageError("an edge map belongs to one image, so --edges goes with a single input file")
    from saddlery_problems.contours.outputs import write_contours

    if single:
        outputs = write_contours(*single, [single[0]], **options)
        if as_json:
            echo_json(outputs.facts | outputs.files)
        else:
            click.echo("\n".join([*outputs.lines, *written_lines(outputs.files)]))
        return
    listed = listed_images(images)
    runs, failed = [], []
    for image in listed:
        try:
            outputs = write_contours(image, image.name, listed, **options)
        except (SaddleryError, OSError, MemoryError) as error:
            click.echo(f"Error: {click.format_filename(image)}: {error}", err=True)
            failed.append({"file": image, "error": str(error)})
        else:
            runs.append({"file": image, **outputs.facts, **outputs.files})
            if not as_json:
                click.echo("\n".join([click.format_filename(image), *outputs.lines, *written_lines(outputs.files), ""]))
    if as_json:
        echo_json({"runs": runs, "failed": failed})
    raise click.exceptions.Exit(int(bool(failed)))
