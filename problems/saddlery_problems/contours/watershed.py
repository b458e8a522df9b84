"""From edge strengths to a hierarchy on higra: the oriented watershed, merging by mean boundary, and aligned scales."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from saddlery.arrays import Floats, Indices
from saddlery_problems.contours.edges import Edges
from saddlery_problems.contours.halfdiscs import Planes
from saddlery_problems.contours.trees import hg

_SPECK = 8
"""Pixels."""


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


class Arcs(NamedTuple):
    """The borders between the basins of a watershed."""

    basins: Indices
    first: Indices
    second: Indices
    lengths: Floats
    strengths: Floats


def watershed(edges: Edges) -> Arcs:
    """With angles it is the oriented watershed: an arc counts only as far as it runs along the edge."""
    grid = hg.get_4_adjacency_graph(edges.strength.shape)
    weights = hg.weight_graph(grid, edges.strength.astype(float), hg.WeightFunction.mean)
    normals = None if edges.angles is None else edges.angles.ravel()[grid.edge_list()[0]] + np.pi / 2
    graph, strengths = hg.oriented_watershed(grid, weights, edge_orientations=normals)
    basins = hg.CptRegionAdjacencyGraph.get_vertex_map(graph).reshape(edges.strength.shape)
    first, second = (ends.copy() for ends in graph.edge_list())  # those are views of the graph's own memory
    return Arcs(basins, first, second, hg.attribute_edge_length(graph), strengths)


def without_specks(basins: Indices, lab: Planes) -> Indices:
    """The pixels of tiny basins go to the neighbours of like colour. Such basins form where edges cross."""
    is_kept = np.bincount(basins.ravel()) > _SPECK
    if is_kept.all() or is_kept.sum() < 2:
        return basins
    grid = hg.get_4_adjacency_graph(basins.shape)
    steps = hg.weight_graph(grid, np.dstack(list(lab)), hg.WeightFunction.L2_squared)
    seeds = (np.cumsum(is_kept) * is_kept)[basins]
    return np.asarray(hg.labelisation_seeded_watershed(grid, steps, seeds).reshape(basins.shape) - 1)


def mean_boundary(arcs: Arcs) -> Dendrogram:
    """The ultrametric contour map: the two regions with the weakest mean border merge first."""
    graph = region_graph(int(arcs.basins.max()) + 1, arcs.first, arcs.second)
    tree, heights = hg.binary_partition_tree_average_linkage(graph, arcs.strengths, arcs.lengths.copy())
    return Dendrogram(arcs.basins, tree.parents().copy(), heights)


def aligned(arcs: Arcs, scales: Sequence[Dendrogram]) -> Dendrogram:
    """As in MCG: each hierarchy is projected onto the basins of `arcs`, and their contours are averaged."""
    fine, total = arcs.basins, np.zeros(len(arcs.lengths))
    for scale in scales:
        coarse = Image.fromarray(scale.leaves.astype(np.int32)).resize(fine.shape[::-1], Image.Resampling.NEAREST)
        match = hg.project_fine_to_coarse_labelisation(fine.ravel(), np.asarray(coarse, np.intp).ravel())
        total += scale.parting(match[arcs.first], match[arcs.second])
    return mean_boundary(arcs._replace(strengths=total / len(scales)))
