"""Masks for other programs: a label TIFF, COCO JSON and ImageJ ROIs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from roifile import ROI_TYPE, ImagejRoi, roiwrite
from skimage import measure

from saddlery_problems.objects.found import Objects

_MOVE, _LINE, _CLOSE = 0, 1, 4
"""The steps of a composite ROI's path."""


def write_labels(path: Path, objects: Objects) -> None:
    """ImageJ has no 32-bit integers, so labels beyond 16 bits are floats."""
    labels = objects.labels.astype(np.uint16 if len(objects) < 2**16 else np.float32)
    metadata: dict[str, Any] = {"axes": "ZYX"[-labels.ndim :]}
    sides = objects.spacing or (1.0,) * labels.ndim
    if objects.spacing:
        metadata["unit"] = objects.unit.encode("unicode_escape").decode().replace(r"\xb5", "u")
    if labels.ndim == 3:
        metadata["spacing"] = sides[0]
    resolution = 1 / sides[-1], 1 / sides[-2]
    tifffile.imwrite(path, labels, imagej=True, resolution=resolution, metadata=metadata, compression="zlib")


def _run_lengths(places: NDArray[np.intp], size: int) -> list[int]:
    """Of zeros and ones in turn, along `size` values that are one at the sorted `places`."""
    gaps = np.flatnonzero(np.diff(places) > 1)
    starts, stops = places[np.r_[0, gaps + 1]], places[np.r_[gaps, -1]] + 1
    lengths: list[int] = np.diff(np.column_stack([starts, stops]).ravel(), prepend=0, append=size).tolist()
    return lengths if lengths[-1] else lengths[:-1]


def _packed(lengths: list[int]) -> str:
    """COCO's text: from the fourth on, each length less the last of its kind; signed, in groups of five bits."""
    codes = []
    for place, length in enumerate(lengths):
        rest = length - lengths[place - 2] if place > 2 else length
        while not -16 <= rest < 16:
            codes.append(32 + rest % 32)
            rest //= 32
        codes.append(rest % 32)
    return "".join(chr(48 + code) for code in codes)


def write_coco(path: Path, objects: Objects, file_name: str) -> None:
    (height, width), annotations = objects.shape, []
    for number, piece in enumerate(objects.pieces, 1):
        (rows, columns), patch = piece.within(objects.shape)
        x, y = (np.argwhere(patch.T) + np.array([columns.start, rows.start])).T
        counts = _packed(_run_lengths(x * height + y, height * width))
        box = [int(value) for value in (x.min(), y.min(), np.ptp(x) + 1, np.ptp(y) + 1)]
        mask = {"segmentation": {"size": [height, width], "counts": counts}, "area": len(x), "bbox": box}
        annotations.append({"id": number, "image_id": 1, "category_id": 1, "iscrowd": 0, **mask})
    content = {
        "info": {"description": "Objects found by Saddlery"},
        "images": [{"id": 1, "file_name": file_name, "height": height, "width": width}],
        "categories": [{"id": 1, "name": objects.settings["shape"]}],
        "annotations": annotations,
    }
    path.write_text(json.dumps(content), encoding="utf-8")


def _corners(contour: NDArray[Any]) -> NDArray[np.intp]:
    """A contour joins the middles of pixels' sides. Each diagonal step cuts off one corner of the true boundary."""
    before, after = contour[:-1], contour[1:]
    return np.asarray(np.where(before % 1 == 0, before, after)[(before != after).all(axis=1)], np.intp)


def _roi(window: tuple[slice, ...], patch: NDArray[np.bool_], name: str) -> ImagejRoi:
    """Along the pixels' sides, as ImageJ's wand traces, so that it holds exactly the mask's pixels."""
    corner = [side.start - 0.5 for side in window]
    contours = measure.find_contours(np.pad(patch, 1), 0.5, fully_connected="high")
    loops = [_corners(contour + corner)[:, ::-1] for contour in contours]
    roi = ImagejRoi.frompoints(np.concatenate(loops), name=name)
    box: dict[str, Any] = {"left": roi.left, "top": roi.top, "right": roi.right - 1, "bottom": roi.bottom - 1}
    if len(loops) == 1:
        roi.roitype, roi.right, roi.bottom = ROI_TYPE.TRACED, box["right"], box["bottom"]
        return roi
    steps = [np.r_[_MOVE, np.insert(loop, 0, _LINE, axis=1).ravel()[1:], _CLOSE] for loop in loops]
    path = np.concatenate(steps, dtype=np.float32)
    return ImagejRoi(roitype=ROI_TYPE.RECT, name=name, shape_roi_size=len(path), multi_coordinates=path, **box)


def write_rois(path: Path, objects: Objects) -> None:
    digits = len(str(len(objects)))
    rois = (_roi(*piece.within(objects.shape), f"{n:0{digits}}") for n, piece in enumerate(objects.pieces, 1))
    roiwrite(path, rois, mode="w")
