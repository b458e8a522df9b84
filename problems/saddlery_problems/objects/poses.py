"""The turns, scales and mirror images that one template may stand for."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from saddlery.arrays import Floats


class Pose(NamedTuple):
    """A template is mirrored left to right if `mirrored`, then turned anticlockwise by `angle` radians, and scaled."""

    angle: float
    scale: float
    mirrored: bool

    @property
    def to_template(self) -> Floats:
        """Takes (row, column) offsets from a placement's centre to those from the template's."""
        cos, sin = round(math.cos(self.angle), 12), round(math.sin(self.angle), 12)
        side = -1 if self.mirrored else 1
        return np.asarray(np.divide([[cos, sin], [-side * sin, side * cos]], self.scale))

    @property
    def to_image(self) -> Floats:
        return np.asarray(self.scale**2 * self.to_template.T)


def poses(turns: int, scales: Iterable[float], mirror: bool) -> list[Pose]:
    angles, sides = (np.arange(turns) * 2 * math.pi / turns).tolist(), (False, True)[: 1 + mirror]
    return [Pose(angle, scale, side) for scale, angle, side in itertools.product(scales, angles, sides)]
