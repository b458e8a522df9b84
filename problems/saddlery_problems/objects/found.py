"""What `find_objects` returns: whole masks, a label image and a table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery import Result
from saddlery.arrays import Floats, Shape
from saddlery_problems.objects.filters import depths
from saddlery_problems.objects.geometry import Runs, geometries
from saddlery_problems.objects.pieces import Mask, Piece

_POWERS = {"area": 2, "volume": 3}


def geometry(piece: Piece, sides: Floats) -> dict[str, float]:
    """Position and size, where a pixel has these sides."""
    return geometries([piece], Runs.of([piece]), sides)[0]


def physical_columns(measured: dict[str, float], unit: str) -> dict[str, float]:
    """A geometry in `unit`, under the table's names. Its angles take the place of those in pixels."""
    return {
        name if name in ("angle", "tilt") else f"{name}_{unit}{_POWERS.get(name, '')}": size
        for name, size in measured.items()
    }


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
            depth[window] += patch & (depth[window] < 2)
        return depth

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """0 is the background. A shared pixel goes to the object in which it lies deepest."""
        labels, deepest = np.zeros(self.shape, np.int32), np.zeros(self.shape, np.float32)
        sharing = []
        for number, piece in enumerate(self.pieces, 1):
            window, patch = piece.within(self.shape)
            if ((self._depth[window] > 1) & patch).any():
                sharing.append(number)
            else:
                np.copyto(labels[window], number, where=patch)
        for k, depth in depths([self.pieces[number - 1].mask for number in sharing], self.spacing):
            window, inside = Piece(self.pieces[sharing[k] - 1].corner, depth / depth.max()).within(self.shape)
            held, best = labels[window], deepest[window]
            np.copyto(held, sharing[k], where=(inside > best) | ((inside == best) & (held > sharing[k]) & (best > 0)))
            np.maximum(best, inside, out=best)
        return labels

    def _rows(self, pieces: list[Piece]) -> list[dict[str, Any]]:
        runs = Runs.of(pieces)
        in_pixels = geometries(pieces, runs, np.ones(len(self.shape)))
        in_units = geometries(pieces, runs, np.array(self.spacing)) if self.spacing else [{}] * len(pieces)
        least, greatest = runs.span()
        at_ends, rows = (least <= 0) | (greatest >= np.subtract(self.shape, 1)), []
        for k, (piece, physical) in enumerate(zip(pieces, in_units, strict=True)):
            window, patch = piece.within(self.shape)
            row, values = {"id": k + 1, **in_pixels[k], "shape": self.settings["shape"]}, self.image[window][patch]
            row["intensity"] = float(values.sum(dtype=float)) / len(values)
            row["hidden"] = int(np.count_nonzero(self._depth[window][patch] > 1)) / len(values)
            row["border"] = bool(at_ends[k].any())
            rows.append(row | physical_columns(physical, self.unit))
        return rows

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each object. `pandas.DataFrame(objects.table)` takes it."""
        return self._rows(self.pieces) if self.pieces else []

    @property
    def columns(self) -> list[str]:
        """The table's, also when it is empty."""
        ndim = len(self.shape)
        return list(self._rows([Piece((0,) * ndim, np.ones((1,) * ndim, bool))])[0])
