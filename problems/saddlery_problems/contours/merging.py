"""Trained merging: rounds in which a small model judges every border anew, and the weakest go.

Two specks tell little, but two large regions can be compared by colour, texture, shape and embedding.
benchmarks/contour_merging.py fits the model.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.special import expit

from saddlery.arrays import Floats, Indices
from saddlery_problems.contours.regions import Regions
from saddlery_problems.contours.trees import hg
from saddlery_problems.contours.watershed import Dendrogram, region_graph

type Judge = Callable[[Regions, Indices], Floats]
"""Takes the regions and each leaf's among them, and gives each border's strength."""

JUDGED = 400
"""Down to this many regions, the mean edge decides."""


def standardised(model: Mapping[str, Any], cues: Floats) -> Floats:
    """Limited, so that an image unlike any photograph cannot drive the model far from what it has seen."""
    return np.asarray(np.clip((cues - model["mean"]) * model["gain"], -4, 4))


def border_chances(model: Mapping[str, Any], cues: Floats) -> Floats:
    """That a person would part the two regions: a logistic model with one hidden layer."""
    z = standardised(model, cues)
    hidden = np.maximum(z @ model["hidden"] + model["offsets"], 0)
    return np.asarray(expit(hidden @ model["output"] + z @ model["direct"] + model["bias"]))


def judged(model: Mapping[str, Any], regions: Regions) -> Floats:
    """The model's chances, raised at plain borders. Photographs have too few of those for it to have learnt them."""
    chances = border_chances(model, regions.cues())
    return np.asarray(chances + 0.9 * (1 - chances) * regions.plainness())


def merge(leaves: Indices, regions: Regions, judge: Judge) -> Dendrogram:
    size, first, second = len(regions.areas), regions.first, regions.second
    owners, turns, strengths = np.arange(size), np.zeros(len(first)), np.zeros(len(first))
    while (count := len(regions.areas)) > 1:
        if count > JUDGED:
            weights, merges = regions.strengths / 2, count - JUDGED
        else:
            weights, merges = judge(regions, owners), max(int(count * (0.3 if count > 40 else 0.15)), 1)
        graph = region_graph(count, regions.first, regions.second)
        tree, heights = hg.binary_partition_tree_average_linkage(graph, weights, regions.lengths.copy())
        standing = owners[first] != owners[second]
        joints = tree.lowest_common_ancestor(owners[first[standing]], owners[second[standing]])
        turns[standing], strengths[standing] = size - 2 * count + joints, heights[joints]
        order = np.maximum(np.arange(len(heights)) - count + 1.0, 0)
        groups = np.unique(hg.labelisation_horizontal_cut_from_threshold(tree, order, merges), return_inverse=True)[1]
        owners, regions = groups[owners], regions.merged(groups)
    tree, _ = hg.bpt_canonical(region_graph(size, first, second), turns)
    own = np.concatenate([np.zeros(size), strengths[tree.mst_edge_map]])
    heights = hg.accumulate_and_max_sequential(tree, own, np.zeros(size), hg.Accumulators.max)
    return Dendrogram(leaves, tree.parents().copy(), heights)
