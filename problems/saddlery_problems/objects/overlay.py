"""The picture with each object's whole outline drawn on it."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from saddlery_problems.objects.borders import borders
from saddlery_problems.objects.filters import depths
from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.pieces import Piece

_COLOURS = "#ffd400", "#00e5ff", "#ff5ce1", "#62ff4d", "#ff8a1f"
_LEAST_SIDE = 768
"""A smaller picture is enlarged by a whole factor, so that outlines and numbers can be read."""
_SLICES, _ACROSS, _GAP = 6, 3, 6
_DETAIL = 60
"""A wider object's depth is measured on fewer of its pixels."""


@cache
def _glyph(letter: str, size: int) -> tuple[Image.Image, Image.Image, float]:
    """Its mask with and without a rim, centred on a square of side 2 `size`, and its width."""
    font, masks = ImageFont.load_default(size), [Image.new("L", (2 * size, 2 * size)) for _ in range(2)]
    for mask, rim in zip(masks, (1, 0), strict=True):
        ImageDraw.Draw(mask).text((size, size), letter, 255, font, "mm", stroke_width=rim)
    return masks[0], masks[1], font.getlength(letter)


def _write(pen: ImageDraw.ImageDraw, x: float, y: float, text: str, colour: str, size: int) -> None:
    """Centred on (x, y), with a black rim."""
    glyphs = [_glyph(letter, size) for letter in text]
    for layer, ink in enumerate(("black", colour)):
        left = x - sum(width for *_, width in glyphs) / 2
        for *masks, width in glyphs:
            pen.bitmap((round(left + width / 2) - size, round(y) - size), masks[layer], ink)
            left += width


def _cores(pieces: Sequence[Piece]) -> list[tuple[float, int, int]]:
    """Each piece's width, and the row and column of a place deep inside it. A bent one's centre may lie outside it."""
    steps, cores = [1 + math.isqrt(np.count_nonzero(piece.mask)) // _DETAIL for piece in pieces], {}
    for k, depth in depths([piece.mask[::step, ::step] for piece, step in zip(pieces, steps, strict=True)]):
        rows, columns = np.nonzero(depth >= 0.9 * (most := float(depth.max())))
        middle = ((rows - rows.sum() / len(rows)) ** 2 + (columns - columns.sum() / len(rows)) ** 2).argmin()
        (top, left), step = pieces[k].corner, steps[k]
        cores[k] = 2 * most * step, top + int(rows[middle]) * step, left + int(columns[middle]) * step
    return [cores[k] for k in range(len(pieces))]


def drawn(levels: NDArray[np.uint8], pieces: Iterable[tuple[int, Piece]], least_side: int) -> Image.Image:
    picture, numbered = Image.fromarray(levels), list(pieces)
    if (zoom := math.ceil(least_side / max(picture.size))) > 1:
        picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.BICUBIC)
    picture = picture if picture.mode == "RGB" else picture.convert("RGB")
    pen, plain = ImageDraw.Draw(picture), [piece for _, piece in numbered]
    for (number, _), (width, row, column), contours in zip(
        numbered, _cores(plain), borders(plain, rounded=True), strict=True
    ):
        colour, width = _COLOURS[number % len(_COLOURS)], width * zoom
        for contour in contours:
            points = np.rint(contour * zoom - 0.5).ravel().tolist()
            pen.line(points, colour, width=max(1, round(math.sqrt(width) / 4)))
        if width >= 24:
            size = max(11, round(width / 4))
            x, y = (
                min(max((at + 0.5) * zoom, 0.7 * size), end - 0.7 * size)
                for at, end in zip((column, row), picture.size, strict=True)
            )
            _write(pen, x, y, str(number), colour, size)
    return picture


def _slice(levels: NDArray[np.uint8], pieces: list[Piece], z: int) -> Image.Image:
    cuts = [
        (number, Piece(piece.corner[1:], piece.mask[z - piece.corner[0]]))
        for number, piece in enumerate(pieces, 1)
        if 0 <= z - piece.corner[0] < len(piece.mask)
    ]
    picture = drawn(levels[z], cuts, _LEAST_SIDE // 2)
    size = max(14, picture.height // 30)
    _write(ImageDraw.Draw(picture), 2 * size, size, f"z = {z}", "white", size)
    return picture


def overlay(objects: Objects, levels: NDArray[np.uint8]) -> Image.Image:
    """`levels` is what `viewable` made of the image. A volume is shown as a few evenly spaced planes."""
    if len(objects.shape) == 2:
        flat = np.atleast_3d(levels)
        sheet = drawn(flat[..., :3] if flat.shape[2] > 2 else flat[..., 0], enumerate(objects.pieces, 1), _LEAST_SIDE)
    else:
        depths = np.unique(((np.arange(_SLICES) + 0.5) * len(levels) / _SLICES).astype(int))
        slices = [_slice(levels, objects.pieces, z) for z in depths.tolist()]
        width, height = slices[0].width + _GAP, slices[0].height + _GAP
        size = min(len(slices), _ACROSS) * width - _GAP, math.ceil(len(slices) / _ACROSS) * height - _GAP
        sheet = Image.new("RGB", size, "grey")
        for place, picture in enumerate(slices):
            sheet.paste(picture, (place % _ACROSS * width, place // _ACROSS * height))
    return sheet
