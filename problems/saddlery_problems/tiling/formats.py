"""TIFF and Zarr files as arrays that are read only where they are sliced."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from saddlery import InputError
from saddlery_problems.images.calibration import ngff_spacing, series_calibration

_MOST_WHOLE = 4096**2


class Stored(NamedTuple):
    """An array, or the finest level of a pyramid."""

    array: Any
    axes: str
    """A letter for each: Y, X, C for channels, or another."""
    spacing: Mapping[str, float]
    """In micrometres."""
    channels: Sequence[str]


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def needs_tiles(path: Path, has_workers: bool) -> bool:
    if not (has_workers and path.is_file() and path.suffix.lower() in (".tif", ".tiff", ".btf")):
        return is_zarr(path)
    with suppress(tifffile.TiffFileError), tifffile.TiffFile(path) as file:
        return math.prod(file.pages.first.shape[:2]) > _MOST_WHOLE
    return False  # the usual reader says what is wrong with it


def _zarr(store: Any) -> Any:
    try:
        import zarr
    except ImportError as error:
        raise InputError('reading by tiles needs Zarr, which is an extra: pip install ".[cluster]"') from error
    return zarr.open(store, mode="r")


def _likely_axes(shape: Sequence[int]) -> str:
    """A short last axis holds channels, and otherwise the one before the rows does."""
    is_last = len(shape) > 2 and shape[-1] <= 4 < shape[-3]
    return ("YXC" if is_last else "CYX").rjust(len(shape), "Z")[-len(shape) :]


def _zarr_image(path: Path) -> Stored:
    """Down through the groups, by OME's list of levels where there is one, and otherwise to the member 0."""
    found, ome, pyramid = _zarr(path), dict[str, Any](), dict[str, Any]()
    while not hasattr(found, "shape"):
        ome = found.attrs.get("ome", found.attrs)
        if "bioformats2raw.layout" in ome and "1" in found:
            raise InputError(f"{path} holds several images; give the path of one, such as {path / '0'}")
        pyramid = next(iter(ome.get("multiscales", ())), {})
        if (member := pyramid["datasets"][0]["path"] if pyramid.get("datasets") else "0") not in found:
            raise InputError(f"{path / found.path} is a group; give the path of one of its arrays: {', '.join(found)}")
        found = found[member]
    names = [axis["name"] if isinstance(axis, dict) else axis for axis in pyramid.get("axes", ())]
    axes = "".join(name[:1].upper() for name in names)
    if len(axes) != found.ndim or not axes.count("Y") == axes.count("X") == 1:
        return Stored(found, _likely_axes(found.shape), {}, ())
    labels = [channel.get("label", "") for channel in ome.get("omero", {}).get("channels", ())]
    return Stored(found, axes, ngff_spacing(pyramid), labels)


@contextmanager
def opened(path: Path) -> Iterator[Stored]:
    if is_zarr(path):
        yield _zarr_image(path)
        return
    try:
        file = tifffile.TiffFile(path)
    except tifffile.TiffFileError as error:
        raise InputError(f"{path} is neither a TIFF nor a Zarr array, so it cannot be read by tiles") from error
    with file:
        if len(file.series) > 1 and file.series[1].size >= file.series[0].size:
            raise InputError(f"{path} holds {len(file.series)} images; save the one to cover on its own")
        series, (spacing, names) = file.series[0], series_calibration(file, 0)
        if series.keyframe.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR):
            names = ["red", "green", "blue"]
        described = series.axes.replace("S", "C"), spacing, names
        if series.dataoffset is not None:
            array = np.memmap(path, file.byteorder + series.dtype.char, "r", series.dataoffset, series.shape)
            yield Stored(array, *described)
        else:
            with series.aszarr(level=0) as store:
                yield Stored(_zarr(store), *described)
