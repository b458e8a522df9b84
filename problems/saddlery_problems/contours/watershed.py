"""From edge strengths to a hierarchy on higra: the oriented watershed, merging by mean boundary, and aligned scales."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import higra as hg
import numpy as np
from PIL import Image

from saddlery.arrays import Floats, Indices
from saddlery_problems.contours.halfdiscs import ANGLES, Planes
from saddlery_problems.embedding.mosaics import Mosaic


class Dendrogram(NamedTuple):
    leaves: Indices
    """Each pixel's smallest region."""
    parents: Indices
    """For the leaves, and then for the merged regions. Parents follow their children, and the last is its own."""
    heights: Floats
    """Where each region forms. A parent is no lower than its children."""

    def parting(self, one: Indices, other: Indices) -> Floats:
        """The heights at which pairs of leaves join."""
        return np.asarray(self.heights[hg.Tree(self.parents).lowest_common_ancestor(one, other)])


def region_graph(count: int, first: Indices, second: Indices) -> Any:
    graph = hg.UndirectedGraph(count)
    graph.add_edges(first, second)
    return graph


def _on_cracks(strength: Planes) -> tuple[Any, Floats]:
    grid = hg.get_4_adjacency_graph(strength.shape)
    return grid, hg.weight_graph(grid, strength.astype(float), hg.WeightFunction.mean)


def basins(strength: Planes) -> Indices:
    """The watershed's regions, from 0."""
    return np.asarray(hg.labelisation_watershed(*_on_cracks(strength)).reshape(strength.shape) - 1)


def mean_boundary(oriented: Planes) -> Dendrogram:
    """owt-ucm: each arc of the watershed counts as far as it runs along the edge, and the weakest mean goes first."""
    grid, weights = _on_cracks(oriented.max(axis=0))
    normals = ANGLES[oriented.argmax(axis=0)].ravel()[grid.edge_list()[0]] + np.pi / 2
    tree, heights = hg.mean_pb_hierarchy(grid, weights, edge_orientations=normals)
    leaves = hg.CptRegionAdjacencyGraph.get_vertex_map(hg.CptHierarchy.get_leaf_graph(tree))
    return Dendrogram(leaves.reshape(oriented.shape[1:]), tree.parents().copy(), heights)


def aligned(scales: Sequence[Dendrogram]) -> Dendrogram:
    """As in MCG: each hierarchy is projected onto the leaves of the first, and their boundaries are averaged."""
    leaves = scales[0].leaves
    first, second, lengths = Mosaic(leaves).borders
    total = np.zeros(len(lengths))
    for scale in scales:
        coarse = Image.fromarray(scale.leaves.astype(np.int32)).resize(leaves.shape[::-1], Image.Resampling.NEAREST)
        match = hg.project_fine_to_coarse_labelisation(leaves.ravel(), np.asarray(coarse, np.intp).ravel())
        total += scale.parting(match[first], match[second])
    graph = region_graph(leaves.max() + 1, first, second)
    tree, heights = hg.binary_partition_tree_average_linkage(graph, total / len(scales), lengths.astype(float))
    return Dendrogram(leaves, tree.parents().copy(), heights)
