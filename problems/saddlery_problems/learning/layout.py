"""Templates and their placements, with the energy kept up to date through single changes."""

import copy
import itertools
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np

from saddlery.arrays import Floats, Indices
from saddlery_problems.learning.problem import LearningProblem
from saddlery_problems.objects.pieces import Mask

LEAST_GAIN = 1e-6


class Placement(NamedTuple):
    template: int
    pose: int
    place: int


class Layout:
    """Only the templates that are in use count in `energy`."""

    def __init__(
        self,
        problem: LearningProblem,
        templates: Iterable[Mask],
        origins: Iterable[int],
        placements: Iterable[Placement],
    ) -> None:
        self.problem, self.canvas = problem, problem.canvas
        self.templates, self.origins = list(templates), list(origins)
        self.placed: dict[int, Placement] = {}
        self.depth = np.zeros(self.canvas.worth.size, np.int16)
        self._owners = np.zeros(self.canvas.worth.size, np.int32)  # the sum of the keys over each pixel
        self._footprints: list[dict[int, Indices]] = [{} for _ in self.templates]
        self._last_key, self.covering_cost = 0, float(self.canvas.worth.sum())
        for placement in placements:
            self.add(placement)

    def copy(self) -> Self:
        twin = copy.copy(self)
        for name in "templates", "origins", "placed", "depth", "_owners", "_footprints":
            setattr(twin, name, getattr(self, name).copy())
        return twin

    def rebuilt(self, templates: Iterable[Mask], placements: Iterable[Placement]) -> "Layout":
        return Layout(self.problem, templates, self.origins, placements)

    @property
    def used(self) -> list[int]:
        return sorted({placement.template for placement in self.placed.values()})

    @property
    def energy(self) -> float:
        return self.covering_cost + sum(map(self.price, self.used))

    def price(self, k: int) -> float:
        return self.problem.nu * np.count_nonzero(self.templates[k])

    def beats(self, other: "Layout") -> bool:
        return self.energy < other.energy - LEAST_GAIN

    def keys_of(self, k: int) -> list[int]:
        return [key for key, placement in self.placed.items() if placement.template == k]

    def append(self, template: Mask) -> int:
        """Add a template, and give its number."""
        self.templates.append(template)
        self.origins.append(-1)
        self._footprints.append({})
        return len(self.templates) - 1

    def pixels(self, placement: Placement) -> Indices:
        k, pose, place = placement
        if pose not in (known := self._footprints[k]):
            known[pose] = self.problem.footprint(self.templates[k], pose)
        return place + known[pose]

    def balance(self, placement: Placement, depth: int) -> tuple[float, float]:
        """What a placement costs, and the worth of its pixels that are covered `depth` times."""
        pixels = self.pixels(placement)
        cost = self.problem.mu + self.canvas.penalty.take(pixels).sum()
        return cost, self.canvas.worth.take(pixels)[self.depth.take(pixels) == depth].sum()

    def add(self, placement: Placement) -> int:
        cost, gain = self.balance(placement, 0)
        pixels, self._last_key = self.pixels(placement), self._last_key + 1
        self.depth[pixels] += 1
        self._owners[pixels] += self._last_key
        self.placed[self._last_key] = placement
        self.covering_cost += cost - gain
        return self._last_key

    def remove(self, key: int) -> Placement:
        placement = self.placed.pop(key)
        cost, gain = self.balance(placement, 1)
        pixels = self.pixels(placement)
        self.depth[pixels] -= 1
        self._owners[pixels] -= key
        self.covering_cost -= cost - gain
        return placement

    def offer(self, placement: Placement, slack: float = 0.0) -> bool:
        """Add a placement and remove those that it makes idle, unless that costs `slack` or more."""
        if self.canvas.example_at[placement.place] < 0:
            return False
        pixels, before = self.pixels(placement), self.covering_cost
        rivals, shares = np.unique(self._owners[pixels[self.depth[pixels] == 1]], return_counts=True)
        key, removed = self.add(placement), []
        for rival in rivals[np.argsort(-shares, kind="stable")].tolist():
            cost, gain = self.balance(self.placed[rival], 1)
            if gain < cost:
                removed.append(self.remove(rival))
        if self.covering_cost < before + slack - LEAST_GAIN:
            return True
        self.remove(key)
        for old in removed:
            self.add(old)
        return False

    def lack(self, placement: Placement) -> float:
        """The worth of its pixels that nothing covers."""
        return self.balance(placement, 0)[1]

    def gains(self, window: tuple[slice, slice]) -> Floats:
        """What covering each pixel once more would save."""
        view = self.canvas.view
        uncovered = view(self.canvas.worth, window) * (view(self.depth, window) == 0)
        return np.asarray(uncovered - view(self.canvas.penalty, window))

    def variants(self) -> list[tuple[int, int]]:
        """Each template and pose that covers something."""
        pairs = itertools.product(range(len(self.templates)), range(len(self.problem.poses)))
        return [(k, pose) for k, pose in pairs if len(self.pixels(Placement(k, pose, 0)))]

    def arrays(self) -> dict[str, Any]:
        """The point, without the unused templates."""
        used, size = self.used, self.problem.size
        placements = np.array(sorted(self.placed.values()), np.intp).reshape(-1, 3)
        placements[:, 0] = np.searchsorted(used, placements[:, 0])
        return {
            "templates": np.array([self.templates[k] for k in used], bool).reshape(-1, size, size),
            "origins": np.array([self.origins[k] for k in used], np.intp),
            "placements": placements,
        }
