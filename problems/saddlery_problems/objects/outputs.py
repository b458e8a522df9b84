"""The table and the overlay picture."""

import csv
import math
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from saddlery_problems.objects.detection import Found
from saddlery_problems.objects.shapes import Outline

_COLOURS = "#ffd400", "#00e5ff", "#ff5ce1", "#62ff4d", "#ff8a1f"
_LEAST_SIDE = 768
"""A smaller picture is enlarged by a whole factor, so that outlines and numbers can be read."""


def write_table(path: Path, objects: list[Found]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["id", "x", "y", "diameter", "area", "length", "width", "angle", "shape"])
        for number, (x, y, outline) in enumerate(objects, 1):
            sizes = outline.diameter, outline.area, outline.length, outline.width, math.degrees(outline.angle)
            table.writerow([number, *(round(value, 1) for value in (x, y, *sizes)), outline.shape])


def viewable(image: NDArray[Any]) -> NDArray[np.uint8]:
    """In 8 bits, with its contrast stretched."""
    sample = image.ravel()[:: max(1, image.size // 1_000_000)]
    low, high = np.quantile(sample, [0.001, 0.999]).tolist()
    if high <= low:
        low, high = float(image.min()), float(image.max())
    levels: NDArray[np.uint8] = np.clip((image - low) * (255 / (high - low or 1)), 0, 255).astype(np.uint8)
    return levels if levels.shape[2] == 3 else levels[..., 0]


def write_overlay(path: Path, levels: NDArray[np.uint8], objects: list[Found]) -> None:
    picture = Image.fromarray(levels).convert("RGB")
    zoom = math.ceil(_LEAST_SIDE / max(picture.size))
    picture = picture.resize((picture.width * zoom, picture.height * zoom), Image.Resampling.BICUBIC)
    pen, polygon = ImageDraw.Draw(picture), cache(Outline.polygon)
    for number, (x, y, outline) in enumerate(objects, 1):
        colour, size = _COLOURS[number % len(_COLOURS)], outline.width * zoom
        centre = (np.array([x, y]) + 0.5) * zoom - 0.5
        points = (centre + polygon(outline) * zoom).round().tolist()
        pen.line([*points, *points[:2]], colour, width=max(1, round(math.sqrt(size) / 4)), joint="curve")
        if size >= 24:
            style = {
                "anchor": "mm",
                "font_size": max(11, round(size / 4)),
                "stroke_width": 1,
                "stroke_fill": "black",
            }
            pen.text(tuple(centre), str(number), colour, **style)  # type: ignore[arg-type]
    picture.save(path, compress_level=3)
