"""The state of a tiled run: one file for each finished task, which is never changed. Later ones lie over earlier ones.

So a task can be run twice, or killed at any moment, and nothing is lost.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery import archive, files
from saddlery.arrays import Floats, Indices
from saddlery_problems.tiling.layout import Box

FORMAT = archive.Format("saddlery tile", 1)


class State(NamedTuple):
    """All that lies in one box. Placements are (template, row, column) in the whole image, and belong where their
    centre is."""

    support: Indices
    x: Floats
    chosen: Indices
    """The 0/1 answer."""
    v: NDArray[Any]

    def cropped(self, box: Box, frame: Box) -> "State":
        kept = box.holds(self.support)
        return State(self.support[kept], self.x[kept], self.chosen[box.holds(self.chosen)], self.v[box.inside(frame)])


class Patch(NamedTuple):
    box: Box
    path: Path

    def write(self, state: State) -> None:
        with files.replacing(self.path) as file:
            archive.write(file, FORMAT, state._asdict() | {"box": self.box, "v": state.v.astype(np.float32)})

    def read(self) -> State:
        with archive.opened(self.path, FORMAT) as tree:
            return State(*(tree[name].load() for name in State._fields))


def touching(patches: list[Patch], box: Box) -> list[Patch]:
    return [patch for patch in patches if min((patch.box & box).shape) > 0]


def state_in(patches: list[Patch], frame: Box) -> State:
    support, x, chosen, v = np.zeros((0, 3), np.intp), np.zeros(0), np.zeros((0, 3), np.intp), np.zeros(frame.shape)
    for patch in touching(patches, frame):
        new, kept = patch.read().cropped(shared := patch.box & frame, patch.box), ~patch.box.holds(support)
        support, x = np.vstack([support[kept], new.support]), np.concatenate([x[kept], new.x])
        chosen = np.vstack([chosen[~patch.box.holds(chosen)], new.chosen])
        v[shared.inside(frame)] = new.v
    return State(support, x, chosen, v)
