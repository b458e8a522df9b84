"""Opens a file by its content: TIFF, HDF5 as ilastik writes it, or anything that Pillow knows."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import ExifTags, Image

from saddlery import InputError, SaddleryError, TooLargeError
from saddlery_problems.images.stacks import PIXEL_LIMIT, Pixels, Plane, Stack, chosen
from saddlery_problems.images.tiff import tiff_stack

_SUFFIXES = {".tif", ".tiff", ".btf", ".png", ".jpg", ".jpeg", ".jp2", ".bmp", ".gif", ".webp", ".pbm", ".pgm", ".ppm"}


def _pillow_stack(image: Image.Image, path: Path) -> Stack:
    frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # a camera's further frames are previews

    def decode(index: int) -> Pixels:
        if frames > 1:
            image.seek(index)
        elif image.format == "PNG":  # Pillow would cut 16-bit colour to 8 bits
            return np.asarray(imagecodecs.png_decode(path.read_bytes()))
        is_grey = image.mode in ("1", "L", "F") or image.mode.startswith("I")
        return np.asarray(image if is_grey else image.convert("RGBA" if image.has_transparency_data else "RGB"))

    def orientation() -> int:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))

    shape, profile = (image.height, image.width, len(image.getbands())), image.info.get("icc_profile")
    return Stack({"Z": frames}, lambda index: Plane(shape, lambda: decode(index), True, orientation, profile))


def _hdf5_stack(file: Any, path: Path) -> Stack:
    name = "exported_data" if "exported_data" in file or len(file) != 1 else next(iter(file))
    dataset = file.get(name)
    if not 2 <= getattr(dataset, "ndim", 0) <= 5:
        raise InputError(f"{path} has no image in a dataset exported_data, which is where ilastik writes one")
    if "axistags" in dataset.attrs:
        axes = "".join(axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]).upper()
    else:
        axes = ["YX", "YXC" if dataset.shape[-1] <= 4 else "ZYX", "ZYXC", "TZYXC"][dataset.ndim - 2]
    sizes = dict(zip(axes, dataset.shape, strict=True))
    shape = sizes.pop("Y"), sizes.pop("X"), 1

    def decode(index: int) -> Pixels:
        place = dict(zip(sizes, np.unravel_index(index, (*sizes.values(), 1)), strict=False))
        pixels: Pixels = dataset[tuple(place.get(axis, slice(None)) for axis in axes)]
        return pixels if axes.index("Y") < axes.index("X") else pixels.T

    return Stack(sizes, lambda index: Plane(shape, lambda: decode(index)), "axistags" in dataset.attrs)


@contextmanager
def opened(path: Path, series: int | None = None, as_mask: bool = False) -> Iterator[Stack]:
    """Its planes can be decoded while it is open. With `as_mask`, values count for more than their looks."""
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng remarks on harmless things
    try:
        with path.open("rb") as file:
            start = file.read(8)
        if imagecodecs.tiff_check(start):
            with tifffile.TiffFile(path) as tiff:
                yield tiff_stack(tiff, path, series, as_mask)
            return
        chosen(path, 1, series, "--series", "series")
        if start.startswith(b"\x89HDF"):
            import h5py

            with h5py.File(path, rdcc_nbytes=2**28) as hdf5:  # a chunk spans many planes, so keep it unpacked
                yield _hdf5_stack(hdf5, path)
        else:
            with (
                warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
                Image.open(path) as image,
            ):
                yield _pillow_stack(image, path)
    except SaddleryError:
        raise
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"{path} has too many pixels: the limit is {PIXEL_LIMIT:,}") from error
    except Exception as error:  # each decoder has its own kinds of error
        raise InputError(f"cannot read {path} as an image: {error}") from error


def images_in(folder: Path) -> list[Path]:
    """By their suffixes, in order of name, without hidden files or those in subfolders."""
    paths = (path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES and not path.name.startswith("."))
    return sorted(path for path in paths if not path.is_dir())
