"""The embedding problem, as data."""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from saddlery import limits
from saddlery.arrays import Floats, Indices, real_array
from saddlery.embedding.graphs import Graph, GridGraph, SparseGraph, renumbered
from saddlery.embedding.spectral import centred, orthonormalised, rough_eigenmaps, starting_eigenmaps
from saddlery.energy import Assessment, Candidate, EnergyProblem
from saddlery.errors import InputError

_GRID_ARGUMENTS = "weights", "offsets", "loop"
_MOST_PAIRS = 60_000
"""Between pieces. Without locality, pieces of the usual size would all touch each other."""


def as_graph(affinity: Any) -> Graph:
    """A dictionary holds a `GridGraph`'s arguments, which is how a checkpoint stores one."""
    if isinstance(affinity, Graph):
        return affinity
    return GridGraph(**affinity) if isinstance(affinity, dict) else SparseGraph(affinity)


def piece_means(Y: Floats, pieces: Indices, degrees: Floats) -> Floats:
    totals = np.stack([np.bincount(pieces, degrees * y) for y in Y.T], axis=1)
    return np.asarray(totals / np.bincount(pieces, degrees)[:, None])


class EmbeddingProblem(EnergyProblem):
    """Minimise the sum over pairs of W_ij |Y_i - Y_j|₁^p, subject to YᵀDY = I, where D holds the row sums of W.

    Y has one row a node and `dim` columns, each with a degree-weighted mean of zero. The violation is the largest
    entry of |YᵀDY - I|.

    Args:
        affinity: W, as a symmetric matrix, sparse or dense, or as a `GridGraph`.
        start: Where solvers begin, with one row for each node or for each of `pieces`. By default, the Laplacian
            eigenmaps of the graph of pieces, which also complete a start whose columns are not independent.
        pieces: A whole number for each node. The fast solver begins with one value for the nodes that share one.
            By default they grow along pairs that are heavy and, in a matrix, near in rough eigenmaps.
        p: Above 0 and at most 1. Below 1, small differences cost more, and the result is flatter.
        seed: For the eigenmaps.
    """

    def __init__(
        self,
        affinity: Any,
        dim: int = 4,
        start: ArrayLike | None = None,
        pieces: ArrayLike | None = None,
        p: float = 1.0,
        seed: int = 0,
    ) -> None:
        limits.DIM.require(dim, "dim")
        limits.SEED.require(seed, "seed")
        limits.EXPONENT.require(p, "p")
        self.graph, self.dim, self.p, self.seed = as_graph(affinity), int(dim), float(p), int(seed)
        size = self.graph.size
        if dim >= (tied := size - int(self.graph.isolated.sum())):
            nodes = f"{tied} nodes" + " with a weight" * (tied < size)
            raise InputError(f"dim is {dim}, but a graph of {nodes} allows at most {tied - 1}")
        self._pieces = None if pieces is None else self._checked_pieces(np.asarray(pieces))
        self.start = None if start is None else self._checked_start(start)
        self._contractions: list[tuple[Indices, SparseGraph]] = []

    def _checked_start(self, start: ArrayLike) -> Floats:
        Y, shapes = real_array(start, "start"), [(self.graph.size, self.dim), (*self.graph.shape, self.dim)]
        if Y.shape not in shapes + ([] if self._pieces is None else [(self._pieces.max() + 1, self.dim)]):
            raise InputError(f"start has shape {Y.shape}, but the graph and dim need {shapes[1]}")
        return Y

    def starting_at(self, start: ArrayLike) -> Self:
        """The same problem from another start. The two share their pieces, and the pass over the graph for those."""
        self.contracted(self.pieces)
        other = copy.copy(self)
        other.start = self._checked_start(start)
        return other

    def _checked_pieces(self, pieces: Any) -> Indices:
        if pieces.dtype.kind not in "iu" or pieces.shape not in (self.graph.shape, (self.graph.size,)):
            raise InputError(f"pieces must be whole numbers of shape {self.graph.shape}, one for each node")
        numbered = renumbered(pieces.astype(np.intp))
        if numbered.max() < self.dim:
            raise InputError(f"dim is {self.dim}, but {numbered.max() + 1} pieces allow at most {numbered.max()}")
        return numbered

    def arguments(self) -> dict[str, Any]:
        graph = self.graph
        stored = graph.given if isinstance(graph, SparseGraph) else {k: vars(graph)[k] for k in _GRID_ARGUMENTS}
        settings = {"dim": self.dim, "p": self.p, "seed": self.seed}
        return {"affinity": stored, "start": self.start, "pieces": self._pieces, **settings}

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"Y": (*self.graph.shape, self.dim)}

    @property
    def unit(self) -> float:
        """Solvers work on `graph`, where a point's values are Y times this."""
        return float(np.sqrt(self.graph.scale))

    @cached_property
    def pieces(self) -> Indices:
        """Each node's piece at the start."""
        if self._pieces is not None:
            return self._pieces
        graph, tied = self.graph, int((~self.graph.isolated).sum())
        if (least := min(round(tied**0.35 / 2.6), tied // (40 * self.dim))) <= 1:
            return np.arange(graph.size)
        # Where weights tie, as in an unweighted graph, they do not tell which pairs lie within a cluster.
        places = rough_eigenmaps(graph, self.dim, self.seed) if isinstance(graph, SparseGraph) else None
        while (pieces := graph.pieces(least, places)).max() < graph.size - tied + 4 * self.dim and least > 1:
            least //= 2
        while places is not None and pieces.max() > 80 * self.dim and self.contracted(pieces).pair_count > _MOST_PAIRS:
            if (coarser := graph.pieces(least := 2 * least, places)).max() < 20 * self.dim:
                break
            pieces = coarser
        return pieces

    def contracted(self, pieces: Indices) -> SparseGraph:
        """The last two are kept, so that a solver and the run loop share one pass over the graph."""
        for known, graph in self._contractions:
            if known is pieces:
                return graph
        self._contractions = [(pieces, graph := self.graph.contracted(pieces)), *self._contractions[:1]]
        return graph

    def _completed(self, Y: Floats, degrees: Floats, rows: Any) -> Floats:
        """Y, centred, with eigenmaps in the directions that it lacks."""
        Y = centred(Y / (np.abs(Y).max() or 1.0), degrees)
        squares, V = np.linalg.eigh(Y.T @ (degrees[:, None] * Y))
        if not (lacking := squares <= max(1e-10 * squares[-1], 1e-20 * degrees.sum())).any():
            return Y
        kept = Y @ (V[:, ~lacking] / np.sqrt(squares[~lacking]))
        graph = self.contracted(self.pieces)
        spare = (starting_eigenmaps(graph, self.dim, self.seed) * ~graph.isolated[:, None])[rows]
        if not lacking.all():
            spare -= kept @ (kept.T @ (degrees[:, None] * spare))
            spare = spare @ np.linalg.eigh(spare.T @ (degrees[:, None] * spare))[1][:, -lacking.sum() :]
            spare = kept @ V[:, ~lacking].T + spare @ V[:, lacking].T
        return np.asarray(spare)

    def first_point(self, on_pieces: bool) -> Floats:
        """The start, made feasible, with a row for each piece or for each node."""
        size, degrees = self.graph.size, self.graph.degrees
        Y = np.zeros((self.pieces.max() + 1, self.dim)) if self.start is None else self.start.reshape(-1, self.dim)
        is_by_node = self.start is not None and len(Y) == size
        if on_pieces:
            Y = piece_means(Y, self.pieces, degrees) if is_by_node else Y
            degrees = self.contracted(self.pieces).degrees
        elif not is_by_node:
            Y = Y[self.pieces]
        return orthonormalised(self._completed(Y, degrees, slice(None) if on_pieces else self.pieces), degrees)

    def _rows(self, Y: ArrayLike) -> Floats:
        if (given := real_array(Y, "Y")).shape[:-1] not in (self.graph.shape, (self.graph.size,)):
            raise InputError(f"Y has shape {given.shape}, but the graph needs {self.shapes['Y']}")
        return given.reshape(self.graph.size, -1)

    def energy(self, Y: ArrayLike) -> float:
        return self.graph.scale * self.graph.energy(self._rows(Y), self.p)

    def orthonormalised(self, Y: ArrayLike) -> Floats:
        """The nearest feasible point."""
        return orthonormalised(self._rows(Y), self.graph.degrees).reshape(np.shape(Y)) / self.unit

    def graph_of(self, point: Candidate) -> Graph:
        """The graph whose nodes the rows of the point's values stand for."""
        if (pieces := point.get("pieces")) is None:
            return self.graph
        if pieces.shape != (self.graph.size,) or not 0 <= pieces.min() <= pieces.max() < self.graph.size:
            raise ValueError("its pieces do not fit its graph")  # compiled loops do not test their indices
        return self.contracted(pieces)

    def assess(self, point: Candidate) -> Assessment:
        graph, Y = self.graph_of(point), point["values"]
        if Y.shape != (graph.size, self.dim):
            raise ValueError("its values do not fit its graph")
        violation = np.abs(Y.T @ (graph.degrees[:, None] * Y) - np.eye(self.dim)).max()
        return Assessment(graph.energy(Y, self.p) * self.unit ** (2 - self.p), float(violation))

    def answer(self, point: Candidate) -> Floats:
        Y = point["values"][point["pieces"]] if "pieces" in point else point["values"]
        return np.reshape(Y / self.unit, self.shapes["Y"])
