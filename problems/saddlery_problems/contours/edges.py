"""Local edges: the multiscale probability of boundary, mPb, of Arbeláez, Maire, Fowlkes and Malik (TPAMI 2011)."""

from collections import ChainMap
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage

from saddlery import Backend
from saddlery.arrays import Indices
from saddlery.threads import in_threads
from saddlery_problems.contours.halfdiscs import ANGLES, Planes, device_of, half_disc_distances
from saddlery_problems.contours.textons import TEXTONS, textons
from saddlery_problems.embedding.photos import photo_of

type Cues = dict[tuple[str, int], Planes]
"""By channel and radius: (orientations, rows, columns), on a grid that is `stride(radius)` times coarser."""

CHANNELS, RADII = ("L", "a", "b", "texton"), (3, 5, 10, 20)
_WEIGHTS = {
    "L": {3: 0.0146, 5: 0.0145, 10: 0.0163},
    "a": {5: 0.0210, 10: 0.0243, 20: 0.0287},
    "b": {5: 0.0166, 10: 0.0185, 20: 0.0204},
    "texton": {5: 0.0101, 10: 0.0111, 20: 0.0141},
}
"""The published weights, which are for distances from 0 to 8."""

_BINS, _LEVELS, _BINS_AT_ONCE = 25, 256, 16
_RANGES = {"L": (0, 100, 2.5), "a": (-73, 95, 1.25), "b": (-73, 95, 1.25)}
"""The least and the greatest value, and the blur in bins."""


class Edges(NamedTuple):
    strength: Planes
    angles: Planes | None = None
    """The direction that each pixel's edge runs in, if the detector tells."""


def stride(radius: int) -> int:
    """A large disc is one of radius 5 on pooled histograms, so all larger radii together cost a third of that one."""
    return max(radius // 5, 1)


def _binned(lab: Planes, texture: Indices) -> Iterator[tuple[str, Planes, Indices]]:
    """For each channel: a table of (bins, levels), and each pixel's level. Bins that never change add nothing."""
    for (name, (least, greatest, blur)), values in zip(_RANGES.items(), lab, strict=True):
        distance = np.arange(_BINS)[:, None] - np.linspace(0, _BINS - 1, _LEVELS)
        table = np.exp(-((distance / blur) ** 2) / 2) + 1e-9
        table /= table.sum(axis=0)
        levels = np.clip((values - least) / (greatest - least) * _LEVELS, 0, _LEVELS - 1).astype(np.intp)
        changes = np.ptp(table[:, levels.min() : levels.max() + 1], axis=1)
        yield name, table[(changes > 1e-4) | (np.arange(_BINS) == 0)].astype(np.float32), levels
    yield "texton", np.eye(TEXTONS, dtype=np.float32), texture


def halved(planes: Planes) -> Planes:
    """The means of 2 by 2 blocks. A last odd row or column counts twice."""
    rows = planes[:, ::2].copy()
    rows[:, : planes.shape[1] // 2] += planes[:, 1::2]
    rows[:, planes.shape[1] // 2 :] *= 2
    blocks = rows[..., ::2].copy()
    blocks[..., : planes.shape[2] // 2] += rows[..., 1::2]
    blocks[..., planes.shape[2] // 2 :] *= 2
    return blocks / np.float32(4)


def local_cues(lab: Planes, texture: Indices, device: Any = None) -> Cues:
    """The half-disc distances of L, a, b and the textons, at each of `RADII`."""

    def of_channel(name: str, table: Planes, levels: Indices) -> Cues:
        cues: Cues = {}
        for bins in np.array_split(table, -(-len(table) // _BINS_AT_ONCE)):
            histograms = bins.take(levels, axis=1)
            for radius in RADII:
                histograms = halved(histograms) if stride(radius) > 1 else histograms
                distances = half_disc_distances(histograms, radius // stride(radius), device)
                cues[name, radius] = np.add(distances, cues.get((name, radius), 0), out=distances)
        return cues

    # The textons come first, as they take as long as the rest. A backend that was named serves one thread.
    channels = in_threads(
        lambda binned: of_channel(*binned), [*_binned(lab, texture)][::-1], 4 if device is None else 1
    )
    return dict(ChainMap(*channels))


@cache
def _parabola_fit(radius: int, angle: float) -> Planes:
    """The taps that give the middle value of a parabola fitted across an edge, in a narrow ellipse."""
    rows, columns = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    along, across = rows * np.sin(angle) + columns * np.cos(angle), rows * np.cos(angle) - columns * np.sin(angle)
    inside = across**2 + (4 * along) ** 2 <= radius**2 + 1e-6
    taps = np.zeros(inside.shape, np.float32)
    taps[inside] = np.linalg.pinv(across[inside][:, None] ** np.arange(3))[0]
    return taps


def resized(plane: Planes, shape: tuple[int, ...]) -> Planes:
    return np.asarray(Image.fromarray(plane).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))


def enlarged(plane: Planes, factor: int, shape: tuple[int, ...]) -> Planes:
    """A plane of a grid that is `factor` times coarser, interpolated on the fine one."""
    box = 0, 0, shape[1] / factor, shape[0] / factor
    return np.asarray(Image.fromarray(plane).resize((shape[1], shape[0]), Image.Resampling.BICUBIC, box))


def mpb(cues: Cues) -> Edges:
    """The weighted sum of the smoothed cues, in the orientation where it is greatest."""
    total = np.zeros_like(cues["L", RADII[0]])
    for radius in RADII:
        terms = [8 * weights[radius] * cues[name, radius] for name, weights in _WEIGHTS.items() if radius in weights]
        for plane, summed, angle in zip(total, np.sum(terms, axis=0), ANGLES, strict=True):
            smooth = ndimage.correlate(summed, _parabola_fit(radius // stride(radius), angle))
            plane += enlarged(smooth, stride(radius), plane.shape)
    return Edges(np.maximum(total.max(axis=0), 0), ANGLES.astype(np.float32)[total.argmax(axis=0)])


def brought_to(edges: Planes, shape: tuple[int, ...]) -> Planes:
    """A user's edge map at a size no larger than its own, about as strong as mPb.

    Lines are widened first, so that thin ones survive. The wide blur lets the watershed bridge their gaps.
    """
    reach = [2 * round(given / wanted / 2 + 0.01) + 1 for given, wanted in zip(edges.shape, shape, strict=True)]
    widened = resized(ndimage.maximum_filter(edges, reach), shape).clip(0, 1)
    sloped = 0.9 * ndimage.gaussian_filter(widened, 0.7) + 0.1 * ndimage.gaussian_filter(widened, 4)
    return np.asarray(sloped * (0.8 / (sloped.max() or 1)))


def _ridge_angles(strength: Planes) -> Planes:
    yy, xy, xx = (ndimage.gaussian_filter(strength, 2, order) for order in ((2, 0), (1, 1), (0, 2)))
    return np.asarray(np.arctan2(2 * xy, xx - yy) / 2)


def thinned(edges: Edges) -> Planes:
    """1.2 times the strength, up to 1, where it is greatest across the edge; elsewhere 0."""
    strength, angles = edges.strength, _ridge_angles(edges.strength) if edges.angles is None else edges.angles
    pixels, normal = np.indices(strength.shape), np.stack([np.cos(angles), -np.sin(angles)])
    ahead, behind = (ndimage.map_coordinates(strength, pixels + n, order=1, mode="nearest") for n in (normal, -normal))
    return np.asarray(np.minimum(1.2 * strength, 1) * (strength >= np.maximum(ahead, behind) * 0.9999))


def thin_mpb(lab: Planes, device: Any = None) -> Planes:
    return thinned(mpb(local_cues(lab, textons(lab[0]), device)))


def local_edges(image: ArrayLike, *, backend: str | Backend = "auto") -> Planes:
    """Thinned mPb in [0, 1], shaped (rows, columns) like the image at its working size."""
    return thin_mpb(photo_of(image).lab(), device_of(backend))
