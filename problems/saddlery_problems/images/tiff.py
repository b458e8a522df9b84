"""TIFF files: plain, OME and ImageJ."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from saddlery import InputError
from saddlery_problems.images.calibration import series_calibration, tag_spacing
from saddlery_problems.images.stacks import Pixels, Plane, Stack, chosen, full_scale


def _has_alpha(page: tifffile.TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[0] != tifffile.EXTRASAMPLE.UNSPECIFIED


def _is_picture(page: tifffile.TiffPage) -> bool:
    is_grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    return not is_grey or page.samplesperpixel - _has_alpha(page) == 1


def _decoded(page: tifffile.TiffPage, read: Callable[[], Pixels], path: Path, as_mask: bool) -> Pixels:
    """With the palette, white-is-zero or CMYK applied, except where they are only how ImageJ displays the values."""
    stored, kind, is_imagej = read().reshape(page.shape), page.photometric, page.parent.is_imagej
    pixels = np.atleast_3d(np.moveaxis(stored, page.axes.index("S"), -1) if "S" in page.axes else stored)
    if not _is_picture(page) or (as_mask and (is_imagej or kind == PHOTOMETRIC.RGB)):
        return pixels
    pixels = pixels[..., : pixels.shape[2] - len(page.extrasamples) + _has_alpha(page)]
    if kind == PHOTOMETRIC.PALETTE and page.colormap is not None:
        is_ramp = (np.diff(page.colormap.sum(axis=0, dtype=int)) > 0).all()
        return pixels if is_imagej and is_ramp else np.asarray(page.colormap.T[pixels[..., 0].astype(np.intp)])
    if kind == PHOTOMETRIC.MINISWHITE:
        return np.dstack([-pixels[..., 0] if pixels.dtype.kind == "f" else ~pixels[..., 0], pixels[..., 1:]])
    if kind == PHOTOMETRIC.SEPARATED:
        paper = 1 - pixels / full_scale(pixels)
        return np.asarray(paper[..., :3] * paper[..., 3:4])
    if kind not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and page.compression != tifffile.COMPRESSION.JPEG:
        raise InputError(f"{path} is in colour space {PHOTOMETRIC(kind).name}; save it as grey or RGB")
    return pixels


def _plane(pages: Any, path: Path, as_mask: bool, index: int) -> Plane:
    if getattr(pages, "is_truncated", False):  # ImageJ describes only the first plane of a stack above 4 GB
        page = pages.keyframe

        def read() -> Pixels:
            return np.array(pages.asarray(out="memmap").reshape(-1, *page.shape)[index])
    elif pages[index] is None:
        raise InputError(f"{path} lacks plane {index + 1} of those that it lists")
    else:
        page, read = pages[index].keyframe, pages[index].asarray
    if page.imagedepth > 1:
        raise InputError(f"{path} is tiled in depth; save it with one page for each plane")
    shape, turn = (page.imagelength, page.imagewidth, page.samplesperpixel), page.tags.valueof("Orientation", 1)
    return Plane(shape, partial(_decoded, page, read, path, as_mask), _is_picture(page), lambda: turn, page.iccprofile)


def _sizes(series: tifffile.TiffPageSeries, path: Path) -> dict[str, int]:
    """Axes that the file does not name count as pages, then channels, then time."""
    axes = [(axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if size > 1]
    while np.prod([size for _, size in axes], dtype=float) > series.size // series.keyframe.size:
        axes.pop()  # one that lies within a page
    free = [axis for axis in "ZCT" if axis not in dict(axes)]
    if len(axes) > 3:
        raise InputError(f"{path} has the axes {series.axes}; save it with no more than time, depth and channels")
    return {axis if axis in "ZCT" else free.pop(0): size for axis, size in axes}


def tiff_stack(file: tifffile.TiffFile, path: Path, series: int | None, as_mask: bool) -> Stack:
    if len(file.series) > 1 and all(len(one) == 1 or one.kind == "generic" for one in file.series) and not file.is_ome:
        chosen(path, 1, series, "--series", "series")
        pages = [page for page in (frame.aspage() for frame in file.pages) if not (page.is_reduced or page.is_mask)]
        return Stack({"Z": len(pages)}, partial(_plane, pages, path, as_mask), spacing=tag_spacing(file))
    number = chosen(path, len(file.series), series, "--series", "series")
    one = file.series[number]
    spacing, names = series_calibration(file, number)
    # ImageJ calls the pages of any stack slices, so only a distance between them shows that they are.
    is_volume = "spacing" in (file.imagej_metadata or {}) if one.kind == "imagej" else "Z" in one.axes
    return Stack(_sizes(one, path), partial(_plane, one, path, as_mask), is_volume, spacing, names)
