"""`hierarchy`: nested regions of an image, from specks to the whole."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery import Backend, InputError
from saddlery.threads import single_threaded
from saddlery_problems import limits
from saddlery_problems.contours.halfdiscs import Planes, device_of
from saddlery_problems.contours.methods import DEFAULT_LEVEL, METHODS, Method
from saddlery_problems.contours.pipeline import dendrogram
from saddlery_problems.contours.trees import hg
from saddlery_problems.contours.views import SCALES, View
from saddlery_problems.contours.watershed import Dendrogram
from saddlery_problems.embedding.photos import Labels, WorkingPhoto, photo_of


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """Regions at each level from 0 to 1. Raising the level only ever merges them, and at 1 there is one."""

    photo: WorkingPhoto
    tree: Dendrogram
    """Its leaves have the image's full size, and its heights are the levels."""

    def labels(self, level: float = DEFAULT_LEVEL) -> Labels:
        """The regions, numbered from 0, whose contours are stronger than `level`."""
        limits.LEVEL.require(level, "level")
        leaves, parents, heights = self.tree
        regions = hg.labelisation_horizontal_cut_from_threshold(hg.Tree(parents), heights, level)
        numbers = np.zeros(len(regions), np.int32)
        numbers[self.present] = np.unique(regions[self.present], return_inverse=True)[1]
        return np.asarray(numbers[leaves])

    @cached_property
    def present(self) -> NDArray[np.intp]:
        """The leaves that have pixels. A thin one may lose them on the way to full size."""
        return np.flatnonzero(np.bincount(self.tree.leaves.ravel()))

    def level_for(self, regions: int) -> float:
        """The lowest level with at most this many regions."""
        limits.REGIONS.require(regions, "the number of regions")
        _, parents, heights = self.tree
        joins = np.sort(heights[parents[:-1]])[::-2]  # every merge has two children
        return float(joins[regions - 1]) if regions <= len(joins) else 0.0

    @cached_property
    def ucm(self) -> Planes:
        """The ultrametric contour map: the level up to which a pixel is parted from the one to its right or below."""
        leaves = self.tree.leaves
        contours = np.zeros(leaves.shape, np.float32)
        for here, there in (np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:]):
            apart = leaves[here] != leaves[there]
            levels = self.tree.parting(leaves[here][apart], leaves[there][apart])
            contours[here][apart] = np.maximum(contours[here][apart], levels)
        return contours


def _chosen(method: str | Method | None, has_edges: bool) -> Method:
    if method is None:
        return METHODS["pfe" if has_edges else "trained"]
    if not isinstance(method, Method) and method not in list(METHODS):
        raise InputError(f"method must be one of {', '.join(METHODS)}; got {method!r}")
    chosen = method if isinstance(method, Method) else METHODS[method]
    if has_edges and chosen.grouping == "trained":
        raise InputError("the trained method knows only its own detector; with an edge map, use pfe or multiscale")
    return chosen


def _checked_edges(edges: Any, shape: tuple[int, ...]) -> Planes:
    given = np.asarray(edges)
    if given.dtype.kind not in "buif" or np.ma.is_masked(edges):
        raise InputError("the edge map must hold real numbers, none of them masked")
    if given.shape not in (shape, (*shape, 1)):
        raise InputError(f"the edge map has shape {given.shape}, but the image needs {shape}")
    if not np.isfinite(given).all():
        raise InputError("the edge map contains NaN or infinite values")
    if given.min() < 0 or given.max() > 1:
        raise InputError(f"the edge map must lie between 0 and 1; it runs from {given.min():g} to {given.max():g}")
    if given.min() < 0.5 and np.mean(given > 0.8) > 0.5:
        raise InputError("the edge map seems to have dark edges on white; invert it, so that 1 marks an edge")
    return given.reshape(shape).astype(np.float32)


@single_threaded()
def hierarchy(
    image: ArrayLike,
    method: str | Method | None = None,
    *,
    edges: ArrayLike | None = None,
    backend: str | Backend = "auto",
) -> Hierarchy:
    """Nested regions of a grey, colour or multichannel image, with its channels last.

    Args:
        method: "trained", the most accurate and the default; "pfe" and "multiscale", the published variants of one
            and of three scales; or the baselines "gpb" and "mpb". With `edges` the default is "pfe".
        edges: Local edges from any detector, in place of the method's own: (rows, columns) from 0 to 1, bright on
            the edges.
        backend: Where the half-disc histograms and the embedding run.
    """
    chosen, photo = _chosen(method, edges is not None), photo_of(image)
    own = None if edges is None else _checked_edges(edges, photo.levels.shape[:2])
    view = View(photo.lab(), device_of(backend))
    found = dendrogram([view.scaled(scale) for scale in SCALES], chosen, own, backend)
    leaves: Any = photo.enlarged(found.leaves)
    return Hierarchy(photo, found._replace(leaves=leaves))
