"""Every template at every pixel, without the matrix."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from saddlery.arrays import Floats, Indices, Shape, as_shape, ranges, real_array, require_type
from saddlery.errors import InputError
from saddlery.operators.base import Operator
from saddlery.operators.runs import Runs


class TemplateRuns(NamedTuple):
    """Horizontal runs of equal value, from each template's centre. Template k has offsets[k]:offsets[k + 1]."""

    offsets: Indices
    rows: Indices
    spans: Indices
    weights: Floats


def _checked(template: ArrayLike, index: int) -> Floats:
    array = real_array(template, f"template {index}")
    if array.ndim != 2:
        raise InputError(f"template {index} must be 2-D, but its shape is {array.shape}; give a list of them")
    if not array.any():
        raise InputError(f"template {index} is {'all zero' if array.size else 'empty'}")
    return array


def _cropped(template: Floats, shape: Shape) -> Floats:
    """The template without the parts that can never lie on the image, and with its centre kept."""
    useful = [slice(max(n // 2 - m + 1, 0), n // 2 + m) for n, m in zip(template.shape, shape, strict=True)]
    return template[tuple(useful)]


def _runs_of(template: Floats) -> tuple[Indices, Indices, Floats]:
    framed = np.zeros((template.shape[0], template.shape[1] + 2))
    framed[:, 1:-1] = template
    rows, cuts = np.nonzero(framed[:, 1:] != framed[:, :-1])
    weights = framed[rows, cuts + 1]
    opening = np.flatnonzero(weights)
    spans = np.stack([cuts[opening], cuts[opening + 1]], axis=1)
    return rows[opening] - template.shape[0] // 2, spans - template.shape[1] // 2, weights[opening]


class TemplateBank(Operator):
    """Paints x[k, row, column] times template k, with its centre pixel, shape // 2, on (row, column).

    What falls outside the image is ignored. The adjoint correlates an image with every template.
    """

    restrictable = True

    def __init__(self, templates: Iterable[ArrayLike], shape: Shape) -> None:
        self.output_shape = as_shape(shape, "the image's shape")
        if len(self.output_shape) != 2:
            raise InputError(f"the image must be 2-D, but its shape is {self.output_shape}")
        require_type(templates, Iterable, "templates", "a list of 2-D arrays")
        self._given = [_checked(template, k) for k, template in enumerate(templates)]
        self.templates = tuple(_cropped(template, self.output_shape) for template in self._given)
        if not self.templates:
            raise InputError("the list of templates is empty")
        self.input_shape = (len(self.templates), *self.output_shape)
        self.reach = tuple(max(t.shape[axis] // 2 for t in self.templates) for axis in (0, 1))
        self.areas = np.array([np.abs(t).sum() for t in self.templates])

    def arguments(self) -> dict[str, Any]:
        return {"templates": self._given, "shape": self.output_shape}

    @cached_property
    def runs(self) -> TemplateRuns:
        rows, spans, weights = zip(*map(_runs_of, self.templates), strict=True)
        offsets = np.cumsum([0, *map(len, rows)])
        return TemplateRuns(offsets, np.concatenate(rows), np.concatenate(spans), np.concatenate(weights))

    def wrapped(self, shape: Shape) -> Floats:
        """The templates in periodic frames of `shape`, each with its centre at the origin."""
        frames = np.zeros((len(self.templates), *shape))
        for frame, template in zip(frames, self.templates, strict=True):
            frame[np.ix_(*(np.arange(n) - n // 2 for n in template.shape))] = template
        return frames

    @property
    def _frame(self) -> Shape:
        return tuple(-(-(n + reach) // 16) * 16 for n, reach in zip(self.output_shape, self.reach, strict=True))

    @cached_property
    def _spectra(self) -> NDArray[np.complex128]:
        return np.fft.rfft2(self.wrapped(self._frame))

    def apply(self, x: Floats) -> Floats:
        spectrum = (np.fft.rfft2(x, self._frame) * self._spectra).sum(axis=0)
        return np.fft.irfft2(spectrum, self._frame)[: x.shape[1], : x.shape[2]]

    def adjoint(self, v: Floats) -> Floats:
        spectra = np.fft.rfft2(v, self._frame) * self._spectra.conj()
        return np.fft.irfft2(spectra, self._frame)[:, : v.shape[0], : v.shape[1]]

    def norm_bound(self) -> float:
        """No frequency response of a template exceeds its area, and clipping only lowers the norm."""
        return math.hypot(*self.areas)

    def absolute_sums(self, row_weights: Floats, column_weights: Floats) -> tuple[Floats, Floats]:
        """Upper bounds, which are exact away from the border when the weights are even."""
        columns = np.broadcast_to(self.areas[:, None, None] * row_weights.max(), self.input_shape)
        return np.full(self.output_shape, self.areas.sum() * column_weights.max()), columns

    def restrict(self, columns: Indices) -> Runs:
        height, width = self.output_shape
        template, row, column = np.unravel_index(columns.ravel(), self.input_shape)
        counts = np.diff(self.runs.offsets)[template]
        picked, offsets = ranges(self.runs.offsets[template], counts)
        rows = self.runs.rows[picked] + np.repeat(row, counts)
        spans = self.runs.spans.take(picked, axis=0) + np.repeat(column, 2 * counts).reshape(-1, 2)
        spans = spans.clip(0, width) + np.repeat(rows * width, 2).reshape(-1, 2)
        spans[(rows < 0) | (rows >= height)] = 0
        lines = np.arange(height + 1) * width
        return Runs(offsets, spans, self.runs.weights[picked], lines, columns.shape, self.output_shape)

    def to_sparse(self) -> sparse.csc_array:
        return self.restrict(np.arange(self.input_size)).to_sparse()

    @cached_property
    def cell(self) -> int:
        """Nearby placements are near copies, so a working set takes one from each square of this side."""
        return max(3, round(math.sqrt(self.areas.min()) / 4.2))

    @cached_property
    def cells(self) -> Shape:
        return tuple(-(-n // self.cell) for n in self.output_shape)

    def cell_of(self, columns: Indices) -> Indices:
        row, column = np.divmod(columns % self.output_size, self.output_shape[1])
        return np.asarray(row // self.cell * self.cells[1] + column // self.cell)

    def best_in_cells(self, columns: Indices, scores: Floats) -> tuple[Indices, Floats]:
        """The column with the highest score in each cell that has one, and that score."""
        cell = self.cell_of(columns)
        best, winner = np.zeros(math.prod(self.cells)), np.zeros(math.prod(self.cells), np.intp)
        np.maximum.at(best, cell, scores)
        winning = scores == best[cell]
        winner[cell[winning]] = columns[winning]
        return winner[best > 0], best[best > 0]

    def shortlist(self, columns: Indices, scores: Floats, held: int) -> Indices:
        """The best column of each cell, unless a neighbouring cell has one that is far better."""
        columns, scores = self.best_in_cells(columns, scores)
        row, column = np.divmod(self.cell_of(columns), self.cells[1])
        grid = np.zeros(np.add(self.cells, 2))
        grid[row + 1, column + 1] = scores
        nearby = np.max([grid[row + i, column + j] for i in range(3) for j in range(3)], axis=0)
        return np.extract(scores >= 0.2 * nearby, columns)
