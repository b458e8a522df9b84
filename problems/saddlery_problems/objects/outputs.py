"""The files of one image's objects, and the joint table of several."""

import csv
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery import InputError
from saddlery.commands.outputs import Outputs, staged
from saddlery.spreadsheets import as_text
from saddlery.threads import side_by_side
from saddlery_problems.images.contrast import viewable
from saddlery_problems.images.photos import Photo, write_photo
from saddlery_problems.objects.exports import write_coco, write_labels, write_rois
from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.overlay import overlay

_IN_PIXELS = "x", "y", "z", "diameter", "area", "volume", "length", "width", "angle", "tilt"


def fingerprint(pixels: NDArray[Any], *more: object) -> str:
    """Tells one image from another of the same name."""
    digest = sha256(repr((pixels.shape, more)).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


@contextmanager
def _table(path: Path, columns: Iterable[str]) -> Iterator["csv.DictWriter[str]"]:
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        table = csv.DictWriter(file, list(columns))
        table.writeheader()
        yield table


def _cell(column: str, value: Any) -> Any:
    if isinstance(value, float):
        value = round(value, 2) if column in _IN_PIXELS else float(f"{value:.7g}")
    return as_text(int(value) if isinstance(value, bool) else value)


def write_table(path: Path, columns: Iterable[str], rows: Iterable[Mapping[str, Any]]) -> None:
    with _table(path, columns) as table:
        table.writerows({column: _cell(column, value) for column, value in row.items()} for row in rows)


def _rows(path: Path) -> Iterator[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        yield from csv.reader(file)


def write_joint_table(path: Path, tables: Mapping[str, Path]) -> None:
    """The rows of each image's table, after the image's name. A column that an image lacks stays empty."""
    headers = {image: next(_rows(table)) for image, table in tables.items()}
    with _table(path, dict.fromkeys(["file", *(column for header in headers.values() for column in header)])) as joint:
        for image, table in tables.items():
            header, *rows = _rows(table)
            joint.writerows({"file": as_text(image), **dict(zip(header, row, strict=True))} for row in rows)


def write_all(outputs: Outputs, objects: Objects, levels: NDArray[np.uint8], file_name: str, bar: int) -> None:
    table, shown = outputs.path("table", ".objects.csv"), Photo(np.asarray(overlay(objects, levels)))
    save_overlay = partial(write_photo, outputs.path("overlay", ".overlay.png"), shown)

    def save_the_rest() -> None:
        write_table(table, objects.columns, objects.table)
        write_labels(outputs.path("labels", ".labels.tif"), objects, bar)
        if len(objects.shape) == 2:
            write_coco(outputs.path("coco", ".coco.json"), objects, file_name, bar)
            write_rois(outputs.path("rois", ".rois.zip"), objects)

    side_by_side(save_the_rest, save_overlay)


def write_objects(
    objects: Objects,
    name: str,
    out: str | PathLike[str] = "saddlery-out",
    picture: ArrayLike | None = None,
    bar: int = 0,
) -> dict[str, Path]:
    """Write the files that `saddlery cover` does, and return their paths by role.

    The roles are "table", "overlay", "labels" and, in 2-D, "coco" and "rois". Another image's files are never replaced.

    Args:
        name: The image's file name. It starts each output's name, and COCO records it.
        out: The folder.
        picture: What the overlay is drawn on, such as the image in colour. By default the grey that was searched.
        bar: The `bar` of the `Picture`. The labels and COCO masks get those rows back, and so fit the original file.
    """
    shown = objects.image if picture is None else np.asarray(picture)
    if shown.shape[: len(objects.shape)] != objects.shape or shown.ndim > 3:
        raise InputError(f"the picture has shape {shown.shape}, but the objects lie in one of {objects.shape}")
    with staged(name, Path(out), fingerprint(objects.image)) as outputs:
        write_all(outputs, objects, viewable(shown), name, bar)
    return outputs.files
