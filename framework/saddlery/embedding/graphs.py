"""Weighted graphs, as a sparse matrix or as planes over an image, and their contraction to pieces.

`passes` is imported where it is used, because Numba takes a third of a second to load.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from saddlery.arrays import Floats, Indices, Shape, real_array, require_number
from saddlery.errors import InputError
from saddlery.operators.window import Region, overlap

if TYPE_CHECKING:
    from saddlery.embedding.passes import Links

_LEAST_DEGREE = 1e-12
"""Of the greatest. An isolated node has this, so that every linear system has one solution."""


def renumbered(labels: NDArray[Any]) -> Indices:
    """Flat labels from 0, in the same order and with none left out."""
    flat = labels.ravel()
    if flat.min() < 0 or flat.max() > 16 * flat.size:
        return np.unique(flat, return_inverse=True)[1]
    return np.asarray((np.cumsum(np.bincount(flat) > 0) - 1)[flat])


def by_first_appearance(labels: Indices) -> Indices:
    _, firsts, ranks = np.unique(labels, return_index=True, return_inverse=True)
    return np.asarray(firsts.argsort().argsort()[ranks])


def grown_pieces(first: Indices, second: Indices, costs: NDArray[Any], size: int, least: int) -> Indices:
    """Join pairs, the cheapest first, while one side has under `least` nodes. Costs are rounded to 16 bits."""
    from saddlery.embedding import passes

    # Ties are scattered, since in their own order one piece would swallow a whole row of equal pairs.
    scatter = (np.arange(len(costs), dtype=np.uint32) * np.uint32(2654435761)) >> 28
    order = np.argsort(costs.clip(0, 65500).astype(np.uint16) + scatter.astype(np.uint16), kind="stable")
    return passes.joined(first[order], second[order], size, least)


class Graph(ABC):
    """Symmetric weights W >= 0 between nodes."""

    shape: Shape
    """That of an array with one entry a node."""
    degrees: Floats
    """The row sums of W, flat."""
    scale = 1.0
    """The user's weights are W times this."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def isolated(self) -> NDArray[np.bool_]:
        return np.asarray(self.degrees <= 2 * _LEAST_DEGREE * self.degrees.max())

    @property
    @abstractmethod
    def links(self) -> Links: ...

    @property
    @abstractmethod
    def pair_count(self) -> int:
        """At most this many pairs have a weight."""

    @abstractmethod
    def between(self) -> sparse.csr_array:
        """W without its diagonal."""

    @abstractmethod
    def nearest_pairs(self) -> tuple[Indices, Indices, NDArray[Any]]:
        """The two ends and the weights of the pairs along which pieces grow."""

    @abstractmethod
    def jumps(self, Y: Floats) -> Iterator[tuple[NDArray[Any], Floats]]:
        """The pairs in batches: their weights, and |Y_i - Y_j| with the channel as its first axis."""

    def energies(self, Y: Floats) -> Floats:
        """The sum over pairs of w |y_i - y_j| for each column y of Y."""
        return np.asarray(sum(np.tensordot(sizes, weights, weights.ndim) for weights, sizes in self.jumps(Y)))

    def energy(self, Y: Floats, p: float) -> float:
        return sum(float(np.vdot(weights, sizes.sum(axis=0) ** p)) for weights, sizes in self.jumps(Y))

    def to_sparse(self) -> sparse.csr_array:
        """W."""
        between = self.between()
        return between + sparse.diags_array(np.maximum(self.degrees - between.sum(axis=1), 0))

    def contracted(self, pieces: Indices) -> SparseGraph:
        """One node for each piece, numbered from 0. Weights between pieces add up, and so do degrees."""
        from saddlery.embedding import passes

        count = int(pieces.max()) + 1
        order = np.argsort(pieces.astype(np.min_scalar_type(count)), kind="stable")  # in linear time up to 16 bits
        half = sparse.csr_array(passes.cuts(self.links, pieces, order, count), shape=(count, count))
        return SparseGraph.made_of(half + half.T, np.bincount(pieces, self.degrees).astype(float))

    def pieces(self, least: int, places: Floats | None = None) -> Indices:
        """Connected pieces of at least this many nodes where possible.

        Pairs join in the order of their weights or, with a row of `places` for each node, of distance over weight.
        """
        first, second, weights = self.nearest_pairs()
        if not len(weights):
            return np.arange(self.size)
        weakness = np.log(weights.max()) - np.log(weights)
        if places is None:
            return grown_pieces(first, second, 6000 * np.sqrt(weakness), self.size, least)
        distances = np.sqrt(sum((y[first] - y[second]) ** 2 for y in places.T)) / np.abs(places).max()
        return grown_pieces(first, second, 1000 * (np.log(distances + 1e-9) + weakness + 21), self.size, least)


def _floored(degrees: Floats) -> Floats:
    return degrees.clip(_LEAST_DEGREE * float(degrees.max()))


class SparseGraph(Graph):
    """From a square matrix, sparse or dense. Its diagonal counts in the degrees alone.

    `given` is that matrix, and the graph has it divided by `scale`, its largest entry.
    """

    def __init__(self, weights: Any) -> None:
        given = weights if sparse.issparse(weights) else real_array(weights, "the affinity matrix")
        if given.ndim != 2 or given.shape[0] != given.shape[1] or not given.shape[0]:
            raise InputError(f"the affinity matrix must be square and not empty; its shape is {given.shape}")
        entries = sparse.coo_array(given)  # as floats before repeated ones add up
        W = sparse.csr_array(
            (real_array(entries.data, "the affinity matrix").copy(), entries.coords), shape=given.shape
        )
        if (least := W.data.min(initial=0)) < 0:
            raise InputError(f"the affinity matrix has negative weights, down to {least:g}")
        if (skew := abs(W - W.T)).max() > 1e-6 * W.max():
            i, j = np.unravel_index(skew.argmax(), W.shape)
            raise InputError(
                f"the affinity matrix is not symmetric: [{i}, {j}] is {W[i, j]:g} and [{j}, {i}] is {W[j, i]:g}; "
                "(W + W.T) / 2 is"
            )
        if not W.count_nonzero():
            raise InputError("the affinity matrix is all zero")
        self.given = W / 2 + W.T / 2
        self.scale, W = float(self.given.max()), self.given.copy()
        # Ties decide the answer on a symmetric graph. In units of 2⁻⁴⁰, a multiple of W has the very same ones.
        fractions, exponents = np.frexp(W.data / self.scale)
        W.data = np.ldexp(np.round(fractions * 2**40), exponents - 40)
        self._hold(W - sparse.diags_array(W.diagonal()), _floored(W.sum(axis=1)))

    @classmethod
    def made_of(cls, between: sparse.csr_array, degrees: Floats) -> SparseGraph:
        """From parts that are known to be sound."""
        graph = cls.__new__(cls)
        graph._hold(between, degrees)
        return graph

    def _hold(self, between: sparse.csr_array, degrees: Floats) -> None:
        between.eliminate_zeros()
        self._between, self.degrees, self.shape = between, degrees, degrees.shape

    @cached_property
    def links(self) -> Links:
        from saddlery.embedding.passes import Links

        W, no_planes = self._between, np.zeros((0, 0), np.float32)
        return Links(no_planes, np.zeros(0, np.intp), W.indptr.astype(np.intp), W.indices.astype(np.intp), W.data)

    @cached_property
    def pairs(self) -> tuple[Indices, Indices, Floats]:
        """The lower node, the higher one and the weight."""
        upper = sparse.triu(self._between, 1, "coo")
        return upper.row.astype(np.intp), upper.col.astype(np.intp), upper.data

    @property
    def pair_count(self) -> int:
        return int(self._between.nnz // 2)

    def between(self) -> sparse.csr_array:
        return self._between

    def nearest_pairs(self) -> tuple[Indices, Indices, Floats]:
        return self.pairs

    def jumps(self, Y: Floats) -> Iterator[tuple[Floats, Floats]]:
        first, second, weights = self.pairs
        yield weights, np.abs(Y.take(first, axis=0) - Y.take(second, axis=0)).T


def disc_offsets(radius: float) -> Indices:
    """The (row, column) steps to the later half of the pixels within this radius, the nearest first."""
    require_number(radius, "radius")
    if not 1 <= radius <= 20:
        raise InputError(f"radius must be from 1 to 20 pixels; got {radius:g}")
    steps = np.argwhere(np.ones((int(radius) + 1, 2 * int(radius) + 1))) - [0, int(radius)]
    steps = steps[((steps[:, 0] > 0) | (steps[:, 1] > 0)) & (np.hypot(*steps.T) <= radius)]
    return np.asarray(steps[np.argsort(np.hypot(*steps.T), kind="stable")])


class GridGraph(Graph):
    """weights[o, r, c] joins pixel (r, c) to (r, c) + offsets[o]; entries that point outside the image are ignored.

    Every offset leads to a later pixel: down, or right within a row. `loop` is each pixel's weight to itself.
    The planes are held in float32 and never expanded to a list of edges, except by `bregman` and `to_sparse`.
    """

    def __init__(self, weights: ArrayLike, offsets: ArrayLike, loop: float = 0.0) -> None:
        require_number(loop, "loop")
        given, steps = np.asarray(weights), np.asarray(offsets)
        if given.ndim != 3 or not given.size or given.dtype.kind not in "buif" or steps.shape != (len(given), 2):
            raise InputError(
                "a grid needs real weights shaped (offsets, rows, columns) and offsets shaped (offsets, 2); "
                f"got {given.shape} and {steps.shape}"
            )
        if steps.dtype.kind not in "iu" or not all(step > [0, 0] for step in steps.tolist()):
            raise InputError("each offset must be two whole numbers that lead down, or right within a row")
        self.shape, self.offsets, self.loop = given.shape[1:], steps.astype(np.intp), float(loop)
        self.weights, degrees = np.zeros(given.shape, np.float32), np.full(self.shape, self.loop)
        with np.errstate(over="ignore", invalid="ignore"):
            for plane, source, (here, there) in zip(self.weights, given, self._windows, strict=True):
                plane[here] = source[here]
                degrees[there] += plane[here]
                degrees += plane
        if not np.isfinite(degrees).all():
            raise InputError("the grid's weights must be finite, and within the range of float32")
        if (least := self.weights.min()) < 0:
            raise InputError(f"the grid has negative weights, down to {least:g}")
        if not degrees.any():
            raise InputError("the grid's weights are all zero")
        self.degrees = _floored(degrees.ravel())

    @property
    def _windows(self) -> list[tuple[Region, Region]]:
        return [overlap(self.shape, offset) for offset in self.offsets]

    @cached_property
    def links(self) -> Links:
        from saddlery.embedding.passes import Links

        planes, steps = self.weights.reshape(len(self.weights), -1), np.abs(self.offsets @ [self.shape[1], 1])
        return Links(planes, steps, np.zeros(self.size + 1, np.intp), np.zeros(0, np.intp), np.zeros(0))

    @property
    def pair_count(self) -> int:
        return self.weights.size

    def _pairs(self, chosen: Any) -> tuple[Indices, Indices, NDArray[Any]]:
        planes = self.links.planes[chosen]
        plane, first = np.nonzero(planes)
        return first, first + self.links.steps[chosen][plane], planes[plane, first]

    def between(self) -> sparse.csr_array:
        first, second, weights = self._pairs(slice(None))
        half = sparse.csr_array((weights.astype(float), (first, second)), shape=(self.size, self.size))
        return half + half.T

    def nearest_pairs(self) -> tuple[Indices, Indices, NDArray[Any]]:
        return self._pairs(np.argsort(np.hypot(*self.offsets.T), kind="stable")[:2])

    def jumps(self, Y: Floats) -> Iterator[tuple[NDArray[Any], Floats]]:
        channels = np.ascontiguousarray(Y.T).reshape(-1, *self.shape)
        for plane, (here, there) in zip(self.weights, self._windows, strict=True):
            yield plane[here], np.abs(channels[:, *here] - channels[:, *there])
