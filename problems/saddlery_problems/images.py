"""Reads an image file as it would be shown: upright, in grey or RGB, at its full depth."""

import logging
import warnings
from os import PathLike
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import ExifTags, Image

from saddlery import InputError, SaddleryError, TooLargeError

PIXEL_LIMIT = 150_000_000

_Pixels = NDArray[Any]


def _require_size(pixels: int, path: Path) -> None:
    if pixels > PIXEL_LIMIT:
        raise TooLargeError(f"{path} has {pixels:,} pixels, and the limit is {PIXEL_LIMIT:,}")


def _require_single(frames: int, path: Path) -> None:
    if frames > 1:
        raise InputError(f"{path} holds {frames} pages, channels or frames; save the one to use on its own")


def _full_scale(pixels: _Pixels) -> float:
    return float(np.iinfo(pixels.dtype).max) if pixels.dtype.kind in "iu" else 1.0


def _read_tiff(path: Path) -> tuple[_Pixels, int]:
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        _require_size(page.imagelength * page.imagewidth, path)
        _require_single(sum(series.size // series.keyframe.size for series in file.series), path)
        pixels = np.moveaxis(page.asarray(), page.axes.index("S"), -1) if "S" in page.axes else page.asarray()
        orientation = page.tags.valueof("Orientation", 1)
        kind, colormap, extras = page.photometric, page.colormap, page.extrasamples
    pixels, photometric = np.atleast_3d(pixels), tifffile.PHOTOMETRIC
    has_alpha = bool(extras) and extras[0] != tifffile.EXTRASAMPLE.UNSPECIFIED
    colours = pixels.shape[2] - len(extras)
    if kind in (photometric.MINISBLACK, photometric.MINISWHITE):
        _require_single(pixels.shape[2] - has_alpha, path)
    pixels = pixels[..., : colours + has_alpha]
    if kind == photometric.PALETTE and colormap is not None:
        pixels = colormap.T[pixels[..., 0].astype(np.intp)]
    elif kind == photometric.MINISWHITE:
        pixels[..., 0] = -pixels[..., 0] if pixels.dtype.kind == "f" else ~pixels[..., 0]
    elif kind == photometric.SEPARATED:
        paper = 1 - pixels / _full_scale(pixels)
        pixels = paper[..., :3] * paper[..., 3:4]
    elif kind not in (photometric.MINISBLACK, photometric.RGB) and page.compression != tifffile.COMPRESSION.JPEG:
        raise InputError(f"{path} is in colour space {photometric(kind).name}; save it as grey or RGB")
    return pixels, orientation


def _read_other(path: Path) -> tuple[_Pixels, int]:
    with (
        warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
        Image.open(path) as image,
    ):
        _require_size(image.width * image.height, path)
        if image.format != "MPO":  # a camera's JPEG, whose further frames are previews
            _require_single(getattr(image, "n_frames", 1), path)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        if image.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
            return np.asarray(imagecodecs.png_decode(path.read_bytes())), orientation
        is_grey = image.mode in ("1", "L", "F") or image.mode.startswith("I")
        colour = "RGBA" if image.has_transparency_data else "RGB"
        return np.asarray(image if is_grey else image.convert(colour)), orientation


def _upright(pixels: _Pixels, orientation: int) -> _Pixels:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _flattened(pixels: _Pixels) -> _Pixels:
    """Transparent parts become a ground that is not an object itself, and on which a cut-out shows."""
    values: _Pixels = pixels.astype(np.float32 if pixels.itemsize <= 2 else np.float64)
    if values.shape[2] not in (2, 4):
        return values
    full = _full_scale(pixels)
    colour, alpha = values[..., :-1], values[..., -1:] / full
    if (alpha == alpha.flat[0]).all():
        return colour
    visible = colour[alpha[..., 0] >= alpha.max() / 2]
    is_cut_out = alpha.mean() < 0.7 or not np.ptp(visible, axis=0).any()
    ground = full * (visible.mean() < full / 2) if is_cut_out else np.median(visible, axis=0)
    return np.asarray(colour * alpha + ground * (1 - alpha), values.dtype)


def read_image(path: str | PathLike[str]) -> _Pixels:
    """The picture with shape (rows, columns, 1 or 3), as floats in the file's own units."""
    path = Path(path)
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng remarks on harmless things
    try:
        with path.open("rb") as file:
            reader = _read_tiff if imagecodecs.tiff_check(file.read(8)) else _read_other
        pixels, orientation = reader(path)
    except SaddleryError:
        raise
    except Exception as error:  # each decoder has its own kinds of error
        raise InputError(f"cannot read {path} as an image: {error}") from error
    if pixels.dtype.kind == "c":
        raise InputError(f"{path} holds complex numbers; save their magnitude or phase")
    return _flattened(_upright(np.atleast_3d(pixels), orientation))
