"""Where templates fit an image's edges, in any number of dimensions."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import fft, ndimage

from saddlery.arrays import Floats, Indices, parts
from saddlery.threads import in_threads
from saddlery_problems.images.strips import in_strips
from saddlery_problems.objects.filters import extreme, smoothed
from saddlery_problems.objects.posed import Grey

_TILE = {2: 256, 3: 80}
"""The longest side of a tile, by the number of dimensions."""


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
        levels = smoothed(image, sigma)
        gradient = tuple(in_threads(lambda axis: np.gradient(levels, axis=axis), range(image.ndim)))
        steepness = in_strips(lambda *slopes: np.sqrt(sum(slope * slope for slope in slopes)), *gradient)
        sample = steepness.ravel()[:: 1 + 2 * (steepness.size // 200_000)]
        faint = float(np.quantile(sample, [0.5, 0.99]) @ [0.5, 0.03]) + 1e-6

        def nearby(strip: Grey) -> Grey:
            return np.asarray(0.6 * ndimage.uniform_filter(extreme(np.maximum, strip, 5), 3) + 0.4 * strip + faint)

        return cls(levels, gradient, steepness, faint, in_strips(nearby, steepness, reach=3))

    def inflow(self) -> Grey:
        """By the divergence theorem, its sum under a template is the slope that points inwards across the outline."""

        def inflow(nearby: Grey, *gradient: Grey) -> Grey:
            return np.asarray(-sum(np.gradient(slope / nearby, axis=axis) for axis, slope in enumerate(gradient)))

        return in_strips(inflow, self.nearby, *self.gradient, reach=1)


class Seeds(NamedTuple):
    places: Floats
    """One row of coordinates for each."""
    templates: Indices
    scores: Floats


class _Tiles:
    """Correlates templates with an image, in tiles whose transforms stay in the cache."""

    def __init__(self, image: Grey, margin: int, reach: int) -> None:
        self.shape, self._reach = tuple(n - 2 * margin for n in image.shape), reach
        cuts = [parts(n, max(_TILE[image.ndim], 6 * reach)) for n in self.shape]
        self._frame = [fft.next_fast_len(cut[-1].stop - cut[-1].start + 2 * reach, real=True) for cut in cuts]
        padded = np.pad(image, max(reach - margin, 0))[(slice(max(margin - reach, 0), None),) * image.ndim]
        self._windows = list(itertools.product(*cuts))
        tiles = (padded[tuple(slice(cut.start, None) for cut in window)] for window in self._windows)
        self._spectra = in_threads(partial(fft.rfftn, s=self._frame), tiles)

    def scores(self, template: Grey) -> Iterator[tuple[tuple[slice, ...], Grey]]:
        """Each window of the image within its margin, and the correlation there."""
        spectrum = fft.rfft(np.pad(template, [(self._reach - n // 2, 0) for n in template.shape]), self._frame[-1])
        for axis in reversed(range(template.ndim - 1)):  # one at a time, so that the zeros are not transformed
            spectrum = fft.fft(spectrum, self._frame[axis], axis)
        np.conjugate(spectrum, out=spectrum)
        for window, tile in zip(self._windows, self._spectra, strict=True):
            product = tile * spectrum
            for axis, cut in enumerate(window[:-1]):
                product = fft.ifft(product, axis=axis, overwrite_x=True)
                product = product[(slice(None),) * axis + (slice(cut.stop - cut.start),)]
            yield window, fft.irfft(product, self._frame[-1])[..., : window[-1].stop - window[-1].start]


def peaks(evidence: Grey, margin: int, groups: Iterable[Sequence[Grey]], least: float) -> Seeds:
    """The local maxima, above `least`, of the best correlation in each group of templates.

    Templates have odd sides, and are numbered through all groups.
    No centre lies in the `margin` of the evidence.
    """
    groups = list(groups)
    reaches = [max(max(template.shape) // 2 for template in group) for group in groups]
    # A template costs by the largest that shares its tiles, so those too large for the usual tile part by octaves.
    octaves = [(6 * reach // (_TILE[evidence.ndim] + 1)).bit_length() for reach in reaches]
    largest = dict(sorted(zip(octaves, reaches, strict=True)))
    tilings = {octave: _Tiles(evidence, margin, reach) for octave, reach in largest.items()}

    def of_group(k: int) -> Seeds:
        tiles = tilings[octaves[k]]
        best, which = np.full(tiles.shape, least, np.float32), np.zeros(tiles.shape, np.int16)
        for number, template in enumerate(groups[k]):
            for window, scores in tiles.scores(template):
                if number:
                    np.maximum(which[window], (scores > best[window]) * np.int16(number), out=which[window])
                np.maximum(best[window], scores, out=best[window])
        at = np.flatnonzero((best > np.float32(least)) & (best == extreme(np.maximum, best, 3)))
        places, first = np.stack(np.unravel_index(at, best.shape), axis=1), sum(map(len, groups[:k]))
        return Seeds(places.astype(float), first + which.take(at).astype(np.intp), best.take(at).astype(float))

    return Seeds(*map(np.concatenate, zip(*in_threads(of_group, range(len(groups))), strict=True)))
