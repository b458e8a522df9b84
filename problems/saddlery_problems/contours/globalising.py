"""The global step: embed the pixels so that local edges part them, and read edges back from the embedding."""

import numpy as np
from scipy import ndimage

from saddlery import Backend
from saddlery.arrays import Indices
from saddlery.embedding.pursuit import Pursuit
from saddlery_problems.contours.edges import thinned
from saddlery_problems.contours.halfdiscs import ANGLES, Planes
from saddlery_problems.embedding.affinities import contour_affinity
from saddlery_problems.embedding.baselines import eigenmaps
from saddlery_problems.embedding.embedding import embed
from saddlery_problems.embedding.photos import label_means
from saddlery_problems.embedding.starts import channels_of, posteriors

_CHANNELS, _EIGENVECTORS = 4, 16
_EIGENVECTOR_GAIN = 1 / 64
"""Gives their steps the size that the flat embedding's have."""


def embedded(kind: str | None, lab: Planes, local: Planes, pieces: Indices, backend: str | Backend) -> Planes:
    """Weighted channels (channels, rows, columns) for oriented `local` edges, constant on each of `pieces`.

    The pieces are the basins of those edges, so the only places for a step are those where a contour can run.
    """
    if kind is None or not (most := int(pieces.max())):
        return np.zeros((1, *pieces.shape), np.float32)
    graph = contour_affinity(thinned(local))
    if kind == "eigenvectors":
        maps = eigenmaps(graph, min(_EIGENVECTORS, most), pieces=pieces)
        weights = _EIGENVECTOR_GAIN / np.ptp(maps.values, axis=0) / np.sqrt(np.maximum(maps.eigenvalues, 1e-5))
        channels = maps.embedding * weights
    else:
        start = channels_of(posteriors(label_means(pieces, lab), 0), dim := min(_CHANNELS, most))[pieces]
        flat = embed(graph, dim, start=start, pieces=pieces, solver=Pursuit(refinements=0), backend=backend)
        channels = flat.embedding * flat.weights
    return np.ascontiguousarray(np.moveaxis(channels, 2, 0), np.float32)


def joined(local: Planes, channels: Planes, gain: float = 0.8) -> Planes:
    """The mean of the local edges and the channels' derivatives, in each orientation."""
    down, across = (ndimage.gaussian_filter(channels, (0, 1, 1), order) for order in ((0, 1, 0), (0, 0, 1)))
    slopes = [np.abs(float(np.cos(angle)) * down - float(np.sin(angle)) * across).sum(axis=0) for angle in ANGLES]
    return np.asarray((local + gain * np.array(slopes) ** 0.5**0.5) / 2)
