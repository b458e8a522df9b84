"""Template learning as an energy. Over 0/1 templates T and placements x, with A the bank of all T in all poses, it is

    sum over the examples of (mu sum(x) + sum(f max(0, 1 - Ax) + (1 - f) Ax))  +  nu sum(T).

A pose takes each of its pixels from the template's nearest one, so that Ax is linear in T as it is in x.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Indices, require_memory
from saddlery.energy import Assessment, Candidate, EnergyProblem
from saddlery.threads import single_threaded
from saddlery_problems.learning.canvas import Canvas
from saddlery_problems.objects.poses import poses

type Mask = NDArray[np.bool_]


class Warp(NamedTuple):
    """The pixels of a template's frame in one pose."""

    rows: Indices
    columns: Indices
    offsets: Indices
    """The same, as flat offsets on the canvas."""
    sources: Indices
    """The flat index in the frame that each takes its value from."""


class Solution(NamedTuple):
    templates: Mask
    """(K, size, size), with the centre at size // 2."""
    placements: Indices
    """(N, 5): the example, template, pose, row and column."""
    origins: Indices
    """For each template, the index of the starting one that it came from, or -1."""


class LearningProblem(EnergyProblem):
    """`start` is shaped (K, size, size). With `grow`, templates are added to it. `pose_learning` checks the input."""

    def __init__(
        self,
        foregrounds: Iterable[NDArray[Any]],
        start: Mask,
        mu: float,
        nu: float,
        turns: int,
        scales: Iterable[float],
        mirror: bool,
        grow: bool,
        seed: int,
    ) -> None:
        self.foregrounds, self.start, self.mu, self.nu = tuple(foregrounds), start, mu, nu
        self.turns, self.scales, self.mirror, self.grow, self.seed = turns, tuple(scales), mirror, grow, seed
        self.size, self.poses = start.shape[1], poses(turns, self.scales, mirror)
        stretch = max(self.scales) * (1 if 4 % turns == 0 else math.sqrt(2))
        self.reach = math.floor((self.size // 2 + 0.5) * stretch)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        largest = np.max([f.shape for f in self.foregrounds], axis=0).tolist()
        return {"examples": (len(self.foregrounds), *largest), "template": (self.size, self.size)}

    @cached_property
    def canvas(self) -> Canvas:
        return Canvas(self.foregrounds, self.reach)

    @cached_property
    def warps(self) -> list[Warp]:
        require_memory(32 * len(self.poses) * (2 * self.reach + 1) ** 2, "a template in all its poses")
        grid, found = np.mgrid[-self.reach : self.reach + 1, -self.reach : self.reach + 1].reshape(2, -1), []
        for pose in self.poses:
            sources = np.rint(pose.to_template @ grid).astype(np.intp) + self.size // 2
            inside = ((sources >= 0) & (sources < self.size)).all(axis=0)
            rows, columns = grid[:, inside]
            found.append(Warp(rows, columns, self.canvas.flat(rows, columns), [self.size, 1] @ sources[:, inside]))
        return found

    def footprint(self, template: Mask, pose: int) -> Indices:
        """The pixels of a template in one pose, as flat offsets on the canvas."""
        warp = self.warps[pose]
        return warp.offsets[template.ravel()[warp.sources]]

    def posed(self, template: NDArray[Any], pose: int) -> NDArray[Any]:
        """On a square of side 2 reach + 1."""
        warp, square = self.warps[pose], np.zeros((2 * self.reach + 1,) * 2, template.dtype)
        square[warp.rows + self.reach, warp.columns + self.reach] = template.ravel()[warp.sources]
        return square

    def frame_at(self, pose: int, place: int, reach: int) -> Indices:
        """The pixels of the canvas under a square of side 2 reach + 1 that is placed like a template."""
        steps = np.rint(np.tensordot(self.poses[pose].to_image, np.mgrid[-reach : reach + 1, -reach : reach + 1], 1))
        return (place + self.canvas.flat(*steps)).clip(0, self.canvas.worth.size - 1)

    def depth(self, point: Candidate) -> NDArray[np.int32]:
        """How many placements cover each pixel of the canvas."""
        depth = np.zeros(self.canvas.worth.size, np.int32)
        for k, pose, place in point["placements"].tolist():
            depth[place + self.footprint(point["templates"][k], pose)] += 1
        return depth

    @single_threaded()
    def assess(self, point: Candidate) -> Assessment:
        templates, placements, canvas = point["templates"], point["placements"], self.canvas
        limits = len(templates), len(self.poses), canvas.worth.size
        if templates.shape[1:] != self.start.shape[1:] or len(point["origins"]) != len(templates):
            raise ValueError("its templates do not fit its problem")
        if ((placements < 0) | (placements >= limits)).any() or (canvas.example_at[placements[:, 2]] < 0).any():
            raise ValueError("its placements do not fit its problem")
        depth = self.depth(point)
        misfit = canvas.worth @ (depth == 0) + canvas.penalty @ depth
        return Assessment(float(self.mu * len(placements) + misfit + self.nu * templates.sum()))

    def answer(self, point: Candidate) -> Solution:
        k, pose, place = point["placements"].T
        example = self.canvas.example_at[place]
        at = np.stack(np.divmod(place, self.canvas.shape[1]), axis=1) - self.canvas.corners[example]
        placements = np.column_stack([example, k, pose, at])
        return Solution(point["templates"], placements[np.lexsort(placements.T[::-1])], point["origins"])


class Posed(NamedTuple):
    problem: LearningProblem
    data: dict[str, Any]
    """For `finish_learning`."""
