"""Tells an image of labels or classes, whose values are only names, from one of amounts, such as probabilities."""

from typing import Literal

import numpy as np
from skimage import measure

from saddlery_problems.images.stacks import Pixels

type Pattern = Literal["labels", "layers", "terraces", "amounts"]
"""Layers and terraces are flat, but each value lies beside those next to it in size. Layers have few values, and are
as likely to be nested classes as a faint map. Terraces have more, as a smooth map does."""

_ALWAYS_CLASSES = 4
"""So few values show no slope: a cell with its rim and its nucleus has as many."""
_MOST_LAYERS = 16
_REGIONS_A_LABEL = 4
"""An object may be cut into a few parts. Values with more regions than this are classes or amounts."""
_GRADUAL_SHARE = 0.75
"""All of a terrace's border is with the next values, and up to half of a label's, if labels are numbered in rows."""


def border_of(values: Pixels) -> Pixels:
    """The pixels along the image's edge."""
    return np.concatenate([values.take([0, -1], axis).ravel() for axis in range(values.ndim)])


def _at_own_resolution(values: Pixels) -> Pixels:
    """Without the repeated lines of an image that was enlarged block by block."""
    for axis in range(values.ndim):
        lines = np.moveaxis(values, axis, 0)
        changes = np.flatnonzero((lines[:-1] != lines[1:]).any(axis=tuple(range(1, values.ndim))))
        if len(changes) > 1:
            values = np.moveaxis(lines[:: np.diff(changes).min()], 0, axis)
    return values


def pattern_of(values: Pixels) -> Pattern:
    """They are labels if most values fill flat regions with abrupt borders.

    Each value has one vote, whatever its area, so the plateaus of a saturated or thresholded map do not outweigh its
    slopes. Borders with the ground do not count against flatness, so objects may be thin.
    """
    count = len(present := np.unique(values))
    if count <= _ALWAYS_CLASSES:
        return "labels"
    ranks = np.searchsorted(present, values).astype(np.int32)
    ground = np.bincount(border_of(ranks)).argmax()
    regions = measure.label(ranks, background=ground).max()
    # Touching objects are often numbered in order of position, so among single objects only the next value is near.
    reach = 1 if regions <= _REGIONS_A_LABEL * count else count // 4
    if count > _MOST_LAYERS and regions >= count:  # with few values, or a value for each, blocks are the objects
        ranks = _at_own_resolution(ranks)
    equal, unequal, on_ground, near = np.zeros((4, count), np.int64)  # how many such neighbours each value has
    for axis in range(ranks.ndim):
        lines = np.moveaxis(ranks, axis, 0)
        differs = lines[:-1] != lines[1:]
        equal += 2 * np.bincount(lines[1:][~differs], minlength=count)
        sides = lines[:-1][differs], lines[1:][differs]
        for own, other in sides, sides[::-1]:
            unequal += np.bincount(own, minlength=count)
            on_ground += np.bincount(own[other == ground], minlength=count)
            near += np.bincount(own[np.abs(own - other) <= reach], minlength=count)
    is_block = (unequal == on_ground) & (ranks.size < values.size)  # a lone object may have shrunk to one pixel
    is_flat = (equal > unequal - on_ground) | is_block
    if np.mean(is_flat & (near <= _GRADUAL_SHARE * unequal)) >= 0.5:
        return "labels"
    if is_flat.mean() < 0.5:
        return "amounts"
    return "layers" if count <= _MOST_LAYERS else "terraces"


def may_be_labels(values: Pixels) -> bool:
    """Whether they pass as labels where something else says that they are."""
    return pattern_of(values) in ("labels", "layers")
