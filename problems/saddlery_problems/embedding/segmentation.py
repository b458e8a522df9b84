"""`segment`: an image's regions, from the embedding of its pixels."""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from saddlery import EmbeddingProblem, EnergyResult, GridGraph, InputError, Sequel, deadline, solve
from saddlery.arrays import Floats
from saddlery.embedding import Pursuit
from saddlery.embedding.graphs import renumbered
from saddlery.embedding.problem import piece_means
from saddlery.limits import SEED
from saddlery_problems import limits
from saddlery_problems.embedding import borders, starts
from saddlery_problems.embedding.affinities import colour_affinity, contour_affinity
from saddlery_problems.embedding.embedding import Embedding
from saddlery_problems.embedding.mosaics import Mosaic
from saddlery_problems.embedding.photos import (
    Labels,
    Levels,
    Planes,
    WorkingPhoto,
    label_means,
    photo_of,
    without_strays,
)
from saddlery_problems.embedding.regions import Merges

type Affinity = Literal["borders", "colour", "contour"]

QUICK = Pursuit(refinements=0)
"""`auto`'s choice for an image. Refinement lowers the energy further, and leaves the regions no better."""

_LEAST_COST = 0.01
"""Without k, a merge is undone if it costs this share of the embedding's variance."""
_MOST_EVEN = 64


@dataclass(frozen=True, eq=False)
class Segmentation:
    photo: WorkingPhoto
    found: Embedding
    """At the working size."""

    @cached_property
    def _pieces(self) -> Labels:
        """The problem's pieces at full size, each connected."""
        pieces = self.photo.enlarged(self.found.problem.pieces)
        return pieces if self.photo.small.shape == self.photo.levels.shape else without_strays(pieces)

    @cached_property
    def _values(self) -> Floats:
        """One row a piece."""
        problem, point = self.found.problem, self.found.result.point
        if np.array_equal(point.get("pieces", ()), problem.pieces):
            return np.asarray(point["values"])
        return piece_means(self.found.embedding.reshape(-1, problem.dim), problem.pieces, problem.graph.degrees)

    @cached_property
    def _leaves(self) -> tuple[Mosaic, Floats, Floats]:
        """The pieces that have pixels at full size, with their weighted values and their colours."""
        colours = label_means(self.found.problem.pieces, self.photo.small.transpose(2, 0, 1))
        mosaic = Mosaic(self._pieces)
        if len(kept := np.flatnonzero(mosaic.areas)) < len(mosaic.areas):
            mosaic = Mosaic(renumbered(self._pieces).reshape(self._pieces.shape))
        return mosaic, self._values[kept] * self.found.weights, colours[kept]

    @cached_property
    def _merges(self) -> Merges:
        """A trace of colour decides the order within a plateau."""
        mosaic, points, colours = self._leaves
        return Merges.of(np.hstack([points, 1e-5 * np.ptp(points) * colours]), mosaic.areas, *mosaic.borders[:2])

    @cached_property
    def embedding(self) -> Floats:
        """Shaped (rows, columns, dim), like the image."""
        return self.found.embedding if self.photo.small.shape == self.photo.levels.shape else self._values[self._pieces]

    def _colour_scatter(self, k: int) -> float:
        """That of the pieces around their regions' means."""
        (mosaic, _, colours), regions = self._leaves, self._merges.cut(k)
        means = piece_means(colours, regions, mosaic.areas.astype(float))
        return float(mosaic.areas @ np.square(colours - means[regions]).sum(axis=1))

    @cached_property
    def k(self) -> int:
        """The number of regions that `labels` takes by default."""
        costs, whole = self._merges.costs, self._colour_scatter(1)
        k = len(costs) + 1 - int(np.argmax(np.append(costs, 1) >= _LEAST_COST))
        # Where a few regions of even colour explain the image, they are the answer: no fewer, and none cut in two.
        counts = range(1, min(len(costs) + 1, _MOST_EVEN) + 1)
        nearly, wholly = (
            bisect_left(counts, -share * whole - 1e-6, key=lambda n: -self._colour_scatter(n)) + 1
            for share in (1e-3, 1e-6)
        )
        if nearly in counts and nearly > k and self._colour_scatter(nearly - 1) > 2 * self._colour_scatter(nearly):
            k = nearly  # noise would come down little by little
        return min(k, wholly) if wholly in counts else k

    def labels(self, k: int | None = None) -> Labels:
        """k connected regions, numbered from 0. The regions of a larger k lie within those of a smaller one."""
        k = self.k if k is None else k
        require_regions(k, self._merges.leaves)
        return np.asarray(self._merges.cut(k).astype(np.int32)[self._leaves[0].labels])


def require_regions(k: int, most: int) -> None:
    limits.REGIONS.require(k, "k")
    if k > most:
        raise InputError(f"k is {k}, but this image allows at most {most} regions")


def _published_graph(affinity: str, lab: Planes) -> GridGraph:
    if affinity == "colour":
        return colour_affinity(lab)
    from saddlery_problems.contours.edges import thin_mpb

    return contour_affinity(thin_mpb(lab))


def pose(photo: WorkingPhoto, dim: int | None, affinity: Affinity, p: float, seed: int) -> EmbeddingProblem:
    if affinity not in ("borders", "colour", "contour"):
        raise InputError(f"affinity must be borders, colour or contour; got {affinity!r}")
    SEED.require(seed, "seed")
    mosaic = Mosaic.of(lab := photo.lab())
    dim = min(6 if affinity == "borders" else 4, len(mosaic.areas) - 1) if dim is None else dim
    limits.CHANNELS.require(dim, "dim")
    if dim >= len(mosaic.areas):
        raise InputError(f"dim is {dim}, but this image allows at most {len(mosaic.areas) - 1}")
    shares = starts.posteriors(colours := label_means(mosaic.labels, lab), seed)
    if affinity == "borders":
        passage = borders.passages(borders.chances(borders.cues(mosaic, lab, colours, shares)))
        graph, start = borders.border_affinity(mosaic, passage), starts.principal_channels(shares, mosaic, passage, dim)
    else:
        graph, start = _published_graph(affinity, lab), starts.channels_of(shares, dim)
    return EmbeddingProblem(graph, dim, start, mosaic.labels, p, seed)


def sample_problem() -> EmbeddingProblem:
    """The published graph and start for a photograph of 5,000 pixels, on which `bregman` takes seconds."""
    from skimage.data import coffee

    lab = photo_of(coffee(), 5000).lab()
    return EmbeddingProblem(colour_affinity(lab), 4, starts.mixture_start(lab))


def finish_segmentation(problem: EmbeddingProblem, result: EnergyResult, levels: Levels, small: Levels) -> Segmentation:
    return Segmentation(WorkingPhoto(levels, small), Embedding(problem, result))


@deadline.timed
def segment(
    image: ArrayLike,
    dim: int | None = None,
    *,
    affinity: Affinity = "borders",
    p: float = 1.0,
    seed: int = 0,
    solver: Any = "auto",
    **options: Any,
) -> Segmentation:
    """Embed an image's pixels. The result's `labels(k)` then gives any number of regions at once.

    Args:
        image: Grey, RGB, or any number of channels, which come last. Its type and range do not matter.
        dim: The embedding's channels. By default 6, or 4 with a published affinity.
        affinity: "borders" weighs colour and texture by a fitted model. "colour" and "contour" are the published ones.
        p: Below 1, the L1,p variant.
        solver, options: As for `solve`, such as `backend` and `checkpoint`.
    """
    problem = pose(photo := photo_of(image), dim, affinity, p, seed)
    sequel = Sequel("segmentation", photo._asdict())
    result = solve(problem, QUICK if solver == "auto" else solver, sequel=sequel, **options)
    return finish_segmentation(problem, result, *photo)
