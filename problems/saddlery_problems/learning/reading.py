"""Reads outlined objects: ImageJ's ROIs, or a label image."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from roifile import ROI_TYPE, ImagejRoi, roiread
from skimage import draw

from saddlery import InputError
from saddlery.arrays import Floats, require_memory
from saddlery_problems.images.bars import without_bar
from saddlery_problems.images.masks import read_labels
from saddlery_problems.images.pictures import Picture
from saddlery_problems.objects.pieces import Piece

_AREAS = ROI_TYPE.POLYGON, ROI_TYPE.RECT, ROI_TYPE.OVAL, ROI_TYPE.FREEHAND, ROI_TYPE.TRACED


def _loops(roi: ImagejRoi) -> list[Floats]:
    """Points (x, y), with a pixel's corners at whole numbers."""
    if roi.roitype not in (ROI_TYPE.OVAL, ROI_TYPE.RECT) or roi.multi_coordinates is not None:
        return [np.asarray(loop, float) for loop in roi.coordinates(multi=True)]
    if roi.roitype == ROI_TYPE.OVAL:
        angles = np.linspace(0, 2 * math.pi, 180, endpoint=False)
        unit = (np.stack([np.cos(angles), np.sin(angles)], axis=1) + 1) / 2
    else:
        unit = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return [unit * (roi.right - roi.left, roi.bottom - roi.top) + (roi.left, roi.top)]


def _piece(loops: list[Floats]) -> Piece:
    """The pixels whose centres lie inside an odd number of loops."""
    points = np.concatenate(loops)[:, ::-1]
    corner = np.floor(points.min(axis=0))
    shape = [max(int(n), 1) for n in np.ceil(points.max(axis=0)) - corner]
    require_memory(20 * math.prod(shape), "a ROI")
    masks = [draw.polygon2mask(shape, loop[:, ::-1] - corner - 0.5) for loop in loops]
    return Piece(tuple(corner.astype(int).tolist()), np.logical_xor.reduce(masks))


def read_outlines(path: str | PathLike[str], picture: Picture | None = None) -> list[Piece] | NDArray[Any]:
    """One image's `labels` for `learn_templates`, from a .roi or .zip file of ImageJ's or from a label image.

    Given the image as `picture`, a label image that includes the rows of its data bar loses them.
    """
    path = Path(path)
    if path.suffix.lower() not in (".roi", ".zip"):
        return read_labels(path) if picture is None else without_bar(read_labels(path), picture)
    try:
        found = roiread(path)
        areas = [_loops(roi) for roi in (found if isinstance(found, list) else [found]) if roi.roitype in _AREAS]
        pieces = [_piece(loops) for loops in areas]
    except InputError:
        raise
    except Exception as error:  # roifile reports damage as any of several kinds of error
        raise InputError(f"{path} cannot be read as ImageJ ROIs: {error}") from error
    if not pieces:
        raise InputError(f"{path} holds no ROI with an area; points and lines do not outline an object")
    return pieces
