"""The global step: embed the pixels so that local edges part them, and read edges back from the embedding."""

import numpy as np

from saddlery import Backend, EmbeddingProblem, solve
from saddlery.arrays import Floats, Indices
from saddlery.embedding.pursuit import Pursuit
from saddlery_problems.contours.edges import Edges, thinned
from saddlery_problems.contours.halfdiscs import Planes
from saddlery_problems.contours.watershed import Arcs
from saddlery_problems.embedding.affinities import contour_affinity
from saddlery_problems.embedding.embedding import Embedding
from saddlery_problems.embedding.photos import label_means
from saddlery_problems.embedding.starts import channels_of, posteriors

_SOLVER = Pursuit(rounds=10, final=20, refinements=0, stiffness=0.3)
"""In full, since the merging model and the default levels were fitted to what it gives."""
_GAIN, _NOISE = 0.3, 0.05
_CHANNELS, _EIGENVECTORS = 4, 16
_EIGENVECTOR_GAIN = 1 / 64
"""Gives their steps the size that the flat embedding's have."""


def embedded(
    kind: str | None, lab: Planes, local: Edges, basins: Indices, backend: str | Backend, starts: int = 1
) -> Floats:
    """The weighted channels, with one row for each basin of the local edges.

    A contour can run only between basins, so nothing is lost by solving for one value in each. The flat embedding
    depends on its random start, so the channels from several `starts` may stand side by side, sharing the weight.
    """
    if kind is None or not (most := int(basins.max())):
        return np.zeros((basins.max() + 1, 1))
    graph = contour_affinity(thinned(local))
    if kind == "eigenvectors":
        from saddlery_problems.embedding.baselines import eigenmaps  # scikit-learn takes a second to import

        maps = eigenmaps(graph, min(_EIGENVECTORS, most), pieces=basins)
        weights = _EIGENVECTOR_GAIN / np.ptp(maps.values, axis=0) / np.sqrt(np.maximum(maps.eigenvalues, 1e-5))
        return np.asarray(label_means(basins, np.moveaxis(maps.embedding, 2, 0)) * weights)
    colours, dim, channels = label_means(basins, lab), min(_CHANNELS, most), []
    problem = EmbeddingProblem(graph, dim, pieces=basins)
    for seed in range(starts):
        begun = problem.starting_at(channels_of(posteriors(colours, seed), dim))
        flat = Embedding(begun, solve(begun, _SOLVER, backend))
        channels.append(flat.result.point["values"] / begun.unit * flat.weights)  # unrefined, the pieces are the basins
    return np.hstack(channels) / starts


def joined(arcs: Arcs, channels: Floats) -> Arcs:
    """The mean of the local edges and the channels' gradient, which is a step at each arc and 0 elsewhere.

    Orthogonal channels must step somewhere, even in a blank sky, so a step counts only as far as a local edge backs it.
    """
    steps = np.abs(channels[arcs.first] - channels[arcs.second]).sum(axis=1)
    backed = np.minimum(_GAIN * steps ** np.sqrt(0.5), 2 * np.maximum(arcs.strengths - _NOISE, 0))
    return arcs._replace(strengths=(arcs.strengths + backed) / 2)
