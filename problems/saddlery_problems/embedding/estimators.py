"""scikit-learn estimators for point data."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from saddlery import InputError
from saddlery.arrays import Floats, Indices, require_count
from saddlery.limits import DIM
from saddlery_problems.embedding.embedding import Embedding, embed


def _first_equals(X: Any) -> Indices:
    """For each row, the first one that equals it."""
    if sparse.issparse(X):
        rows = sparse.csr_array(X, copy=True)
        rows.sum_duplicates()
        rows.eliminate_zeros()
        keys = [rows.indices[a:b].tobytes() + rows.data[a:b].tobytes() for a, b in pairwise(rows.indptr)]
    else:
        keys = [(row + 0.0).tobytes() for row in X]  # the sum has no negative zero
    firsts: dict[bytes, int] = {}
    return np.array([firsts.setdefault(key, place) for place, key in enumerate(keys)])


class _OnGraph(BaseEstimator):  # type: ignore[misc]
    affinity: str
    n_neighbors: int
    gamma: float | None
    p: float
    solver: Any
    backend: Any
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.affinity == "precomputed"
        return tags

    def _validated(self, X: Any, reset: bool) -> Any:
        return validate_data(self, X, accept_sparse="csr", dtype=float, ensure_min_samples=1 + reset, reset=reset)

    def _graph(self, X: Any) -> Any:
        if self.affinity == "precomputed":
            return X
        if self.affinity not in ("nearest_neighbors", "rbf"):
            raise InputError(f"affinity must be nearest_neighbors, rbf or precomputed; got {self.affinity!r}")
        require_count(self.n_neighbors, "n_neighbors")
        self._neighbours = NearestNeighbors(n_neighbors=min(self.n_neighbors, X.shape[0] - 1)).fit(X)
        if self.affinity == "rbf":
            return rbf_kernel(X, gamma=self.gamma)
        # A Gaussian whose width follows the density (Zelnik-Manor and Perona, 2004).
        distances, others = self._neighbours.kneighbors()
        reach = distances[:, -1] + (1e-9 * distances.max() or 1)
        weights = np.exp(-np.minimum(distances**2 / (reach[:, None] * reach[others]), 10))
        rows = np.arange(len(others) + 1) * others.shape[1]
        W = sparse.csr_array((weights.ravel(), others.ravel(), rows), shape=(len(others),) * 2)
        return (W + W.T) / 2

    def _embedded(self, X: Any, dim: int) -> tuple[Embedding, Indices]:
        """The embedding, and each point's node in it. Equal points are one node, or they would be each other's only
        neighbours."""
        size = X.shape[0]
        firsts = _first_equals(X) if self.affinity == "nearest_neighbors" else np.arange(size)
        self._distinct, nodes = np.unique(firsts, return_inverse=True)
        DIM.require(dim, "the number of components")
        if len(self._distinct) <= min(dim, size - 1):
            raise InputError(
                f"{dim + 1} different points are needed, but the {size} samples hold {len(self._distinct)}"
            )
        self.affinity_matrix_ = W = self._graph(X if len(self._distinct) == size else X[self._distinct])
        if len(self._distinct) < size:
            pairs = sparse.coo_array(W)
            self.affinity_matrix_ = sparse.csr_array((pairs.data, self._distinct[np.array(pairs.coords)]), (size, size))
        seed = int(check_random_state(self.random_state).randint(2**31))
        found = embed(W, dim, p=self.p, seed=seed, solver=self.solver, backend=self.backend)
        self.embedding_, self.energy_, self.violation_ = found.embedding[nodes], found.energy, found.violation
        return found, nodes


class PiecewiseFlatEmbedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _OnGraph):  # type: ignore[misc]
    """Like `SpectralEmbedding`, but each cluster tends to one point. New points take their nearest neighbour's place.

    Args:
        affinity: "nearest_neighbors", "rbf" with `gamma`, or "precomputed" for X as the matrix of weights.
        p, solver, backend: As for `embed`.
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        affinity: str = "nearest_neighbors",
        n_neighbors: int = 10,
        gamma: float | None = None,
        p: float = 1.0,
        solver: Any = "auto",
        backend: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_components, self.affinity, self.n_neighbors, self.gamma = n_components, affinity, n_neighbors, gamma
        self.p, self.solver, self.backend, self.random_state = p, solver, backend, random_state

    def fit(self, X: Any, y: object = None) -> Self:
        self._embedded(self._validated(X, reset=True), self.n_components)
        self._n_features_out = self.n_components
        return self

    def fit_transform(self, X: Any, y: object = None) -> Floats:
        return self.fit(X).embedding_

    def transform(self, X: Any) -> Floats:
        """With "precomputed", X holds the weights to the fitted points, and the result is a weighted median."""
        check_is_fitted(self)
        X = self._validated(X, reset=False)
        if self.affinity != "precomputed":
            nearest = self._neighbours.kneighbors(X, 1, return_distance=False)[:, 0]
            return np.asarray(self.embedding_[self._distinct[nearest]])
        rows = sparse.csr_array(X)
        if rows.min() < 0 or not rows.sum(axis=1).all():
            raise InputError("each new point needs a weight above 0 to some fitted point, and none below 0")
        return np.array(
            [
                np.quantile(self.embedding_[row.indices], 0.5, axis=0, weights=row.data, method="inverted_cdf")
                for row in rows
            ]
        )


class PiecewiseFlatClustering(ClusterMixin, _OnGraph):  # type: ignore[misc]
    """Like `SpectralClustering`: k-means on a piecewise flat embedding with `n_components` channels.

    By default there is one channel less than clusters. The other arguments are those of `PiecewiseFlatEmbedding`.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        n_components: int | None = None,
        affinity: str = "nearest_neighbors",
        n_neighbors: int = 10,
        gamma: float | None = None,
        p: float = 1.0,
        solver: Any = "auto",
        backend: Any = "auto",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters, self.n_components = n_clusters, n_components
        self.affinity, self.n_neighbors, self.gamma = affinity, n_neighbors, gamma
        self.p, self.solver, self.backend, self.random_state = p, solver, backend, random_state

    def fit(self, X: Any, y: object = None) -> Self:
        X = self._validated(X, reset=True)
        require_count(self.n_clusters, "n_clusters")
        if self.n_clusters > X.shape[0]:
            raise InputError(f"n_clusters is {self.n_clusters}, but there are only {X.shape[0]} samples")
        dim = max(self.n_clusters - 1, 1) if self.n_components is None else self.n_components
        found, nodes = self._embedded(X, dim)
        self.labels_ = found.labels(self.n_clusters)[nodes]
        return self
