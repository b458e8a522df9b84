"""The spectral methods that piecewise flat embedding is compared with, on ARPACK and scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans
from sklearn.cluster._spectral import discretize  # the public entry finds the eigenvectors anew for each k

from saddlery import EmbeddingProblem, InputError
from saddlery.arrays import Floats, Indices, require_count
from saddlery.embedding import spectral

_VECTORS = 16
_ONE_FIT_AT_A_TIME = Lock()
"""`KMeans` limits the process's BLAS threads, and two fits that overlap can leave that limit in place."""


def k_means(points: Floats, sizes: Floats | Indices, k: int, seed: int = 0, tries: int = 3) -> Indices:
    """`sizes` are the points' weights."""
    with _ONE_FIT_AT_A_TIME:
        return np.asarray(KMeans(k, n_init=tries, random_state=seed % 2**32).fit(points, sample_weight=sizes).labels_)


@dataclass(frozen=True, eq=False)
class Eigenmaps:
    """The lowest solutions of (D - W) y = λ D y after the constant one. Each method gives k clusters."""

    eigenvalues: Floats
    values: Floats
    """One row a piece."""
    pieces: Indices
    """Each node's piece, in the graph's shape."""
    seed: int

    @property
    def embedding(self) -> Floats:
        return self.values[self.pieces]

    def _clustered(self, k: int, most: int, cluster: Callable[[Indices], Indices]) -> Indices:
        require_count(k, "k")
        if k > most:
            raise InputError(f"k is {k}, but these eigenmaps allow at most {most}")
        return cluster(np.bincount(self.pieces.ravel()))[self.pieces]

    def sc(self, k: int) -> Indices:
        """Spectral clustering: k-means on the first 16 vectors."""
        return self._clustered(k, len(self.values), lambda n: k_means(self.values[:, :_VECTORS], n, k, self.seed))

    def wsc(self, k: int) -> Indices:
        """The same, with each vector divided by the root of its eigenvalue."""
        points = self.values / np.sqrt(self.eigenvalues + (1e-9 * self.eigenvalues[-1] or 1))
        return self._clustered(k, len(points), lambda n: k_means(points[:, :_VECTORS], n, k, self.seed))

    def ncut(self, k: int) -> Indices:
        """Yu and Shi's discretisation of the first k vectors, the constant one included."""
        vectors = np.column_stack([np.ones(len(self.values)), self.values])
        return self._clustered(
            k, vectors.shape[1], lambda n: discretize(vectors[:, :k], random_state=self.seed % 2**32)
        )


def eigenmaps(affinity: Any, dim: int = _VECTORS, *, pieces: ArrayLike | None = None, seed: int = 0) -> Eigenmaps:
    """Laplacian eigenmaps. With `pieces` they are constant on each, which is far quicker on an image."""
    problem = EmbeddingProblem(affinity, dim, pieces=pieces, seed=seed)
    graph = problem.graph if pieces is None else problem.contracted(problem.pieces)
    owners = np.arange(graph.size) if pieces is None else problem.pieces
    eigenvalues, values = spectral.eigenmaps(graph, dim, seed)
    return Eigenmaps(eigenvalues, values / problem.unit, owners.reshape(problem.graph.shape), seed)
