"""The picture with each object's whole outline drawn on it."""

import math
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import measure

from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.pieces import Piece

_COLOURS = "#ffd400", "#00e5ff", "#ff5ce1", "#62ff4d", "#ff8a1f"
_LEAST_SIDE = 768
"""A smaller picture is enlarged by a whole factor, so that outlines and numbers can be read."""
_SLICES, _ACROSS, _GAP = 6, 3, 6

_font = cache(ImageFont.load_default)


def _write(pen: ImageDraw.ImageDraw, place: Iterable[float], text: str, colour: str, size: int, anchor: str) -> None:
    x, y = place
    pen.text((x, y), text, colour, _font(size), anchor, stroke_width=1, stroke_fill="black")


def drawn(levels: NDArray[np.uint8], pieces: Iterable[tuple[int, Piece]], least_side: int) -> Image.Image:
    picture = Image.fromarray(levels).convert("RGB")
    zoom = math.ceil(least_side / max(picture.size))
    picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.BICUBIC)
    pen = ImageDraw.Draw(picture)
    for number, piece in pieces:
        mask, colour = np.pad(piece.mask, 1), _COLOURS[number % len(_COLOURS)]
        corner, depth = np.subtract(piece.corner, 0.5), ndimage.distance_transform_edt(mask)
        width = 2 * float(depth.max()) * zoom
        # The blur rounds the pixels' steps off, and is too weak to move any pixel to the other side.
        for contour in measure.find_contours(0.55 * ndimage.uniform_filter(mask * 1.0, 3) + 0.45 * mask, 0.5):
            points = ((contour + corner) * zoom - 0.5)[:, ::-1].round().ravel().tolist()
            pen.line(points, colour, width=max(1, round(math.sqrt(width) / 4)))
        if width >= 24:
            deepest = np.argwhere(depth >= 0.9 * depth.max())  # a bent object's centre may lie outside it
            place = deepest[np.square(deepest - deepest.mean(axis=0)).sum(axis=1).argmin()]
            size = max(11, round(width / 4))
            centre = np.clip(((place + corner) * zoom)[::-1], 0.7 * size, np.subtract(picture.size, 0.7 * size))
            _write(pen, centre, str(number), colour, size, "mm")
    return picture


def _slice(levels: NDArray[np.uint8], pieces: list[Piece], z: int) -> Image.Image:
    cuts = [
        (number, Piece(piece.corner[1:], piece.mask[z - piece.corner[0]]))
        for number, piece in enumerate(pieces, 1)
        if 0 <= z - piece.corner[0] < len(piece.mask)
    ]
    picture = drawn(levels[z], cuts, _LEAST_SIDE // 2)
    _write(ImageDraw.Draw(picture), (4, 4), f"z = {z}", "white", max(14, picture.height // 30), "la")
    return picture


def write_overlay(path: Path, objects: Objects, levels: NDArray[np.uint8]) -> None:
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
    sheet.save(path, compress_level=3)
