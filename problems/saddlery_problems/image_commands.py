"""What the commands that work on images share: IMAGE or --sample, folders, and the choice of a plane.

This module is imported for `--help`, so the numerical ones load only when a command runs.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import click

from saddlery.cli import Batch, Job, Outputs
from saddlery.errors import InputError

PHOTOGRAPHS = "astronaut.png", "camera.png", "chelsea.png", "coffee.png", "coins.png", "ihc.png", "rocket.jpg"
"""Files that come inside scikit-image's wheel, so that no download is needed."""

_MADE = re.compile(
    r"\.(overlay|templates|channels|contours)\.png$|\.labels\.tif$"
    r"|\.\w+(-\d+)?\.(regions|flat|smooth|reflectance|shading|factor)\.(png|tif)$"
)
"""In a folder, these files are earlier results. Where a user might choose such an ending, it must follow a suffix."""


def with_images[Command: Callable[..., Any]](samples: Sequence[str] = PHOTOGRAPHS) -> Callable[[Command], Command]:
    """Adds `images`, and `sample` as the path of one of these files."""
    files = {Path(name).stem: name for name in samples}

    def located(ctx: click.Context, parameter: click.Parameter, name: str | None) -> Path | None:
        return Path(str(resources.files("skimage.data") / files[name])) if name else None

    images = click.argument("images", metavar="[IMAGE]...", nargs=-1, type=click.Path(readable=False, path_type=Path))
    text = "An image of scikit-image's, in place of IMAGE."
    sample = click.option("--sample", type=click.Choice(list(files)), callback=located, help=text)
    return lambda command: images(sample(command))


def with_plane[Command: Callable[..., Any]](command: Command) -> Command:
    """Adds `channel`, `page`, `time` and `series`."""
    for name, text in [
        ("--series", "One of the separate images in a file."),
        ("--time", "One time point."),
        ("--page", "One page, or one plane of a z-stack."),
    ]:
        command = click.option(name, type=click.IntRange(1), metavar="N", help=text)(command)
    text = "One channel, from 1 or by name; or red, green or blue."
    return click.option("--channel", metavar="N|NAME", help=text)(command)


def output_name(name: str, choices: Mapping[str, Any]) -> str:
    """Such as cells.tif.page-2."""
    parts = (f"{axis}-{''.join(filter(str.isalnum, str(choice)))}" for axis, choice in choices.items() if choice)
    return ".".join([name, *parts])


def _is_folder(path: Path) -> bool:
    """A Zarr image is a directory too."""
    from saddlery_problems.images.ngff import is_zarr

    return path.is_dir() and not is_zarr(path)


def single_input(images: Sequence[Path], sample: Path | None) -> tuple[Path, str] | None:
    """The one file and the name of its outputs, or None if there is a folder or several files."""
    if bool(images) == (sample is not None):
        raise click.UsageError("give either an IMAGE or --sample, such as --sample coins")
    if sample:
        return sample, sample.stem
    if len(images) == 1 and not images[0].exists():
        raise click.BadParameter(f"{click.format_filename(images[0])!r} does not exist.", param_hint="'IMAGE'")
    return (images[0], images[0].name) if len(images) == 1 and not _is_folder(images[0]) else None


def listed_images(given: Sequence[Path], wanted: Callable[[list[Path]], list[Path]] = list) -> list[Path]:
    """Each file once. Of a folder's images, those that are no earlier results and that `wanted` keeps."""
    from saddlery_problems.images import images_in

    def within(folder: Path) -> list[Path]:
        return wanted([path for path in images_in(folder) if not _MADE.search(path.name)])

    if not (listed := [image for path in given for image in (within(path) if _is_folder(path) else [path])]):
        raise InputError(f"there are no images in {' or '.join(map(str, given))}")
    return list({image.resolve(): image for image in listed}.values())


def parts_of(images: Sequence[Path]) -> set[str]:
    """The resolved paths of all files that hold these images, so that a stopped batch notices a change to any."""
    from saddlery_problems.images.formats import files_of

    return {str(part.resolve()) for image in images for part in files_of(image)}


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def bar_lines(bar: int) -> list[str]:
    return [f"data bar     {counted(bar, 'row')} at the bottom, left out"] if bar else []


def _count(done: Mapping[str, Outputs], outputs: Outputs) -> None:
    outputs.lines.append(f"{counted(len(done), 'image')} done")


def image_work[Work: (Job, Outputs)](
    images: Sequence[Path], sample: Path | None, job: Callable[[Path, str, Collection[str]], Work]
) -> Work | Batch:
    """`job` takes a file, the name of its outputs, and the resolved paths of all inputs."""
    if single := single_input(images, sample):
        return job(*single, [str(single[0].resolve())])
    listed = listed_images(images)
    inputs = {str(image.resolve()) for image in listed}
    jobs = {str(image): partial(job, image, image.name, inputs) for image in listed}
    return Batch(jobs, _count, "joint", inputs=parts_of(listed))
