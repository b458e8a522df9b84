"""Finds the pieces of an answer that only repeat another."""

import numpy as np
from scipy import ndimage

from saddlery.arrays import Shape
from saddlery_problems.objects.pieces import Mask, Piece


def are_twins(pieces: list[Piece], shape: Shape) -> Mask:
    """Where mu suits small objects, the rim that one template leaves of a large one pays for a near copy of it."""
    depth, parts = np.zeros(shape, np.int16), [piece.within(shape) for piece in pieces]
    for window, patch in parts:
        depth[window] += patch

    def own_share(k: int) -> float:
        window, patch = parts[k]
        alone = patch & (depth[window] == 1)
        size = int(np.count_nonzero(patch)) or 1
        if np.count_nonzero(alone) < 0.4 * size:  # a sliver does not count
            alone = ndimage.binary_opening(alone, np.ones((2, 2)))
        return float(np.count_nonzero(alone) / size)

    shares, twins = list(map(own_share, range(len(pieces)))), np.zeros(len(pieces), bool)
    for k in sorted(range(len(pieces)), key=shares.__getitem__):
        if shares[k] < 0.1 and own_share(k) < 0.1:  # a share can only have grown
            depth[parts[k][0]] -= parts[k][1]
            twins[k] = True
    return twins
