"""A set of templates with the poses that they may take, and its file. docs/learning.md describes the format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from pathlib import Path

import numpy as np

from saddlery import InputError
from saddlery.arrays import Floats, require_count, require_number, require_type
from saddlery_problems.objects.pieces import Mask
from saddlery_problems.objects.shapes import variants

_FORMAT = "saddlery dictionary", 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Dictionary:
    templates: Sequence[Mask] = field(repr=False)
    """Each with its centre at shape // 2."""
    counts: Sequence[int]
    """How often each was placed in the examples."""
    turns: int
    scales: Sequence[float]
    mirror: bool
    outlined: bool = False
    """Whether they were learned from outlined objects. They then stand for a family of shapes."""
    mu: float | None = None
    """The price of a placement, if they were learned from foregrounds."""
    diameter: float | None = None
    """That of a typical outlined object, if it was about the same in all images."""

    def __post_init__(self) -> None:
        require_count(self.turns, "turns")
        require_type(self.mirror, bool, "mirror", "true or false")
        for name in "mu", "diameter":
            if (value := getattr(self, name)) is not None:
                require_number(value, name, positive=name == "diameter")
        for scale in self.scales or [0]:
            require_number(scale, "each scale", positive=True)
        if len(self.counts) != len(self.templates) or min(self.counts, default=1) < 1:
            raise InputError("a dictionary needs a count above 0 for each template")
        for k, template in enumerate(self.templates):
            if (
                not isinstance(template, np.ndarray)
                or template.dtype != bool
                or template.ndim != 2
                or not template.any()
            ):
                raise InputError(f"template {k} of a dictionary must be a 2-D boolean array that is not all false")

    def variants(self) -> list[Floats]:
        """Every template in every pose, as `cover` takes them."""
        return [one for template in self.templates for one in variants(template, self.turns, self.scales, self.mirror)]

    def save(self, path: str | PathLike[str]) -> None:
        """Write one HDF5 file, which takes the place of any at `path` once it is whole."""
        from saddlery import archive, files  # h5py is slow to import

        tree = {one.name: getattr(self, one.name) for one in fields(Dictionary)}
        tree["templates"] = [template.astype(np.uint8) for template in self.templates]
        with files.claimed(Path(path)), files.replacing(Path(path)) as file:
            archive.write(file, archive.Format(*_FORMAT), tree)


def diameter_of(mask: Mask) -> float:
    return math.sqrt(4 / math.pi * np.count_nonzero(mask))


def read_dictionary(path: str | PathLike[str]) -> Dictionary:
    """The file that `saddlery learn` or `Dictionary.save` wrote."""
    from saddlery import archive

    with archive.opened(Path(path), archive.Format(*_FORMAT)) as stored:
        tree = archive.loaded({one.name: stored[one.name] for one in fields(Dictionary)})
        return Dictionary(**tree | {"templates": [template > 0 for template in tree["templates"]]})
