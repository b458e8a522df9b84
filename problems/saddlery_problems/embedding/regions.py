"""From coordinates to k clusters: Ward's merging of neighbours, cut at any k."""

from dataclasses import dataclass
from typing import Self

import higra
import numpy as np

from saddlery.arrays import Floats, Indices
from saddlery.embedding.graphs import by_first_appearance


@dataclass(frozen=True, eq=False)
class Merges:
    """A binary tree over n leaves. Node n + i is made by merge i."""

    parents: Indices
    costs: Floats
    """What each merge adds to the sum of squared distances from the clusters' means, as a share of the whole sum."""

    @classmethod
    def of(cls, points: Floats, sizes: Indices, first: Indices, second: Indices) -> Self:
        """Only clusters that a pair (first, second) joins can merge, so the pairs must connect all points."""
        if len(points) == 1:
            return cls(np.zeros(1, np.intp), np.zeros(0))
        graph = higra.UndirectedGraph(len(points))
        graph.add_edges(first, second)
        tree, costs = higra.binary_partition_tree_ward_linkage(graph, points, sizes.astype(float), "none")
        return cls(tree.parents(), costs[len(points) :] / (costs.sum() or 1))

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
