"""An image in small pieces of even colour, and the borders between them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse

from saddlery.arrays import Floats, Indices
from saddlery.embedding.graphs import disc_offsets, grown_pieces
from saddlery_problems.embedding.affinities import squared_distances
from saddlery_problems.embedding.photos import Planes


@dataclass(frozen=True, eq=False)
class Mosaic:
    labels: NDArray[Any]
    """Each pixel's piece, from 0."""

    @classmethod
    def of(cls, lab: Planes) -> Self:
        """About 1,600 pieces at the working size, and single pixels in a tiny image."""
        shape, offsets = lab.shape[1:], disc_offsets(1)
        squares, _ = squared_distances(ndimage.gaussian_filter(lab, (0, 0.7, 0.7), radius=2), offsets)
        index = np.arange(lab[0].size).reshape(shape)
        first, second = (np.concatenate([a.ravel(), b.ravel()]) for a, b in _sides(index))
        costs = np.concatenate([squares[0, :, :-1].ravel(), squares[1, :-1].ravel()])
        least = round(math.sqrt(index.size) / 16)
        return cls(grown_pieces(first, second, np.sqrt(costs) * 400, index.size, least).reshape(shape))

    @cached_property
    def areas(self) -> Indices:
        return np.bincount(self.labels.ravel())

    @cached_property
    def cracks(self) -> tuple[Indices, Indices, Indices]:
        """For each pair of touching pixels in different pieces: their flat indices, and the number of their border."""
        labels, width = self.labels, self.labels.shape[1]
        across, down = np.zeros((2, *labels.shape), bool)
        across[:, :-1], down[:-1] = labels[:, :-1] != labels[:, 1:], labels[:-1] != labels[1:]
        left, upper = np.flatnonzero(across), np.flatnonzero(down)
        first, second = np.concatenate([left, upper]), np.concatenate([left + 1, upper + width])
        a, b = labels.ravel()[first], labels.ravel()[second]
        keys = np.minimum(a, b).astype(np.intp) * len(self.areas) + np.maximum(a, b)
        return first, second, np.unique(keys, return_inverse=True)[1]

    @cached_property
    def borders(self) -> tuple[Indices, Indices, Indices]:
        """The two pieces and the length of each."""
        first, second, border = self.cracks
        lengths = np.bincount(border)
        ends = np.empty((len(lengths), 2), np.intp)
        ends[border] = self.labels.ravel()[np.stack([first, second], axis=1)]
        return ends.min(axis=1), ends.max(axis=1), lengths

    def averaging(self, weights: Floats, own: Floats) -> sparse.csr_array:
        """The matrix that averages over each piece and its neighbours, with a weight for each border and piece."""
        a, b, _ = self.borders
        nodes = np.arange(len(own))
        rows, entries = np.concatenate([a, b, nodes]), np.concatenate([weights, weights, own])
        return sparse.csr_array((entries / np.bincount(rows, entries)[rows], (rows, np.concatenate([b, a, nodes]))))


def _sides(index: Indices) -> list[tuple[Indices, Indices]]:
    """The earlier pixels of the pairs across and down, and then the later ones."""
    return [(index[:, :-1], index[:-1]), (index[:, 1:], index[1:])]
