"""Masks for other programs: a label TIFF, COCO JSON and ImageJ ROIs."""

import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from roifile import ROI_TYPE, ImagejRoi, roiwrite

from saddlery.arrays import Floats
from saddlery_problems.images.bars import with_bar
from saddlery_problems.objects.borders import borders
from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.geometry import Runs
from saddlery_problems.objects.pieces import Piece

_MOVE, _LINE, _CLOSE = 0, 1, 4
"""The steps of a composite ROI's path."""


def write_labels(path: Path, objects: Objects, bar: int) -> None:
    """ImageJ has no 32-bit integers, so labels beyond 16 bits are floats."""
    labels = with_bar(objects.labels.astype(np.uint16 if len(objects) < 2**16 else np.float32), bar)
    metadata: dict[str, Any] = {"axes": "ZYX"[-labels.ndim :]}
    sides = objects.spacing or (1.0,) * labels.ndim
    if objects.spacing:
        metadata["unit"] = objects.unit.encode("unicode_escape").decode().replace(r"\xb5", "u")
    if labels.ndim == 3:
        metadata["spacing"] = sides[0]
    resolution = 1 / sides[-1], 1 / sides[-2]
    tifffile.imwrite(
        path,
        labels,
        imagej=True,
        resolution=resolution,
        metadata=metadata,
        compression="zlib",
        compressionargs={"level": 1},
    )


def _run_lengths(places: list[int], size: int) -> list[int]:
    """Of zeros and ones in turn, along `size` values. `places` are the starts and ends of runs, which may abut."""
    changes = [0]
    for place in places:
        if len(changes) > 1 and changes[-1] == place:
            changes.pop()
        else:
            changes.append(place)
    return [after - before for before, after in itertools.pairwise(changes + [size] * (changes[-1] < size))]


def _packed(lengths: list[int]) -> str:
    """COCO's text: from the fourth on, each length less the last of its kind; signed, in groups of five bits."""
    codes = []
    for place, length in enumerate(lengths):
        rest = length - lengths[place - 2] if place > 2 else length
        while not -16 <= rest < 16:
            codes.append(80 + rest % 32)
            rest //= 32
        codes.append(48 + rest % 32)
    return bytes(codes).decode()


def _annotations(objects: Objects, height: int, width: int) -> Iterator[dict[str, Any]]:
    clipped = (piece.clipped(objects.shape) for piece in objects.pieces)
    runs = Runs.of([Piece(piece.corner[::-1], piece.mask.T) for piece in clipped])  # COCO counts down the columns
    starts, (least, greatest) = runs.starts[:, 0] * height + runs.starts[:, 1], runs.span()
    places = np.split(np.column_stack([starts, starts + runs.lengths]), runs.firsts[1:])
    boxes, areas = np.hstack([least, greatest - least + 1]).astype(int).tolist(), runs.total(runs.lengths).tolist()
    for k, own in enumerate(places):
        counts = _packed(_run_lengths(own.ravel().tolist(), height * width))
        mask = {"segmentation": {"size": [height, width], "counts": counts}, "area": areas[k], "bbox": boxes[k]}
        yield {"id": k + 1, "image_id": 1, "category_id": 1, "iscrowd": 0, **mask}


def write_coco(path: Path, objects: Objects, file_name: str, bar: int) -> None:
    height, width = objects.shape[0] + bar, objects.shape[1]
    content = {
        "info": {"description": "Objects found by Saddlery"},
        "images": [{"id": 1, "file_name": file_name, "height": height, "width": width}],
        "categories": [{"id": 1, "name": objects.settings["shape"]}],
        "annotations": list(_annotations(objects, height, width)) if objects.pieces else [],
    }
    path.write_text(json.dumps(content), encoding="utf-8")


def _corners(contour: NDArray[Any]) -> NDArray[np.intp]:
    """A contour joins the middles of pixels' sides. Each diagonal step cuts off one corner of the true boundary."""
    before, after = contour[:-1], contour[1:]
    return np.asarray(np.where(before % 1 == 0, before, after)[(before != after).all(axis=1)], np.intp)


def _roi(contours: list[Floats], name: str) -> ImagejRoi:
    """Along the pixels' sides, as ImageJ's wand traces, so that it holds exactly the mask's pixels."""
    loops = list(map(_corners, contours))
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
    contours = borders([piece.clipped(objects.shape) for piece in objects.pieces], rounded=False)
    rois = (_roi(own, f"{number:0{digits}}") for number, own in enumerate(contours, 1))
    roiwrite(path, rois, mode="w")
