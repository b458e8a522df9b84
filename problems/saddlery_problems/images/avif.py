"""AVIF at its full depth. Pillow cuts it to 8 bits."""

import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
from PIL import ExifTags, Image

from saddlery_problems.images.bitmaps import turned_plane
from saddlery_problems.images.stacks import Plane, Stack, plane_numbers, require_within_limit


def is_avif(start: bytes) -> bool:
    """Whether the first box of a file names AVIF among its brands."""
    return start[4:8] == b"ftyp" and bool(re.search(b"avi[fs]", start[8 : int.from_bytes(start[:4])]))


def _bits(content: bytes) -> int:
    """The depth is two flags in the codec's configuration box. Neither library reports it."""
    flags = content[content.index(b"av1C\x81") + 6]
    return 12 if flags & 0x20 else 10 if flags & 0x40 else 8


def _orientation_and_profile(path: Path) -> tuple[int, bytes | None]:
    with Image.open(path) as image:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1)), image.info.get("icc_profile")


@contextmanager
def opened_avif(path: Path) -> Iterator[list[Stack]]:
    content = path.read_bytes()
    for extent in re.findall(rb"\x14ispe\0{4}(.{8})", content, re.DOTALL):
        require_within_limit(math.prod(struct.unpack(">II", extent)), path)
    pixels = imagecodecs.avif_decode(content)  # asking for one frame of several corrupts the library's memory
    frames = pixels if pixels.ndim == 4 or (pixels.ndim == 3 and pixels.shape[2] > 4) else pixels[None]
    white, (orientation, profile) = 2 ** _bits(content) - 1, _orientation_and_profile(path)

    def plane(frame: int) -> Plane:
        return turned_plane(frames.shape[1:3], lambda: frames[frame], orientation)._replace(
            white=white, profile=profile
        )

    yield [Stack(plane_numbers("Z", [len(frames)])[0], plane, is_windowed=False)]
