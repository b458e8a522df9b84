"""The Berkeley benchmark's region measures (Arbeláez, Maire, Fowlkes and Malik, 2011)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import entr

from saddlery import InputError
from saddlery.arrays import Floats, Indices
from saddlery.embedding.graphs import renumbered


class Scores(NamedTuple):
    """Means over the annotations."""

    covering: float
    """How well the regions cover the annotation's: the area-weighted mean of each one's best overlap. 1 is best."""
    pri: float
    """The probabilistic Rand index: the share of pixel pairs on which the two agree. 1 is best."""
    vi: float
    """The variation of information, in bits. 0 is best."""


def _numbered(labels: ArrayLike, name: str, shape: tuple[int, ...]) -> Indices:
    given = np.asarray(labels)
    if given.shape != shape or not given.size:
        raise InputError(f"{name} has shape {given.shape}; the labels and annotations need one shape that is not empty")
    if given.dtype.kind not in "buif" or (given.dtype.kind == "f" and not np.array_equal(given, np.rint(given))):
        raise InputError(f"{name} must hold whole numbers")
    return renumbered(given.astype(np.intp))


def table_scores(joint: sparse.coo_array) -> Floats:
    """From the counts of pixels in each pair of an annotation's region (row) and a found one (column)."""
    both, (rows, columns), n = joint.data.astype(float), joint.coords, float(joint.sum())
    truth, found = np.bincount(rows, both), np.bincount(columns, both)
    best = np.zeros(len(truth))
    np.maximum.at(best, rows, both / (truth[rows] + found[columns] - both))
    rand = 1 - (truth @ truth + found @ found - 2 * both @ both) / max(n * (n - 1), 1)
    vi = (2 * entr(both / n).sum() - entr(truth / n).sum() - entr(found / n).sum()) / np.log(2)
    return np.array([truth @ best / n, rand, max(vi, 0.0)])


def region_scores(labels: ArrayLike, annotations: Iterable[Any]) -> Scores:
    """Against one label image or several. Every value, 0 included, is a region.

    Over a data set, Berkeley weighs each image's covering by its pixels times its number of annotations.
    """
    shape = np.shape(labels)
    found = _numbered(labels, "the label image", shape)
    is_one = isinstance(annotations, np.ndarray) and annotations.ndim <= len(shape)
    scores = []
    listed: Iterable[Any] = [annotations] if is_one else annotations
    for annotation in listed:
        joint = sparse.coo_array((np.ones(found.size), (_numbered(annotation, "an annotation", shape), found)))
        scores.append(table_scores(joint.tocsr().tocoo()))
    if not scores:
        raise InputError("there are no annotations")
    return Scores(*np.mean(scores, axis=0).tolist())
