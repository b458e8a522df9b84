"""What `find_objects` returns: whole masks, a label image and a table."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from saddlery import Result
from saddlery.arrays import Floats, Shape
from saddlery_problems.objects.pieces import Mask, Piece

_POWERS = {"area": 2, "volume": 3}


def geometry(piece: Piece, sides: Floats) -> dict[str, float]:
    """Position and size, where a pixel has these sides."""
    points = (np.argwhere(piece.mask) + piece.corner) * sides
    centre, size, ndim = points.mean(axis=0), len(points) * float(sides.prod()), len(sides)
    directions = np.linalg.eigh((points - centre).T @ (points - centre))[1][:, ::-1]
    extents = np.ptp(points @ directions, axis=0) + sides.min() / 2
    length, width, angle = extents.max(), extents.min(), math.atan2(-directions[-2, 0], directions[-1, 0])
    if piece.axes and np.ptp(sides) == 0:
        length, width, angle = piece.axes[0] * sides[0], piece.axes[1] * sides[0], piece.axes[2]
    found = dict(zip("xyz", centre[::-1].tolist(), strict=False))
    found["diameter"] = (2 * ndim * size / math.pi) ** (1 / ndim)
    found["area" if ndim == 2 else "volume"] = size
    found |= {"length": float(length), "width": float(width), "angle": round(math.degrees(angle), 6) % 180}
    return found | ({"tilt": math.degrees(math.asin(min(abs(directions[0, 0]), 1)))} if ndim == 3 else {})


@dataclass(frozen=True, eq=False)
class Objects:
    """The objects, from top to bottom. Number k in `labels` and `table` is `pieces[k - 1]`."""

    pieces: list[Piece] = field(repr=False)
    settings: dict[str, Any]
    """What was given or inferred: shape, polarity, diameter, diameters and mu; also the method and its scale."""
    objective: float
    excess: float
    """No other 0/1 choice among the same placements is better by more than this share."""
    result: Result = field(repr=False)
    image: NDArray[Any] = field(repr=False)
    """The mean of the channels."""
    spacing: tuple[float, ...] | None = None
    unit: str = "um"

    def __len__(self) -> int:
        return len(self.pieces)

    @property
    def shape(self) -> Shape:
        return self.image.shape

    def masks(self) -> Iterator[Mask]:
        """One whole mask for each object, shaped like the image. They may overlap."""
        for piece in self.pieces:
            mask, (window, patch) = np.zeros(self.shape, bool), piece.within(self.shape)
            mask[window] = patch
            yield mask

    @cached_property
    def _depth(self) -> NDArray[np.uint8]:
        """How many objects lie on each pixel, up to two."""
        depth = np.zeros(self.shape, np.uint8)
        for window, patch in (piece.within(self.shape) for piece in self.pieces):
            depth[window] = np.minimum(depth[window] + patch, 2)
        return depth

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """0 is the background. A shared pixel goes to the object in which it lies deepest."""
        labels, deepest = np.zeros(self.shape, np.int32), np.zeros(self.shape, np.float32)
        for number, piece in enumerate(self.pieces, 1):
            window, wins = piece.within(self.shape)
            if (self._depth[window][wins] > 1).any():
                distance = ndimage.distance_transform_edt(np.pad(piece.mask, 1), self.spacing)
                relative = piece._replace(mask=distance[(slice(1, -1),) * distance.ndim] / distance.max())
                inside = relative.within(self.shape)[1]
                wins = inside > deepest[window]
                deepest[window][wins] = inside[wins]
            labels[window][wins] = number
        return labels

    def _row(self, number: int, piece: Piece) -> dict[str, Any]:
        (window, patch), ndim = piece.within(self.shape), len(self.shape)
        points = np.argwhere(piece.mask) + piece.corner
        row = {"id": number, **geometry(piece, np.ones(ndim)), "shape": self.settings["shape"]}
        if self.spacing:
            physical = geometry(piece, np.array(self.spacing))
            row |= {name: physical.pop(name) for name in ("angle", "tilt") if name in physical}
        row["intensity"] = float(self.image[window][patch].mean(dtype=float))
        row["hidden"] = float((self._depth[window][patch] > 1).mean())
        row["border"] = bool((points <= 0).any() or (points >= np.subtract(self.shape, 1)).any())
        if self.spacing:
            row |= {f"{name}_{self.unit}{_POWERS.get(name, '')}": value for name, value in physical.items()}
        return row

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each object. `pandas.DataFrame(objects.table)` takes it."""
        return [self._row(number, piece) for number, piece in enumerate(self.pieces, 1)]

    @property
    def columns(self) -> list[str]:
        """The table's, also when it is empty."""
        ndim = len(self.shape)
        return list(self._row(0, Piece((0,) * ndim, np.ones((1,) * ndim, bool))))
