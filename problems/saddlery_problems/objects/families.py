"""What the methods for real images take from a dictionary of outlined objects."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import graph, measure

from saddlery.arrays import Floats
from saddlery_problems.objects.dictionary import Dictionary, diameter_of
from saddlery_problems.objects.pieces import Mask
from saddlery_problems.objects.poses import Pose, poses
from saddlery_problems.objects.shapes import trimmed

SPINE_POINTS = 21
_WORM_ASPECT = 7
_GLANCE = 12
"""The diameter at which poses are compared."""


class Silhouette(NamedTuple):
    """A template in one pose, with the part of `Outline`'s interface that the search for candidates needs."""

    levels: Floats
    pose: Pose

    @property
    def _centre(self) -> Floats:
        return np.asarray(np.argwhere(self.levels > 0.5).mean(axis=0))

    @property
    def width(self) -> float:
        return 2 * float(ndimage.distance_transform_edt(self.levels > 0.5).max()) * self.pose.scale

    def scaled(self, factor: float) -> "Silhouette":
        return self._replace(pose=self.pose._replace(scale=self.pose.scale * factor))

    def shares(self) -> Floats:
        reach = np.linalg.norm(np.argwhere(self.levels > 0.5) - self._centre, axis=1).max() * self.pose.scale
        side = 2 * math.ceil(reach + 0.5) + 1
        offsets = (np.indices((3 * side, 3 * side)) - (3 * side - 1) / 2) / 3
        points = np.tensordot(self.pose.to_template, offsets, 1) + self._centre[:, None, None]
        return np.asarray(ndimage.map_coordinates(self.levels, points, order=1).reshape(side, 3, side, 3).mean((1, 3)))

    def mask(self) -> Mask:
        shares = self.shares()
        return trimmed(shares >= min(0.5, shares.max()))

    def polygon(self) -> Floats:
        """Points (x, y) from the centre, in the same sense as those of an `Outline`."""
        ring = max(measure.find_contours(self.levels, 0.5), key=len)[:-1] - self._centre
        y, x = self.pose.to_image @ ring.T
        return np.stack([x, y], axis=1)[:: 1 if x @ np.roll(y, -1) > y @ np.roll(x, -1) else -1]


@lru_cache(4)
def silhouettes(dictionary: Dictionary, alike: float) -> list[tuple[Silhouette, float]]:
    """At a diameter of one, each with its length over its width. No two share over `alike` of their area."""
    members = []
    for template in dictionary.templates:
        levels = ndimage.gaussian_filter(np.pad(template, 3).astype(float), 0.7)
        levels /= levels.max()
        spreads = np.linalg.eigvalsh(np.cov(np.argwhere(levels > 0.5).T, bias=True) + np.eye(2) / 12)
        turned = poses(dictionary.turns, [1 / diameter_of(levels > 0.5)], dictionary.mirror)
        members += [(Silhouette(levels, pose), math.sqrt(spreads[1] / spreads[0])) for pose in turned]
    glances = [silhouette.scaled(_GLANCE).shares() for silhouette, _ in members]
    side, kept = max(map(len, glances)), list[int]()
    rows = np.array([np.pad(glance, (side - len(glance)) // 2).ravel() for glance in glances])
    for j, row in enumerate(rows):
        if np.minimum(rows[kept], row).sum(axis=1).max(initial=0) < alike * row.sum():
            kept.append(j)
    return [members[j] for j in kept]


class Spine(NamedTuple):
    """A long shape as a tube, in units of its diameter. A point is column + row i."""

    line: NDArray[np.complex128]
    widths: Floats

    @property
    def length(self) -> float:
        return float(np.abs(np.diff(self.line)).sum())


def _spine(mask: Mask) -> Spine:
    """The pixels at each distance from one tip, measured inside the shape, make one cross-section."""
    tip = np.argwhere(mask)[np.count_nonzero(mask) // 2]
    for _ in range(3):
        distances = graph.MCP_Geometric(np.where(mask, 1.0, np.inf)).find_costs([tip])[0]
        distances[~np.isfinite(distances)] = -1
        tip = np.unravel_index(distances.argmax(), mask.shape)
    along, points = distances[distances >= 0] / max(distances.max(), 1), np.argwhere(distances >= 0) @ [1j, 1]
    shares = (1 - np.abs(along * (SPINE_POINTS - 1) - np.arange(SPINE_POINTS)[:, None])).clip(1e-9)
    line = shares @ points / shares.sum(axis=1)
    line[[0, -1]] = points[[along.argmin(), along.argmax()]]
    steps = np.abs(np.diff(line))
    widths = shares.sum(axis=1) / np.maximum((np.append(steps, 0) + np.append(0, steps)) / 2, 0.1)
    return Spine(line / diameter_of(mask), widths / diameter_of(mask))


@lru_cache(4)
def spines(dictionary: Dictionary) -> list[Spine]:
    return list(map(_spine, dictionary.templates))


def taper_of(dictionary: Dictionary) -> Floats:
    """The mean width from tip to tip, as a share of the greatest, with head and tail alike."""
    widths = np.average([spine.widths for spine in spines(dictionary)], axis=0, weights=dictionary.counts)
    return np.asarray((widths + widths[::-1]) / (widths + widths[::-1]).max())


def _is_tube(mask: Mask, spine: Spine) -> bool:
    width, steps = np.median(spine.widths), np.diff(spine.line[1:-1:2])
    is_even = spine.widths.max() < 1.6 * width and np.abs(np.angle(steps[1:] * steps[:-1].conj())).max() < 1
    return bool(is_even and spine.length > _WORM_ASPECT * width and measure.euler_number(mask) == 1)


def holds_worms(dictionary: Dictionary) -> bool:
    """Mostly long shapes without corners, branches or holes, which tubes can stand for."""
    is_tube = list(map(_is_tube, dictionary.templates, spines(dictionary)))
    return bool(np.average(is_tube, weights=dictionary.counts) > 0.6)


def unlikeness(lines: NDArray[Any], known: NDArray[Any]) -> Floats:
    """The distance from each row of points to the nearest known one, after shifting, turning, mirroring and scaling.

    It is relative to the row's own spread.
    """
    both = [rows - rows.mean(axis=1, keepdims=True) for rows in (lines, np.concatenate([known, known[:, ::-1].conj()]))]
    lines, known = (rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12) for rows in both)
    nearness = [np.abs(some @ known.conj().T).max(axis=1) for some in np.array_split(lines, len(lines) // 500 + 1)]
    return np.asarray(np.sqrt((1 - np.concatenate(nearness) ** 2).clip(0)))
