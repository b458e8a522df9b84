"""From coordinates to k clusters: Ward's merging of neighbours, cut at any k."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from saddlery.arrays import Floats, Indices
from saddlery.embedding.graphs import by_first_appearance
from saddlery.jit import jit


@jit()
def _ward(means: Floats, sizes: Floats, first: Indices, second: Indices) -> tuple[Indices, Floats]:
    """Changes its arguments. higra has this too, but takes half a second to import."""
    n, pairs = len(sizes), len(first)
    parents, nodes, costs = np.arange(2 * n - 1), np.arange(n), np.zeros(n - 1)
    prices, kept, gone = np.empty(pairs), -1, -1
    for merge in range(n - 1):
        best, e = 0, 0
        while e < pairs:
            if kept < 0 or (first[e] == kept) | (first[e] == gone) | (second[e] == kept) | (second[e] == gone):
                a, b = kept if first[e] == gone else first[e], kept if second[e] == gone else second[e]
                if a == b:
                    pairs -= 1
                    first[e], second[e], prices[e] = first[pairs], second[pairs], prices[pairs]
                    continue
                first[e], second[e], prices[e] = a, b, 0.0
                for c in range(means.shape[1]):
                    prices[e] += (means[a, c] - means[b, c]) ** 2 * (sizes[a] * sizes[b] / (sizes[a] + sizes[b]))
            best, e = e if prices[e] < prices[best] else best, e + 1
        kept, gone, costs[merge] = first[best], second[best], prices[best]
        sizes[kept] += sizes[gone]
        for c in range(means.shape[1]):
            means[kept, c] += (means[gone, c] - means[kept, c]) * (sizes[gone] / sizes[kept])
        parents[nodes[kept]] = parents[nodes[gone]] = n + merge
        nodes[kept] = n + merge
    return parents, costs


@dataclass(frozen=True, eq=False)
class Merges:
    """A binary tree over n leaves. Node n + i is made by merge i."""

    parents: Indices
    costs: Floats
    """What each merge adds to the sum of squared distances from the clusters' means, as a share of the whole sum."""

    @classmethod
    def of(cls, points: Floats, sizes: Indices, first: Indices, second: Indices) -> Self:
        """Only clusters that a pair (first, second) joins can merge, so the pairs must connect all points."""
        parents, costs = _ward(points.copy(), sizes.astype(float), first.copy(), second.copy())
        return cls(parents, costs / (costs.sum() or 1))

    @property
    def leaves(self) -> int:
        return len(self.costs) + 1

    def cut(self, k: int) -> Indices:
        """Each leaf's cluster, from 0 in the order of their first leaves."""
        nodes = np.arange(len(self.parents))
        tops = np.where(self.parents <= len(nodes) - k, self.parents, nodes)
        for _ in range(len(nodes).bit_length()):
            tops = tops[tops]
        return by_first_appearance(tops[: self.leaves])
