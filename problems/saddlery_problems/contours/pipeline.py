"""Runs a method on an image at its working size."""

import threading
from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from saddlery import Backend
from saddlery.arrays import Floats, Indices
from saddlery.threads import thread_count
from saddlery_problems.contours.edges import Edges, brought_to, resized
from saddlery_problems.contours.globalising import embedded, joined
from saddlery_problems.contours.halfdiscs import Planes
from saddlery_problems.contours.merging import judged, merge
from saddlery_problems.contours.methods import Method
from saddlery_problems.contours.network import fitted
from saddlery_problems.contours.regions import Regions
from saddlery_problems.contours.trees import hg
from saddlery_problems.contours.views import View, measure_side_by_side
from saddlery_problems.contours.watershed import Arcs, Dendrogram, aligned, mean_boundary, watershed, without_specks


def first_regions(views: Sequence[View], embedding: str | None, backend: str | Backend) -> tuple[Indices, Regions]:
    """What trained merging starts from: the basins of the trained edges of all scales."""
    view = views[0]
    chances = np.stack([resized(plane, view.shape) for one in views for plane in one.chances]).clip(0, 1)
    basins = without_specks(watershed(local := view.trained_edges(chances)).basins, view.lab)
    channels = embedded(embedding, view.lab, local, basins, backend, starts=4)
    edges = np.stack([local.strength, *chances, view.mpb.strength, view.contrast])
    return basins, Regions.of(view, basins, edges, channels)


def _arcs(view: View, method: Method, edges: Planes | None, backend: str | Backend) -> Arcs:
    if edges is not None:
        local = Edges(brought_to(edges, view.shape))
    else:
        local = view.trained_edges(view.chances) if method.detector == "trained" else view.mpb
    arcs = watershed(local)
    return joined(arcs, embedded(method.embedding, view.lab, local, arcs.basins, backend))


def _untied(levels: Floats) -> Floats:
    """Distinct float32 numbers above 0: the contour map holds them exactly, and every count of regions has a level."""
    bits = levels.astype(np.float32).view(np.int32)
    order = np.argsort(bits, kind="stable")[np.sum(bits == 0) :]  # parents follow their children
    bits[order] = np.maximum.accumulate(bits[order] - (ranks := np.arange(len(order)))) + ranks
    return np.minimum(bits.view(np.float32), 1, dtype=float)


def dendrogram(views: Sequence[View], method: Method, edges: Planes | None, backend: str | Backend) -> Dendrogram:
    """With its heights as levels: a sigmoid takes them into [0, 1], and the method's best height to 0.5."""
    if threading.current_thread() is threading.main_thread():  # higra crashes if several threads set this
        hg.set_num_threads(thread_count())
    if method.detector == "trained" and edges is None:
        measure_side_by_side(views[:1] if method.grouping == "mean" else views)
    if method.grouping == "trained":
        leaves, regions = first_regions(views, method.embedding, backend)
        found = merge(leaves, regions, lambda regions, _: judged(fitted("merging"), regions))
    elif method.grouping == "aligned":
        scales = [_arcs(view, method, edges, backend) for view in views]
        found = aligned(scales[0], list(map(mean_boundary, scales)))
    else:
        found = mean_boundary(_arcs(views[0], method, edges, backend))
    steepness = 1 if method.grouping == "trained" else 2
    levels = expit(steepness * (logit(found.heights.clip(0, 0.999)) - logit(method.best)))
    return found._replace(heights=_untied(levels))
