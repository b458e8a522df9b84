"""Where templates fit an image's edges, in any number of dimensions."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import fft, ndimage

from saddlery.arrays import Floats, Indices
from saddlery_problems.objects.posed import Grey


class Edges(NamedTuple):
    """A smoothed image, in which objects are bright, and its slopes."""

    levels: Grey
    gradient: tuple[Grey, ...]
    steepness: Grey
    faint: float
    """A slope that noise or haze would give."""
    nearby: Grey
    """About the steepest slope close by. Over it, the edges of dim and of bright objects count alike."""

    @classmethod
    def of(cls, image: Grey, sigma: float = 0.8) -> Self:
        levels = ndimage.gaussian_filter(image, sigma)
        gradient = tuple(np.gradient(levels))
        steepness = np.sqrt(sum(slope * slope for slope in gradient))
        sample = steepness.ravel()[:: 1 + 2 * (steepness.size // 200_000)]
        faint = float(np.quantile(sample, [0.5, 0.99]) @ [0.5, 0.03]) + 1e-6
        nearby = 0.6 * ndimage.uniform_filter(ndimage.maximum_filter(steepness, 5), 3) + 0.4 * steepness + faint
        return cls(levels, gradient, steepness, faint, nearby)

    def inflow(self) -> Grey:
        """By the divergence theorem, its sum under a template is the slope that points inwards across the outline."""
        total = np.zeros_like(self.levels)
        for axis, slope in enumerate(self.gradient):
            total -= np.gradient(slope / self.nearby, axis=axis)
        return total


class Seeds(NamedTuple):
    places: Floats
    """One row of coordinates for each."""
    templates: Indices
    scores: Floats


def peaks(evidence: Grey, margin: int, groups: Iterable[Sequence[Grey]], least: float, apart: int = 3) -> Seeds:
    """The local maxima, above `least`, of the best correlation in each group of templates.

    Templates have odd sides, and are numbered through all groups.
    No centre lies in the `margin` of the evidence.
    """
    groups = list(groups)
    reach = max(max(template.shape) // 2 for group in groups for template in group)
    frame = [fft.next_fast_len(max(n + max(reach - margin, 0), 2 * reach + 1), real=True) for n in evidence.shape]
    spectrum, inner = fft.rfftn(evidence, frame), tuple(slice(margin, n - margin) for n in evidence.shape)
    found, number = [], 0
    for group in groups:
        best = np.full(evidence[inner].shape, least, np.float32)
        which = np.zeros(best.shape, np.int16)
        for template in group:
            wrapped = np.zeros(frame, np.float32)
            wrapped[np.ix_(*(np.arange(n) - n // 2 for n in template.shape))] = template
            workers = -1 if wrapped.size > 200_000 else 1
            scores = fft.irfftn(spectrum * fft.rfftn(wrapped, workers=workers).conj(), frame, workers=workers)[inner]
            which[scores > best] = number
            np.maximum(best, scores, out=best)
            number += 1
        at = np.nonzero((best > np.float32(least)) & (best == ndimage.maximum_filter(best, apart)))
        found.append((np.stack(at, axis=1).astype(float), which[at].astype(np.intp), best[at].astype(float)))
    return Seeds(*map(np.concatenate, zip(*found, strict=True)))
