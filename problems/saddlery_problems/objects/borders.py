"""The closed lines around pieces."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator
from scipy import ndimage

from saddlery.arrays import Floats
from saddlery_problems.objects.pieces import Piece

_SHEET = 100_000
"""Pixels. Pieces are traced side by side, since a call costs more than a small piece does."""


def _sheets(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    first = height = width = 0
    for k, piece in enumerate(pieces, 1):
        height, width = max(height, len(piece.mask)), width + piece.mask.shape[1]
        if height * width > _SHEET or k == len(pieces):
            yield pieces[first:k]
            first, height, width = k, 0, 0


def borders(pieces: Sequence[Piece], *, rounded: bool) -> Iterator[list[Floats]]:
    """Each piece's loops of (x, y) points, where the image's first pixel spans 0 to 1.

    Unless they are `rounded`, they join the middles of pixels' sides, and pixels that meet at a corner are joined.
    """
    for some in _sheets(pieces):
        lefts = np.cumsum([0, *(piece.mask.shape[1] + 2 for piece in some)])
        sheet = np.zeros((max(len(piece.mask) for piece in some) + 2, lefts[-1]))
        for (_, mask, _), left in zip(some, lefts, strict=False):
            sheet[1 : 1 + len(mask), left + 1 : left + 1 + mask.shape[1]] = mask
        if rounded:  # the blur is too weak to move any pixel to the other side
            sheet = 0.55 * ndimage.uniform_filter(sheet, 3) + 0.45 * sheet
        loops: Any = contour_generator(z=sheet, line_type="Separate").lines(0.5 if rounded else 0.49)
        found: list[list[Floats]] = [[] for _ in some]
        for loop, k in zip(loops, np.searchsorted(lefts, [loop[0, 0] for loop in loops]) - 1, strict=True):
            row, column = some[k].corner
            found[k].append((loop if rounded else np.rint(2 * loop) / 2) + (column - lefts[k] - 0.5, row - 0.5))
        yield from found
