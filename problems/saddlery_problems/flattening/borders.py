"""What the borders between superpixels say: whether the reflectance changes there, and by how much.

Brightness is in logarithms, where an image is the sum of its reflectance and its shading.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from saddlery.arrays import Floats, Indices
from saddlery.operators.window import overlap

DARK = 0.5 / 255
"""Anything darker counts as this, which keeps logarithms finite."""
_SPAN = 5
"""Pixels between the two ends of a comparison, which must clear a blurred edge. Wider ramps are shading."""


class Borders(NamedTuple):
    """Pairs of neighbouring superpixels."""

    first: Indices
    second: Indices
    length: Floats
    """In calm pixels."""
    jump: Floats
    """From the first to the second, beyond what the slope of the light explains."""
    kink: Floats
    """How much that slope differs between the two sides."""

    def median(self, values: Floats, weights: Floats | float = 1.0) -> float:
        return float(np.quantile(values, 0.5, weights=self.length * weights, method="inverted_cdf"))


def below(values: Floats | float, limit: Floats | float) -> Floats:
    """Falls from 1 to 0 as `values` pass `limit`."""
    return np.asarray(1 / (1 + np.square(np.square(values / limit))))


def _bell(values: Floats) -> Floats:
    return np.exp(-np.minimum(values**2, 30))


def blurred_sums(values: Floats, weights: Floats, sigma: float) -> Floats:
    """Two planes, whose quotient is the weighted mean of the values nearby."""
    return np.asarray(ndimage.gaussian_filter([values * weights, weights], sigma, truncate=3, axes=(1, 2)))


def sums_by(labels: Indices, planes: Floats) -> Floats:
    """For each plane, its sum under each label."""
    return np.array([np.bincount(labels.ravel(), plane.ravel()) for plane in planes], np.float64)


def _step(planes: Floats, axis: int) -> Floats:
    return np.asarray(ndimage.correlate1d(planes, [-0.5, 0, 0.5], axis, mode="nearest"))


def _back_step(planes: Floats, axis: int) -> Floats:
    return np.diff(planes, axis=axis, prepend=planes.take([0], axis))


def _running_median(plane: Floats, axis: int) -> Floats:
    """The lines are joined end to end, because SciPy is far faster in one dimension."""
    lines = np.pad(np.moveaxis(plane, axis, 1), [(0, 0), (_SPAN, _SPAN)], "reflect")
    medians = ndimage.median_filter(lines.ravel(), 2 * _SPAN + 1).reshape(lines.shape)
    return np.asarray(np.moveaxis(medians[:, _SPAN:-_SPAN], 1, axis))


def calmness(planes: Floats) -> Floats:
    """Near 1 where only the light changes, and near 0 on sharp edges and on changes of hue."""
    soft = ndimage.gaussian_filter(planes, 0.7, axes=(1, 2))
    brightness, squared = soft.mean(axis=0), np.zeros(planes.shape[1:])
    for axis in 0, 1:
        step = _step(np.log(brightness), axis)
        squared += (step - _running_median(step, axis)) ** 2 + np.mean(_step(soft / brightness, axis + 1) ** 2, axis=0)
    unrest = brightness * np.sqrt(squared)  # in grey levels again, where noise is the same everywhere
    return below(unrest, 5 * np.quantile(unrest, 0.15) + 0.003)


def _slope(planes: Floats, well_inside: Floats, axis: int) -> Floats:
    """The light's step from the pixel before. It is carried across edges from the pixels beside them."""
    brightness = planes.mean(axis=0)
    step, hue_step = (_back_step(values, axis - 2) for values in (np.log(brightness), planes / brightness))
    unrest = brightness * np.sqrt((step - _running_median(step, axis)) ** 2 + np.mean(hue_step**2, axis=0))
    clear = below(unrest, 0.007) ** 2 * below(0.01 / brightness, 1)
    weights = well_inside + 0.3 * clear  # in a clean image, steps right beside an edge count too
    np.moveaxis(weights, axis, 0)[0] = 1e-12
    return np.asarray(np.divide(*blurred_sums(step, weights, 1.8)))


def measure_borders(labels: Indices, planes: Floats, calm: Floats) -> Borders:
    """Averages over all pairs of pixels that lie a span apart, along a row or a column, in different superpixels."""
    count, well_inside = labels.max() + 1, ndimage.minimum_filter(calm, 3) ** 2
    keys, measures = [], []
    for axis, offset in enumerate(np.diag(np.minimum(_SPAN, np.subtract(labels.shape, 1)))):
        here, there = overlap(labels.shape, offset)
        slope = _slope(planes, well_inside, axis)
        rest = np.log(planes.mean(axis=0)) - np.cumsum(slope, axis)
        differ = labels[here] != labels[there]
        a, b = labels[here][differ], labels[there][differ]
        jump, kink = ((plane[there] - plane[here])[differ] for plane in (rest, slope))
        length = (calm[here] * calm[there])[differ] + 1e-3
        keys.append(np.minimum(a, b) * count + np.maximum(a, b))
        measures.append([length, length * np.sign(b - a) * jump, length * np.abs(kink)])
    pairs, which = np.unique(np.concatenate(keys), return_inverse=True)
    length, jump, kink = sums_by(which, np.hstack(measures))
    return Borders(pairs // count, pairs % count, length, jump / length, kink / length)


def hue_drift(planes: Floats) -> float:
    """How far hue usually changes over a span, times brightness: the image's noise, texture and coloured light."""
    soft = ndimage.uniform_filter(planes, _SPAN, axes=(1, 2))[:, ::_SPAN, ::_SPAN]
    chroma = soft / soft.sum(axis=0)
    changes = [np.linalg.norm(_back_step(chroma, axis), axis=0) for axis in (1, 2)]
    return float(np.median(changes * soft.mean(axis=0)))


def votes(borders: Borders, colours: Floats, drift: float) -> Floats:
    """Two rows: each border's vote that its jump is one of reflectance, and that it is one of light.

    A jump that keeps a strong hue is a shadow's edge. Between greys it may be either, and both votes are weak;
    so too if many jumps keep their hue, as in a sepia print.
    A kink shows that one object hides another, so that the light need not be continuous, and weakens the votes too.
    Tolerances follow the image's own noise and texture.
    """
    sides, size = np.array([borders.first, borders.second]), np.abs(borders.jump)
    is_slight = _bell(size / min(2 * borders.median(size) + 1e-3, 0.08))
    chroma, darker = colours / colours.sum(axis=0), colours.mean(axis=0)[sides].min(axis=0)
    change = np.linalg.norm(chroma[:, borders.first] - chroma[:, borders.second], axis=0)
    tolerance = 3 * min(borders.median(change * darker, is_slight), drift) / darker + 0.004 + 0.01 * size
    keeps_hue = _bell(change / tolerance)
    saturation = np.linalg.norm(chroma - 1 / len(chroma), axis=0)[sides].min(axis=0)
    hue_tells = (1 - _bell((saturation / 0.04) ** 2)) * below(tolerance, 0.025) * _bell(size / 1.5)
    shadow_share = np.average(keeps_hue * hue_tells, weights=borders.length * (1 - below(size, 0.1)) + 1e-12)
    hue_tells *= below(shadow_share**2, 0.35**2)
    is_light = np.maximum(hue_tells, is_slight)
    kinks, lengths = sums_by(sides, np.tile([borders.length * borders.kink, borders.length], 2))[:, sides]
    kink = np.maximum(borders.kink, np.max(kinks / lengths, axis=0))  # or that all around either side
    is_joined = below(kink, 0.002 + 2 * borders.median(kink))
    doubt = 0.3 * keeps_hue * (1 - is_light) * is_joined
    for_reflectance = (1 - keeps_hue) * is_joined + doubt
    for_light = keeps_hue * (3 * is_slight + is_light * np.maximum(is_joined, 0.5)) + doubt / 2
    return np.asarray(borders.length * [for_reflectance, for_light])
