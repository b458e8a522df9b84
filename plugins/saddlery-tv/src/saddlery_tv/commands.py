"""`saddlery denoise`, `deblur` and `two-phase`. The numerical modules load only when one runs."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import click

from saddlery.cli import Job, ranged, solving_command
from saddlery_tv import limits

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def _with_image(command: Callable[..., Job]) -> Callable[..., Job]:
    samples = click.Choice(["camera", "coins", "cell", "coffee", "text"])
    command = click.option(
        "--weight", type=ranged(limits.WEIGHT), help="Of the total variation; more is smoother.  [default: estimated]"
    )(command)
    command = click.option("--sample", type=samples, help="An image of scikit-image's, in place of IMAGE.")(command)
    return click.argument("image", required=False, type=_FILE)(command)


def _read(image: Path | None, sample: str | None) -> tuple[Any, float, str, str]:
    """The channels, their full scale, the outputs' name, and the job's `source`."""
    if (image is None) == (sample is None):
        raise click.UsageError("give either an IMAGE or --sample, such as --sample camera")
    from saddlery_tv import pictures

    path = image or pictures.sample_path(str(sample))
    return *pictures.read_channels(path), sample or path.name, sha256(path.read_bytes()).hexdigest()


@solving_command(
    "denoise", "saddlery_tv.pictures:write_restored", short_help="Remove noise and keep edges, by total variation."
)
@_with_image
def denoise(image: Path | None, sample: str | None, weight: float | None) -> Job:
    """Denoise IMAGE. Writes NAME.denoised.png to look at, and NAME.denoised.tif in the input's own units."""
    from saddlery_tv import pictures, problems

    f, white, name, source = _read(image, sample)
    weight = weight or 0.65 * pictures.noise_level(f)
    data = {"task": "denoised", "weight": weight, "shown": pictures.display_range(f, white)}
    return Job(problems.denoising(f, weight), name, data, source=source)


@solving_command("deblur", "saddlery_tv.pictures:write_restored", short_help="Undo a known blur, by total variation.")
@_with_image
@click.option("--sigma", type=ranged(limits.SIGMA), help="The blur is a Gaussian of this many pixels.")
@click.option(
    "--kernel",
    type=_FILE,
    help=f"The blur is this picture of a point, on black. The point may span {limits.TAPS} pixels.",
)
def deblur(
    image: Path | None, sample: str | None, weight: float | None, sigma: float | None, kernel: Path | None
) -> Job:
    """Deblur IMAGE. Writes NAME.deblurred.png to look at, and NAME.deblurred.tif in the input's own units."""
    if (sigma is None) == (kernel is None):
        raise click.UsageError("describe the blur with either --sigma or --kernel")
    from saddlery_tv import pictures, problems

    f, white, name, source = _read(image, sample)
    taps = pictures.read_channels(kernel)[0].mean(axis=0) if kernel else pictures.gaussian(sigma or 1.0)
    weight = weight or 0.08 * pictures.noise_level(f)
    data = {"task": "deblurred", "weight": weight, "shown": pictures.display_range(f, white)}
    return Job(problems.deblurring(f, taps, weight), name, data, source=source)


@solving_command(
    "two-phase", "saddlery_tv.pictures:write_mask", short_help="Split an image into a dark and a bright phase."
)
@_with_image
@click.option(
    "--means", type=ranged(limits.MEAN), nargs=2, metavar="BLACK WHITE", help="The phases' levels.  [default: by Otsu]"
)
def two_phase(image: Path | None, sample: str | None, weight: float | None, means: tuple[float, float] | None) -> Job:
    """Segment IMAGE by brightness, with short boundaries. Writes NAME.mask.png."""
    from saddlery_tv import problems

    channels, _, name, source = _read(image, sample)
    f = channels.mean(axis=0)
    means = means or problems.phase_means(f)
    if limits.WEIGHT.objection((means[1] - means[0]) ** 2):
        raise click.BadParameter("the two levels must differ, by 1e-30 to 1e30", param_hint="--means")
    weight = weight or (means[1] - means[0]) ** 2
    return Job(problems.segmentation(f, weight, means), name, {"weight": weight, "means": means}, source=source)
