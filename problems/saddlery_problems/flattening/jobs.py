"""What the two commands do: from a file to a job, and from the solved job to files."""

from collections.abc import Collection, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from saddlery import Result, SaddleProblem
from saddlery.cli import Job, Outputs
from saddlery.threads import in_threads
from saddlery_problems.flattening.decomposition import Intrinsic, finish_intrinsic
from saddlery_problems.flattening.levels import Levels
from saddlery_problems.flattening.model import posed
from saddlery_problems.flattening.settings import TOL
from saddlery_problems.flattening.transform import finish_flattening
from saddlery_problems.images import Photo, read_photo, write_photo
from saddlery_problems.images.photos import lossless_suffix
from saddlery_problems.images.stacks import Pixels


def job(path: Path, name: str, inputs: Collection[str], settings: Mapping[str, Any]) -> Job:
    image, profile = read_photo(path)
    data = {
        "image": image,
        "profile": profile.hex(),
        "suffix": lossless_suffix(image, path.name),
        "smooth": settings["smooth"],
    }
    source = f"{image.shape} {image.dtype} {sha256(image.data).hexdigest()}"
    return Job(posed(Levels(image), **settings), name, data, source=source, inputs=inputs, tol=TOL)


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


def _shading_picture(levels: Levels, parts: Intrinsic) -> tuple[Pixels, float]:
    """In the image's own form, and the factor that its white stands for."""
    picture = levels.samples.copy()
    scale = max(float(np.quantile(parts.light[:: len(picture) // 256 + 1], 0.995)), 1.0)

    def fill(rows: slice) -> None:
        grey = np.minimum(parts.light[rows, :, None].astype(np.float64) / scale, 1)
        picture[rows, :, : levels.channels] = levels.stored(levels.white * grey)

    levels.for_each_band(fill)
    return picture, scale


def write_intrinsic(
    problem: SaddleProblem, result: Result, outputs: Outputs, image: Pixels, profile: str, suffix: str, smooth: bool
) -> None:
    parts = finish_intrinsic(problem, result, image)
    picture, outputs.facts["shading_white"] = _shading_picture(Levels(image), parts)
    photos = {
        outputs.path(role, f".{role}{suffix}"): Photo(pixels, bytes.fromhex(profile))
        for role, pixels in [("reflectance", parts.reflectance), ("shading", picture)]
    }
    photos[outputs.path("factor", ".factor.tif")] = Photo(parts.shading)
    in_threads(lambda path: write_photo(path, photos[path]), photos)
    _tell_size(outputs, result, image)
