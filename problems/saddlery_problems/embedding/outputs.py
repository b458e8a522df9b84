"""Label images, boundary overlays and pictures of an embedding's channels."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

from saddlery.arrays import Floats
from saddlery_problems.embedding.photos import Levels

_LEAST_SIDE, _GAP = 480, 4
_LINE, _SHADOW = (255, 230, 0), 0.35


def write_regions(path: Path, labels: NDArray[Any]) -> None:
    """A TIFF that counts from 1, since viewers take 0 for the background."""
    kind = np.uint16 if labels.max() < 2**16 - 1 else np.uint32
    tifffile.imwrite(path, labels.astype(kind) + 1, compression="zlib", compressionargs={"level": 1})


def _widened(mask: NDArray[np.bool_], times: int) -> NDArray[np.bool_]:
    for _ in range(times):
        mask, narrow = mask.copy(), mask
        mask[1:] |= narrow[:-1]
        mask[:-1] |= narrow[1:]
        mask[:, 1:] |= narrow[:, :-1]
        mask[:, :-1] |= narrow[:, 1:]
    return mask


def overlay(levels: Levels, labels: NDArray[Any]) -> Image.Image:
    """The borders in yellow with a dark rim, so that they show on any ground. A small image is enlarged."""
    if (zoom := _LEAST_SIDE // max(labels.shape)) > 1:
        levels, labels = (array.repeat(zoom, axis=0).repeat(zoom, axis=1) for array in (levels, labels))
    line = np.zeros(labels.shape, bool)
    line[1:] = labels[1:] != labels[:-1]
    line[:, 1:] |= labels[:, 1:] != labels[:, :-1]
    line = _widened(line, extra := round(math.sqrt(labels.size) / 1500))
    picture, rim = levels.copy(), _widened(line, 1 + extra // 2)
    picture[rim] = picture[rim] * _SHADOW
    picture[line] = _LINE
    return Image.fromarray(picture)


def write_overlay(path: Path, levels: Levels, labels: NDArray[Any]) -> None:
    overlay(levels, labels).save(path, compress_level=1)


def channel_sheet(embedding: Floats) -> Image.Image:
    """Each channel from black to white, in a grid."""
    rows, columns, dim = embedding.shape
    across, zoom = math.ceil(math.sqrt(dim)), max(1, _LEAST_SIDE // 2 // max(rows, columns))
    width, height = zoom * columns + _GAP, zoom * rows + _GAP
    sheet = Image.new("RGB", (across * width - _GAP, math.ceil(dim / across) * height - _GAP), "steelblue")
    for place, channel in enumerate(embedding.transpose(2, 0, 1)):
        grey = Image.fromarray(((channel - channel.min()) * (255 / (np.ptp(channel) or 1))).round().astype(np.uint8))
        grey = grey.resize((zoom * columns, zoom * rows), Image.Resampling.NEAREST)
        sheet.paste(grey, (place % across * width, place // across * height))
    return sheet
