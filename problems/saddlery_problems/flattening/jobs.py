"""What the two commands do: from a file to a job, and from the solved job to files."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from saddlery import InputError, Result, SaddleProblem
from saddlery.cli import Batch, Job, Outputs
from saddlery_problems.flattening.decomposition import finish_intrinsic
from saddlery_problems.flattening.levels import Levels
from saddlery_problems.flattening.model import posed
from saddlery_problems.flattening.transform import finish_flattening
from saddlery_problems.images import Photo, images_in, read_photo, write_photo
from saddlery_problems.images.photos import lossless_suffix
from saddlery_problems.images.stacks import Pixels

_OWN_OUTPUT = re.compile(r".+\.\w+(-\d+)?\.(flat|smooth|reflectance|shading|factor)\.(png|tif)")


def job(path: Path, settings: Mapping[str, Any], inputs: Sequence[Path], name: str | None = None) -> Job:
    image, profile = read_photo(path)
    data = {
        "image": image,
        "profile": profile.hex(),
        "suffix": lossless_suffix(image, path.name),
        "smooth": settings["smooth"],
    }
    source = f"{image.shape} {image.dtype} {sha256(image.data).hexdigest()}"
    kept = {str(path.resolve()) for path in inputs}
    return Job(posed(Levels(image), **settings), name or path.name, data, source=source, inputs=kept)


def batch(given: Sequence[Path], settings: Mapping[str, Any]) -> Batch:
    """A folder stands for its images, without these commands' earlier outputs."""
    listed = [
        image
        for path in given
        for image in (images_in(path) if path.is_dir() else [path])
        if image == path or not _OWN_OUTPUT.fullmatch(image.name)
    ]
    if not listed:
        raise InputError(f"there are no images in {' or '.join(map(str, given))}")
    images = list({image.resolve(): image for image in listed}.values())
    jobs = {str(image): partial(job, image, settings, images) for image in images}
    return Batch(jobs, lambda done, outputs: outputs.facts.update(count=len(done)), "joint")


def _tell_size(outputs: Outputs, result: Result, image: Pixels) -> None:
    outputs.facts["solved_shape"] = rows, columns = result.shape[1:]
    if (rows, columns) != image.shape[:2]:
        outputs.lines.append(f"solved at    {columns} by {rows} pixels, and enlarged; --max-pixels raises that")


def write_flatten(
    problem: SaddleProblem, result: Result, outputs: Outputs, image: Pixels, profile: str, suffix: str, smooth: bool
) -> None:
    path = outputs.path("image", f".{'smooth' if smooth else 'flat'}{suffix}")
    write_photo(path, Photo(finish_flattening(problem, result, image).image, bytes.fromhex(profile)))
    _tell_size(outputs, result, image)


def _shading_picture(levels: Levels, shading: Pixels) -> tuple[Pixels, float]:
    """In the image's own form, and the factor that its white stands for."""
    light, picture = shading[..., : levels.channels], levels.samples.copy()
    scale = max(float(np.quantile(light[:: len(light) // 256 + 1], 0.995)), 1.0)
    for rows in levels.bands():
        grey = light[rows].mean(axis=2, keepdims=True, dtype=np.float64)
        picture[rows, :, : levels.channels] = levels.stored(levels.white * np.minimum(grey / scale, 1))
    return picture, scale


def write_intrinsic(
    problem: SaddleProblem, result: Result, outputs: Outputs, image: Pixels, profile: str, suffix: str, smooth: bool
) -> None:
    parts = finish_intrinsic(problem, result, image)
    picture, outputs.facts["shading_white"] = _shading_picture(Levels(image), parts.shading)
    for role, pixels in ("reflectance", parts.reflectance), ("shading", picture):
        write_photo(outputs.path(role, f".{role}{suffix}"), Photo(pixels, bytes.fromhex(profile)))
    write_photo(outputs.path("factor", ".factor.tif"), Photo(parts.shading))
    _tell_size(outputs, result, image)
