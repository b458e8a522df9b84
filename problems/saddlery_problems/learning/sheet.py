"""The contact sheet: a dictionary's templates at one scale, each with its number and count."""

import math
from os import PathLike

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from saddlery_problems.objects.dictionary import Dictionary

_CELL = 120
_CAPTION = 22


def write_sheet(path: str | PathLike[str], dictionary: Dictionary) -> None:
    count, side = len(dictionary.templates), max((max(t.shape) for t in dictionary.templates), default=_CELL)
    zoom, across = max(_CELL // side, 1), min(max(count, 1), 8)
    width = max(side * zoom, _CELL) + 12
    height = max((len(template) for template in dictionary.templates), default=0) * zoom + 12 + _CAPTION
    sheet = Image.new("L", (across * width, max(math.ceil(count / across), 1) * height), 255)
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(13)
    for k, (template, uses) in enumerate(zip(dictionary.templates, dictionary.counts, strict=True)):
        left, top, large = k % across * width, k // across * height, np.kron(template, np.ones((zoom, zoom), bool))
        corner = left + (width - large.shape[1]) // 2, top + (height - _CAPTION - large.shape[0]) // 2
        sheet.paste(40, corner, Image.fromarray(large))
        pen.text((left + width // 2, top + height - _CAPTION), f"{k}: placed {uses}", 0, font, "ma")
    sheet.save(path, "PNG")
