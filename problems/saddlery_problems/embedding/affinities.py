"""Graphs over an image's pixels. Each pixel is joined to those within a radius, and to itself by a weight of 1."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from saddlery import GridGraph, InputError
from saddlery.arrays import real_array, require_memory
from saddlery.embedding.graphs import disc_offsets
from saddlery.operators.window import overlap
from saddlery_problems import limits
from saddlery_problems.embedding.photos import Planes


def _planes(count: int, shape: tuple[int, ...]) -> Planes:
    require_memory(8 * count * np.prod(shape, dtype=float), "the graph of this image")
    return np.zeros((count, *shape), np.float32)


def squared_distances(features: Planes, offsets: NDArray[Any]) -> tuple[Planes, float]:
    """A plane for each offset, and the mean over all pairs."""
    planes, pairs = _planes(len(offsets), features.shape[1:]), 0
    for plane, offset in zip(planes, offsets, strict=True):
        here, there = overlap(plane.shape, offset)
        steps = features[:, *here] - features[:, *there]
        np.einsum("crk,crk->rk", steps, steps, out=plane[here])
        pairs += steps[0].size
    return planes, float(planes.sum()) / max(pairs, 1)


def colour_affinity(features: ArrayLike, radius: float = 5, width: float = 0.1) -> GridGraph:
    """w = exp(-q / (width · mean q)), with q the squared distance between features shaped (channels, rows, columns)."""
    limits.AFFINITY_WIDTH.require(width, "width")
    if (given := real_array(features, "the features")).ndim != 3 or not given.size:
        raise InputError(f"the features must be shaped (channels, rows, columns); their shape is {given.shape}")
    offsets = disc_offsets(radius)
    planes, mean = squared_distances(((given - given.mean()) / (np.ptp(given) or 1)).astype(np.float32), offsets)
    planes *= -1 / (width * mean or 1)
    return GridGraph(np.exp(planes.clip(-30, None, out=planes), out=planes), offsets, 1.0)


def intervening(passage: Planes, radius: float) -> GridGraph:
    """w is the least `passage` among the pixels on the line from one pixel to the other, both included."""
    offsets = disc_offsets(radius)
    planes = _planes(len(offsets), passage.shape)
    for plane, offset in zip(planes, offsets, strict=True):
        (rows, columns), _ = here, there = overlap(passage.shape, offset)
        if not (line := plane[here]).size:
            continue
        np.minimum(passage[here], passage[there], out=line)
        for y, x in np.rint(np.linspace(0, offset, np.abs(offset).max() + 1)[1:-1]).astype(int):
            np.minimum(line, passage[rows.start + y : rows.stop + y, columns.start + x : columns.stop + x], out=line)
    return GridGraph(planes, offsets, 1.0)


def contour_affinity(edges: ArrayLike, radius: float = 5, sigma: float = 0.1) -> GridGraph:
    """Berkeley's intervening contour, for a map of thin edges from 0 to 1.

    With e the strongest edge between two pixels, s = logistic(1.8682 - 4.189 e) and w = exp(-(1 - s) / sigma).
    """
    limits.AFFINITY_WIDTH.require(sigma, "sigma")
    if (e := real_array(edges, "the edge map")).ndim != 2 or not e.size:
        raise InputError(f"the edge map must be shaped (rows, columns); its shape is {e.shape}")
    if e.min() < 0 or e.max() > 1:
        raise InputError(f"the edge map must lie between 0 and 1; it runs from {e.min():g} to {e.max():g}")
    return intervening(np.exp(-expit(4.189 * e - 1.8682) / sigma).astype(np.float32), radius)
