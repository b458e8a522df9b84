"""Runs a method on an image at its working size."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from saddlery import Backend
from saddlery.arrays import Indices
from saddlery_problems.contours.edges import brought_to, resized, with_orientations
from saddlery_problems.contours.globalising import embedded, joined
from saddlery_problems.contours.halfdiscs import Planes
from saddlery_problems.contours.merging import border_chances, merge
from saddlery_problems.contours.methods import Method
from saddlery_problems.contours.network import fitted
from saddlery_problems.contours.regions import Regions
from saddlery_problems.contours.views import View
from saddlery_problems.contours.watershed import Dendrogram, aligned, basins, mean_boundary


def first_regions(views: Sequence[View], embedding: str | None, backend: str | Backend) -> tuple[Indices, Regions]:
    """What trained merging starts from: the basins of the trained edges of all scales."""
    view = views[0]
    chances = np.stack([resized(plane, view.shape) for one in views for plane in one.chances]).clip(0, 1)
    strength = view.trained_edges(chances)
    leaves = basins(strength)
    channels = embedded(embedding, view.lab, with_orientations(strength), leaves, backend)
    edges = np.stack([strength, *chances, view.mpb.max(axis=0), view.contrast])
    return leaves, Regions.of(view, leaves, edges, channels)


def _at_one_scale(view: View, method: Method, edges: Planes | None, backend: str | Backend) -> Dendrogram:
    if edges is not None:
        local = with_orientations(brought_to(edges, view.shape))
    elif method.detector == "trained":
        local = with_orientations(view.trained_edges(view.chances))
    else:
        local = view.mpb
    if method.embedding is None:
        return mean_boundary(local)
    return mean_boundary(joined(local, embedded(method.embedding, view.lab, local, basins(local.max(axis=0)), backend)))


def dendrogram(views: Sequence[View], method: Method, edges: Planes | None, backend: str | Backend) -> Dendrogram:
    """With its heights as levels: a sigmoid takes them into [0, 1], and the method's best height to 0.5."""
    if method.grouping == "trained":
        leaves, regions = first_regions(views, method.embedding, backend)
        found = merge(leaves, regions, lambda regions, _: border_chances(fitted("merging"), regions.cues()))
    elif method.grouping == "aligned":
        found = aligned([_at_one_scale(view, method, edges, backend) for view in views])
    else:
        found = _at_one_scale(views[0], method, edges, backend)
    steepness = 1 if method.grouping == "trained" else 2
    return found._replace(heights=expit(steepness * (logit(found.heights.clip(0, 0.999)) - logit(method.best))))
