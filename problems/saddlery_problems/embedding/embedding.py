"""`embed`: the piecewise flat embedding of any graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from saddlery import EmbeddingProblem, EnergyResult, InputError, Sequel, deadline, solve
from saddlery.arrays import Floats, Indices, require_count
from saddlery.embedding.graphs import by_first_appearance
from saddlery.threads import single_threaded


@dataclass(frozen=True, eq=False)
class Embedding:
    problem: EmbeddingProblem
    result: EnergyResult

    @property
    def embedding(self) -> Floats:
        """Y, shaped (nodes, dim), or (rows, columns, dim) for a grid."""
        return np.asarray(self.result.x)

    @property
    def energy(self) -> float:
        return self.result.energy

    @property
    def violation(self) -> float:
        """The largest entry of |YᵀDY - I|."""
        return self.result.violation

    @cached_property
    def weights(self) -> Floats:
        """The published factor for each channel y: over its range, and over the root of |My|₁ / |D^½y|.

        A channel whose steps lie on weak pairs then counts for more.
        """
        graph, Y = self.problem.graph_of(self.result.point), self.result.point["values"]
        ratios = graph.energies(Y) / np.maximum(np.sqrt(graph.degrees @ Y**2), 1e-12)
        spans = np.ptp(Y, axis=0)
        alive = spans > 1e-4 * spans.max()  # `bregman` can shrink a channel to rounding errors
        return np.where(
            alive, self.problem.unit / np.maximum(spans * np.sqrt(ratios + (1e-6 * ratios.max() or 1)), 1e-300), 0.0
        )

    def labels(self, k: int) -> Indices:
        """k clusters of the nodes, numbered as they first appear: k-means on the plateaus, by their degrees."""
        from saddlery_problems.embedding.baselines import k_means

        require_count(k, "k")
        point, graph = self.result.point, self.problem.graph_of(self.result.point)
        Y, owners = point["values"], point.get("pieces", slice(None))
        if k > (most := len(np.unique(np.round(Y / np.abs(Y).max(), 9), axis=0))):
            raise InputError(f"k is {k}, but the embedding has only {most} different points; raise dim")
        with single_threaded():
            clusters = k_means(Y / np.abs(Y).max(), graph.degrees / graph.degrees.max(), k, self.problem.seed, tries=5)
        return by_first_appearance(clusters[owners]).reshape(self.problem.graph.shape)


@deadline.timed
def embed(
    affinity: Any,
    dim: int = 4,
    *,
    start: ArrayLike | None = None,
    pieces: ArrayLike | None = None,
    p: float = 1.0,
    seed: int = 0,
    **options: Any,
) -> Embedding:
    """Give each node of a graph `dim` coordinates that are constant on tightly knit sets and step between them.

    The arguments are those of `EmbeddingProblem`. `options` go to `solve`: `solver`, `backend`, `checkpoint` and so on.
    """
    problem = EmbeddingProblem(affinity, dim, start, pieces, p, seed)
    with single_threaded():
        return Embedding(problem, solve(problem, sequel=Sequel("embedding", {}), **options))
