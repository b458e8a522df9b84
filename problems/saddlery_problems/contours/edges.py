"""Local edges: the multiscale probability of boundary, mPb, of Arbeláez, Maire, Fowlkes and Malik (TPAMI 2011)."""

from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy import ndimage

from saddlery import Backend
from saddlery_problems.contours.halfdiscs import ANGLES, Planes, device_of, half_disc_distances
from saddlery_problems.contours.textons import TEXTONS, textons

Cues: TypeAlias = dict[tuple[str, int], Planes]
"""By channel and radius: (orientations, rows, columns), on a grid that is `stride(radius)` times coarser."""

Weights: TypeAlias = Mapping[str, Mapping[int, float]]

RADII = 3, 5, 10, 20, 40
MPB: Weights = {
    "L": {3: 0.0146, 5: 0.0145, 10: 0.0163},
    "a": {5: 0.0210, 10: 0.0243, 20: 0.0287},
    "b": {5: 0.0166, 10: 0.0185, 20: 0.0204},
    "texton": {5: 0.0101, 10: 0.0111, 20: 0.0141},
}
GPB: Weights = {
    "L": {10: 0.0039},
    "a": {5: 0.0050, 10: 0.0058, 20: 0.0069},
    "b": {5: 0.0040, 10: 0.0044, 20: 0.0049},
    "texton": {5: 0.0024, 10: 0.0027, 20: 0.0170},
}
"""The published weights, which are for distances from 0 to 8."""

_BINS, _LEVELS = 25, 256
_RANGES = {"L": (0, 100, 2.5), "a": (-73, 95, 1.25), "b": (-73, 95, 1.25)}
"""The least and the greatest value, and the blur in bins."""


def stride(radius: int) -> int:
    """A large disc is one of radius 5 on pooled histograms, so all larger radii together cost a third of that one."""
    return max(radius // 5, 1)


def _histograms(lab: Planes, texture: Any) -> Iterator[tuple[str, Planes]]:
    for (name, (least, greatest, blur)), values in zip(_RANGES.items(), np.moveaxis(lab, 2, 0), strict=True):
        distance = np.arange(_BINS)[:, None] - np.linspace(0, _BINS - 1, _LEVELS)
        table = np.exp(-((distance / blur) ** 2) / 2) + 1e-9
        level = np.clip((values - least) / (greatest - least) * _LEVELS, 0, _LEVELS - 1).astype(np.intp)
        yield name, (table / table.sum(axis=0)).astype(np.float32).take(level, axis=1)
    yield "texton", np.eye(TEXTONS, dtype=np.float32).take(texture, axis=1)


def _halved(planes: Planes) -> Planes:
    """The means of 2 by 2 blocks. A last odd row or column counts twice."""
    rows = planes[:, ::2].copy()
    rows[:, : planes.shape[1] // 2] += planes[:, 1::2]
    rows[:, planes.shape[1] // 2 :] *= 2
    blocks = rows[..., ::2].copy()
    blocks[..., : planes.shape[2] // 2] += rows[..., 1::2]
    blocks[..., planes.shape[2] // 2 :] *= 2
    return blocks / np.float32(4)


def local_cues(lab: Planes, texture: Any, device: Any = None) -> Cues:
    """The half-disc distances of L, a, b and the textons, at each of `RADII`."""
    cues = {}
    for name, histograms in _histograms(lab, texture):
        for radius in RADII:
            if stride(radius) > 1:
                histograms = _halved(histograms)
            cues[name, radius] = half_disc_distances(histograms, radius // stride(radius), device)
    return cues


@cache
def _parabola_fit(radius: int, angle: float) -> Planes:
    """The taps that give the middle value of a parabola fitted across an edge, in a narrow ellipse."""
    rows, columns = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    along, across = rows * np.sin(angle) + columns * np.cos(angle), rows * np.cos(angle) - columns * np.sin(angle)
    inside = across**2 + (4 * along) ** 2 <= radius**2 + 1e-6
    taps = np.zeros(inside.shape, np.float32)
    taps[inside] = np.linalg.pinv(across[inside][:, None] ** np.arange(3))[0]
    return taps


def enlarged(plane: Planes, factor: int, shape: tuple[int, ...]) -> Planes:
    """A plane of a grid that is `factor` times coarser, interpolated on the fine one."""
    box = 0, 0, shape[1] / factor, shape[0] / factor
    return np.asarray(Image.fromarray(plane).resize((shape[1], shape[0]), Image.Resampling.BICUBIC, box))


def combined(cues: Cues, weights: Weights) -> Planes:
    """The weighted sum of the smoothed cues, in each orientation."""
    total = np.zeros_like(cues["L", RADII[0]])
    for radius in RADII:
        if terms := [8 * weights[name][radius] * cues[name, radius] for name in weights if radius in weights[name]]:
            for plane, summed, angle in zip(total, np.sum(terms, axis=0), ANGLES, strict=True):
                smooth = ndimage.correlate(summed, _parabola_fit(radius // stride(radius), angle))
                plane += enlarged(smooth, stride(radius), plane.shape)
    return np.maximum(total, 0)


def thinned(oriented: Planes) -> Planes:
    """The greatest response over the orientations, where it is also greatest across the edge; elsewhere 0."""
    strength, angle = oriented.max(axis=0), ANGLES[oriented.argmax(axis=0)]
    pixels, normal = np.indices(strength.shape), np.stack([np.cos(angle), -np.sin(angle)])
    ahead, behind = (ndimage.map_coordinates(strength, pixels + n, order=1, mode="nearest") for n in (normal, -normal))
    return np.asarray(strength * (strength >= np.maximum(ahead, behind) * 0.9999))


def local_edges(image: ArrayLike, *, backend: str | Backend = "auto") -> Planes:
    """Thinned mPb, (rows, columns) in [0, 1], of an RGB image at its own size."""
    from skimage.color import rgb2lab

    lab = rgb2lab(np.asarray(image)).astype(np.float32)
    cues = local_cues(lab, textons(lab[..., 0]), device_of(backend))
    return np.asarray(np.minimum(1.2 * thinned(combined(cues, MPB)), 1))
