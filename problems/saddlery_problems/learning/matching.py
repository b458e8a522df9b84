"""Finds where a shape recurs, by its edges: inside a clump, areas would match everywhere."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from saddlery import deadline
from saddlery.arrays import Floats, Indices
from saddlery.threads import in_threads
from saddlery_problems.learning.problem import LearningProblem
from saddlery_problems.objects.pieces import Mask

_EDGE_WIDTH = 1.5


def denoised(f: NDArray[Any]) -> Mask:
    """The mask, smoothed just enough for its noise, which the finest diagonal detail shows."""
    f = f.astype(np.float32)
    detail = np.diff(np.diff(f, axis=0), axis=1)
    variance = float(np.square(detail).sum()) / (4 * max(detail.size, 1))
    sigma = 2.2 * math.sqrt(variance / max(1 - 4 * variance, 0.1))
    return np.asarray((ndimage.gaussian_filter(f, max(sigma, 0.6)) if variance > 0.015 else f) > 0.5)


def _edges(mask: NDArray[Any], mode: str) -> NDArray[np.float32]:
    """Its sum under a shape is about the length of the outline that the shape and the mask share."""
    levels = mask.astype(np.float32)
    return np.asarray(levels - ndimage.gaussian_filter(levels, _EDGE_WIDTH, mode=mode, truncate=3))


class Matches(NamedTuple):
    """The best first."""

    poses: Indices
    places: Indices
    scores: Floats
    """About the share of the shape's outline that shows."""

    def only(self, which: Any) -> "Matches":
        return Matches(*(values[which] for values in self))


def _shrunk(image: NDArray[Any], factor: int, rim: int = 0) -> NDArray[np.float32]:
    """The means of squares of `factor` pixels, after a `rim` of zeros is added."""
    whole = np.zeros([n + -n % factor for n in np.add(image.shape, 2 * rim)], np.float32)
    whole[rim : rim + image.shape[0], rim : rim + image.shape[1]] = image
    return np.asarray(sum(whole[i::factor, j::factor] for i in range(factor) for j in range(factor)) / factor**2)


def _peaks(scores: NDArray[Any], least: float) -> tuple[Indices, Indices]:
    rows, columns = np.divmod(np.flatnonzero(scores > least), scores.shape[1])
    for step in (0, 1), (1, 0), (0, -1), (-1, 0):
        beside = scores[(rows + step[0]) % len(scores), (columns + step[1]) % scores.shape[1]]
        is_peak = scores[rows, columns] >= beside
        rows, columns = rows[is_peak], columns[is_peak]
    return rows, columns


class Matcher:
    def __init__(self, problem: LearningProblem) -> None:
        self._problem, canvas = problem, problem.canvas
        masks = [denoised(f) for f in problem.foregrounds]
        self.mask: Mask = canvas.painted(masks, bool)
        self.known: Mask = canvas.worth + canvas.penalty > 0
        self._edges = canvas.painted([_edges(mask, "nearest") for mask in masks], np.float32)
        self._spectra: dict[int, tuple[NDArray[Any], list[int]]] = {}

    def _spectrum(self, factor: int) -> tuple[NDArray[Any], list[int]]:
        """Of every `factor`-th pixel of the cells, and its frame. Their rims keep the frame's two sides apart."""
        if factor not in self._spectra:
            canvas = self._problem.canvas
            edges = _shrunk(canvas.view(self._edges, canvas.inner), factor)
            frame = [fft.next_fast_len(n, real=True) for n in edges.shape]
            self._spectra[factor] = fft.rfft2(edges * factor**2, frame), frame
        return self._spectra[factor]

    def _fits(self, square: NDArray[Any], factor: int, least: float) -> tuple[Indices, Indices, NDArray[Any]]:
        """The rows, columns and values of the peaks of its correlation with the cells."""
        (spectrum, frame), reach = self._spectrum(factor), self._problem.reach
        small = _shrunk(square, factor, lead := -reach % factor)
        product = fft.fft(fft.rfft(small[::-1, ::-1], frame[1]), frame[0], axis=0)
        product *= spectrum
        scores = fft.irfft(fft.ifft(product, axis=0, overwrite_x=True), frame[1])
        (rows, columns), shift = _peaks(scores, least), (reach + lead) // factor + 1 - len(small)
        return (rows + shift) % frame[0] * factor, (columns + shift) % frame[1] * factor, scores[rows, columns]

    def matches(self, template: NDArray[Any], least: float, most: int) -> Matches:
        """The places that score `least` or more. No two are close, and each has its best pose.

        A thick shape is sought on a coarser grid first.
        """
        problem, canvas = self._problem, self._problem.canvas
        framed = np.pad(template, 5)
        own = float(np.vdot(_edges(framed, "constant"), framed))
        factor = min(max(int(np.square(template, dtype=float).sum() / own * min(problem.scales) / 2.6), 1), 4)
        self._spectrum(factor)  # once, before the threads need it

        def in_pose(number: int) -> tuple[NDArray[Any], ...]:
            deadline.require_time()
            whole = own * problem.poses[number].scale
            rows, columns, sums = self._fits(problem.posed(template, number), factor, whole * least / factor**0.7)
            return np.full(len(rows), number), rows, columns, sums / whole

        found = in_threads(in_pose, range(len(problem.poses)))
        numbers, rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        apart = max(2, round(template.sum() ** 0.5 / 4))
        kept = _apart(
            rows, columns, np.lexsort((columns, rows, numbers, -values)), apart, most * (3 if factor > 1 else 1)
        )
        places = canvas.flat(rows[kept] + canvas.inner[0].start, columns[kept] + canvas.inner[1].start)
        matches = Matches(numbers[kept], places, values[kept].astype(float))
        if factor > 1:
            matches = self._refined(template, matches, factor - 1, own)
        return matches.only(np.argsort(-matches.scores, kind="stable")[: min(most, np.sum(matches.scores >= least))])

    def _refined(self, template: NDArray[Any], matches: Matches, reach: int, own: float) -> Matches:
        """Each at its best place within `reach`."""
        problem, places, scores = self._problem, matches.places.copy(), matches.scores.copy()
        steps = problem.canvas.flat(*np.mgrid[-reach : reach + 1, -reach : reach + 1]).ravel()
        for pose in np.unique(matches.poses):
            weights = template.ravel()[problem.warps[pose].sources].astype(np.float32)
            around, weights = steps[:, None] + problem.warps[pose].offsets[weights > 0], weights[weights > 0]
            for j in np.flatnonzero(matches.poses == pose):
                sums = self._edges.take(places[j] + around, mode="clip") @ weights
                places[j], scores[j] = places[j] + steps[sums.argmax()], sums.max() / (own * problem.poses[pose].scale)
        return Matches(matches.poses, places, scores)

    def views(self, matches: Matches, reach: int) -> Floats:
        """The mask around each match, turned back to the template's pose. It is NaN beyond the example."""
        pixels = np.array([self._problem.frame_at(pose, place, reach) for pose, place, _ in zip(*matches, strict=True)])
        return np.where(self.known[pixels], self.mask[pixels], np.nan)


def _apart(rows: Indices, columns: Indices, order: Iterable[int], distance: int, most: int) -> Indices:
    taken, kept = np.zeros((rows.max(initial=0) + 1, columns.max(initial=0) + 1), bool), list[int]()
    for j in order:
        if not taken[row := rows[j], column := columns[j]]:
            taken[max(row - distance, 0) : row + distance + 1, max(column - distance, 0) : column + distance + 1] = True
            kept.append(j)
            if len(kept) == most:
                break
    return np.array(kept, np.intp)
