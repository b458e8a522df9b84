"""What `saddlery cover` does: from its options and a file to a job, and from the solved job to files and a summary."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery import InputError, Result, SaddleProblem
from saddlery.arrays import Floats
from saddlery.cli import Batch, Job, Outputs
from saddlery_problems.image_commands import bar_lines, counted, listed_images, output_name, parts_of
from saddlery_problems.images import Picture, read_foreground, read_marks, read_picture, read_template
from saddlery_problems.images.calibration import MICROMETRES
from saddlery_problems.images.contrast import viewable
from saddlery_problems.objects import foregrounds
from saddlery_problems.objects.dictionary import Dictionary, read_dictionary
from saddlery_problems.objects.finding import finish_objects, pose
from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.outputs import fingerprint, write_all, write_joint_table
from saddlery_problems.objects.parameters import Colour
from saddlery_problems.objects.posed import Polarity, resized
from saddlery_problems.objects.shapes import variants
from saddlery_problems.objects.thresholds import find_foreground


def _in_units(colour: Colour | None, picture: Picture) -> NDArray[Any] | None:
    if colour is None:
        return None
    values = np.multiply(colour[0], picture.white if colour[1] else 1)
    return values if len(values) == picture.pixels.shape[2] == 3 else np.asarray(values.mean())


def _likely_polarity(picture: Picture) -> Polarity:
    shape = tuple(math.ceil(side * min(1, 512 / max(picture.shape))) for side in picture.shape)
    return find_foreground(resized(viewable(picture.pixels).mean(axis=2), shape).astype(float) / 255).polarity


@dataclass(frozen=True)
class Cover:
    """The command's own options."""

    shape: str
    diameter: float | tuple[float, float] | None
    polarity: Polarity | None
    mu: float | None
    templates: tuple[Path, ...]
    dictionary: Path | None
    turns: int
    scales: tuple[float, ...]
    mirror: bool
    foreground: str | None
    foreground_class: int | None
    marks: str | None
    foreground_colour: Colour | None
    background_colour: Colour | None
    local_threshold: float | None
    pixel_size: tuple[float, ...] | None
    unit: str
    channel: str | None
    page: int | None
    volume: bool
    time: int | None
    series: int | None

    @cached_property
    def shapes(self) -> Dictionary | list[Floats]:
        if self.dictionary:
            return read_dictionary(self.dictionary)
        templates = map(read_template, self.templates)
        return [one for template in templates for one in variants(template, self.turns, self.scales, self.mirror)]

    @property
    def choices(self) -> dict[str, Any]:
        choices = {"series": self.series, "time": self.time, "page": self.page, "channel": self.channel}
        return {axis: choice for axis, choice in choices.items() if choice is not None}

    def _companion(self, image: Path) -> Path | None:
        """The file with this image's foreground or marks."""
        pattern = self.foreground or self.marks
        return Path(pattern.replace("{stem}", image.stem)) if pattern else None

    def inputs(self, images: Sequence[Path]) -> set[str]:
        companions = map(self._companion, images or [Path()])
        return {str(path.resolve()) for path in (*images, *companions, *self.templates, self.dictionary) if path}

    def spacing(self, stored: tuple[float, ...] | None, ndim: int) -> tuple[float, ...] | None:
        """In `unit`: the one that was given, or else the file's."""
        if self.pixel_size is None:
            return stored and tuple(side / MICROMETRES[self.unit] for side in stored)
        if len(self.pixel_size) not in (1, ndim):
            raise InputError(f"the image is {ndim}-D, so --pixel-size takes one size or {','.join('ZYX'[-ndim:])}")
        return self.pixel_size

    def _foreground(self, image: Path, picture: Picture) -> tuple[NDArray[Any] | None, dict[str, Any]]:
        """The foreground that the options ask for, if any, and what had to be inferred for it."""
        file, shape, is_volume = self._companion(image), picture.shape, len(picture.shape) == 3
        # Marks and colours judge each pixel alone, so a volume can pass as one tall picture.
        flat = picture.pixels.reshape(-1, shape[-1], 1) if is_volume else picture.pixels
        which_plane = {"page": self.page, "time": self.time, "series": self.series}
        if file and self.foreground:
            values, which = read_foreground(file, shape, self.foreground_class, bar=picture.bar, **which_plane)
            return values, {} if which is None else {"foreground_class": which}
        if file:
            marks = read_marks(file, shape, bar=picture.bar, **which_plane)
            return foregrounds.from_marks(flat, marks.reshape(flat.shape[:2])).reshape(shape), {}
        if self.foreground_colour or self.background_colour:
            near, far = (_in_units(colour, picture) for colour in (self.foreground_colour, self.background_colour))
            return foregrounds.from_colour(flat, foreground=near, background=far).reshape(shape), {}
        if self.local_threshold is None:
            return None, {}
        if is_volume:
            raise InputError(f"--local-threshold is for 2-D images, and {image} is a volume; choose a --page")
        polarity = self.polarity or _likely_polarity(picture)
        return foregrounds.from_local_threshold(flat, self.local_threshold, polarity), {"polarity": polarity}

    def job(self, image: Path, inputs: Collection[str], name: str | None = None) -> Job:
        picture = read_picture(image, volume=self.volume, **self.choices)
        if len(picture.shape) == 2 and self.shape in ("ball", "ellipsoid"):
            raise InputError(f"--shape {self.shape} is for volumes, and the image is 2-D")
        foreground, inferred = self._foreground(image, picture)
        problem, found, atol, solver = pose(
            picture.pixels,
            self.shapes or self.shape,
            self.diameter,
            inferred.pop("polarity", self.polarity),
            foreground=foreground,
            spacing=self.spacing(picture.spacing, len(picture.shape)),
            unit=self.unit,
            mu=self.mu,
        )
        data = {"found": found, "levels": viewable(picture.pixels), "file_name": image.name, "inferred": inferred}
        data |= {"is_range": isinstance(self.diameter, tuple), "bar": picture.bar}
        source = fingerprint(picture.pixels, picture.spacing)
        tol = found["settings"].get("tol")
        return Job(problem, output_name(name or image.name, self.choices), data, atol, source, inputs, solver, tol)

    def _without_companions(self, found: list[Path]) -> list[Path]:
        others = {path.resolve() for path in (*map(self._companion, found), *self.templates) if path}
        return [path for path in found if path.resolve() not in others]

    def batch(self, given: Sequence[Path]) -> Batch:
        images = listed_images(given, self._without_companions)
        inputs = self.inputs(images)
        source = sha256(ascii([sorted(path.resolve() for path in given), self.choices]).encode()).hexdigest()
        jobs = {str(image): partial(self.job, image, inputs) for image in images}
        return Batch(jobs, _join, "joint", source, inputs | parts_of(images))


def _join(done: Mapping[str, Outputs], outputs: Outputs) -> None:
    write_joint_table(outputs.path("table", ".csv"), {image: own.files["table"] for image, own in done.items()})
    outputs.facts["count"] = count = sum(own.facts["count"] for own in done.values())
    outputs.lines.append(f"{counted(count, 'object')} in {counted(len(done), 'image')}")


def _as_options(objects: Objects, inferred: Mapping[str, Any], is_range: bool) -> str:
    """The settings as they would be typed. Only the silhouettes' sizes are a range that bounds the answer."""
    settings = objects.settings
    least, greatest = (max(size, 3) for size in settings["diameters"])
    is_range = is_range or settings["method"] == "silhouettes"
    diameter = f"{least:.1f}-{min(greatest, 19.5 * least):.1f}" if is_range else f"{max(settings['diameter'], 3):.1f}"
    options = {"shape": settings["shape"], "polarity": settings["polarity"], "diameter": diameter}
    for name in {"template": ("shape", "diameter"), "learned": ("shape",)}.get(settings["shape"], ()):
        del options[name]
    options |= {"mu": f"{settings['mu']:.1f}", **inferred}
    if objects.spacing:
        sides = [f"{side:.6g}" for side in objects.spacing]
        options |= {"pixel_size": ",".join(sides) if len(set(sides)) > 1 else sides[0], "unit": objects.unit}
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())


def finish(
    problem: SaddleProblem,
    result: Result,
    outputs: Outputs,
    found: dict[str, Any],
    levels: NDArray[np.uint8],
    file_name: str,
    inferred: dict[str, Any],
    is_range: bool,
    bar: int = 0,
) -> None:
    objects = finish_objects(problem, result, **found)
    write_all(outputs, objects, levels, file_name, bar)
    options, excess = _as_options(objects, inferred, is_range), objects.excess
    outputs.facts.update(count=len(objects), **objects.settings, **inferred, options=options)
    outputs.facts.update(pixel_size=objects.spacing, unit=objects.unit, objective=objects.objective, excess=excess)
    outputs.lines += [counted(len(objects), "object"), f"settings     {options}"]
    outputs.lines += bar_lines(bar)
    if len(objects.shape) == 3 and not objects.spacing:
        outputs.lines.append("voxels       taken as cubes; if they are not, give --pixel-size Z,Y,X")
    bound = f"is within {excess:.3%} of the best" if excess < math.inf else "has no useful bound yet"
    outputs.lines.append(f"0/1 answer   {bound}")
