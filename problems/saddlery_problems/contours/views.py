"""An image at one scale, with what is measured on it. Each measurement is taken when it is first needed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import ndimage

from saddlery.arrays import Indices
from saddlery.threads import side_by_side, single_threaded
from saddlery_problems.contours.edges import Cues, Edges, local_cues, mpb, resized
from saddlery_problems.contours.halfdiscs import Planes
from saddlery_problems.contours.network import boundary_chances, network_input
from saddlery_problems.contours.textons import textons

SCALES = 1.0, 0.7, 0.5


@dataclass(eq=False)
class View:
    lab: Planes
    device: Any = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.lab.shape[1:]

    def scaled(self, scale: float) -> Self:
        shape = tuple(max(round(n * scale), min(n, 2)) for n in self.shape)
        return self if scale == 1 else type(self)(np.stack([resized(p, shape) for p in self.lab]), self.device)

    @cached_property
    def contrast(self) -> Planes:
        """The colour gradient, squeezed into [0, 1). It places an edge to the pixel."""
        slopes = ndimage.gaussian_gradient_magnitude(self.lab, 1, axes=(1, 2))
        slope = np.sqrt(slopes[0] ** 2 + 4 * slopes[1] ** 2 + 4 * slopes[2] ** 2)
        return np.asarray(slope / (slope + 4))

    @cached_property
    def texture(self) -> Indices:
        return textons(self.lab[0])

    @cached_property
    def cues(self) -> Cues:
        return local_cues(self.lab, self.texture, self.device)

    @cached_property
    def mpb(self) -> Edges:
        return mpb(self.cues)

    @cached_property
    def inputs(self) -> Planes:
        return network_input(self.lab, self.cues)

    @cached_property
    def chances(self) -> Planes:
        return boundary_chances(self.inputs, self.shape)

    def trained_edges(self, chances: Planes) -> Edges:
        """The mean of these planes, drawn towards the colour gradient, and 0 where the image is quite flat."""
        is_varied = np.minimum(200 * self.mpb.strength, 1)
        return Edges(chances.mean(axis=0) * (0.7 + 0.5 * self.contrast) * is_varied)


def measure_side_by_side(views: Sequence[View]) -> None:
    """Take what the trained detector needs. The smaller scales together are about as much work as the first."""
    if views[0].device is None:
        first, *smaller = views
        with single_threaded():
            side_by_side(
                lambda: (first.chances, first.mpb), lambda: ([view.chances for view in smaller], first.contrast)
            )
