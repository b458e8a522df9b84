"""Reads and writes a photograph with its own number type, its alpha and its colour profile."""

import struct
import zlib
from os import PathLike
from pathlib import Path
from typing import NamedTuple, cast

import imagecodecs
import numpy as np
import tifffile

from saddlery_problems.images.decoding import decoded, upright
from saddlery_problems.images.formats import opened_single
from saddlery_problems.images.stacks import Pixels, full_scale, planes_at
from saddlery_problems.images.strips import in_strips

_PNG_COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
"""By the number of samples."""


class Photo(NamedTuple):
    pixels: Pixels
    """Upright, shaped (rows, columns, samples). The samples are grey or RGB, and then perhaps alpha."""
    profile: bytes = b""
    """The ICC profile, if the file has one that describes these samples."""


def _filling_its_type(pixels: Pixels, white: float) -> Pixels:
    """Scaled so that white is the number type's greatest value, which is what it is in the files that are written."""
    if pixels.dtype == bool:
        return np.asarray(pixels * np.uint8(255))
    if white == (full := full_scale(pixels)):
        return pixels
    gain = full / max(white, float(pixels.max()))  # a camera's sums may exceed the depth that it declares
    return in_strips(lambda strip: np.rint(strip * gain), pixels, dtype=pixels.dtype)


def read_photo(path: str | PathLike[str]) -> Photo:
    """Palettes and CMYK become RGB, and odd depths fill 8 or 16 bits. A file that holds several images is refused."""
    with opened_single(path := Path(path)) as stack:
        [plane] = planes_at(stack, {}, path)
        pixels, profile = upright(_filling_its_type(*decoded(plane, path)), plane.orientation), plane.profile or b""
    fits = profile[16:20] == (b"RGB " if pixels.shape[2] > 2 else b"GRAY")
    return Photo(np.ascontiguousarray(pixels), profile if fits else b"")


def lossless_suffix(pixels: Pixels, original: str) -> str:
    """.png, unless the file called `original` was a TIFF or the number type needs one."""
    is_tiff = Path(original).suffix.lower() in (".tif", ".tiff", ".btf")
    return ".png" if pixels.dtype in (np.uint8, np.uint16) and not is_tiff else ".tif"


def _write_png(path: Path, pixels: Pixels, profile: bytes) -> None:
    """With libdeflate, on each row less the one above. The PNG libraries take three to eight times as long."""
    height, width, samples = pixels.shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = 2, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    chunks = {b"IHDR": struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, _PNG_COLOUR_TYPES[samples])}
    if profile:
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(profile)
    chunks |= {b"IDAT": bytes(imagecodecs.deflate_encode(cast(bytes, filtered), level=1)), b"IEND": b""}
    with path.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        for name, body in chunks.items():
            file.writelines([len(body).to_bytes(4), name, body, zlib.crc32(body, zlib.crc32(name)).to_bytes(4)])


def write_photo(path: Path, photo: Photo) -> None:
    """As a PNG or a TIFF, by the suffix."""
    samples = np.atleast_3d(photo.pixels).shape[2]
    pixels = np.ascontiguousarray(photo.pixels.reshape(photo.pixels.shape[:2]) if samples == 1 else photo.pixels)
    if path.suffix == ".png":
        _write_png(path, np.atleast_3d(pixels), photo.profile)
    else:
        tifffile.imwrite(
            path,
            pixels,
            photometric="rgb" if samples > 2 else "minisblack",
            planarconfig="contig" if samples > 1 else None,
            extrasamples=["unassalpha"] if samples % 2 == 0 else None,
            iccprofile=photo.profile or None,
            compression="zlib",
            compressionargs={"level": 1},
            metadata=None,
        )
