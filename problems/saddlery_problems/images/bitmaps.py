"""PNG, JPEG and whatever else Pillow opens. Other libraries decode the files whose depth Pillow would change."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from saddlery import TooLargeError
from saddlery_problems.images.decoding import is_lookup_table, upright
from saddlery_problems.images.stacks import PIXEL_LIMIT, Pixels, Plane, Stack, plane_numbers, require_within_limit


def _as_shown(image: Image.Image, frame: int) -> Pixels:
    image.seek(frame)
    is_grey = image.mode in ("1", "L", "F") or image.mode.startswith("I")
    return np.asarray(image if is_grey else image.convert("RGBA" if image.has_transparency_data else "RGB"))


def _palette(image: Image.Image) -> Pixels | None:
    """The colour of each index, unless the table only displays them."""
    image.apply_transparency()
    mode = "RGBA" if image.has_transparency_data else "RGB"
    colours = np.array(image.getpalette(mode), np.uint8).reshape(-1, len(mode))
    table = np.pad(colours, [(0, 256 - len(colours)), (0, 0)])
    return None if not len(colours) or (mode == "RGB" and is_lookup_table(table)) else table


def _jpeg2000_bits(content: bytes) -> int:
    """The depth is one byte of the SIZ segment that starts the code stream. Neither library reports it."""
    return content[content.index(b"\xff\x4f\xff\x51") + 42] % 128 + 1


def _decoder(image: Image.Image, path: Path) -> tuple[Callable[[], Pixels], float | None]:
    """What gives the stored values of a file with one frame, and their full scale."""
    if image.mode == "P":
        return partial(np.asarray, image), None
    if image.format == "PNG":
        return lambda: imagecodecs.png_decode(path.read_bytes()), None
    if image.format == "JPEG2000" and (bits := _jpeg2000_bits(content := path.read_bytes())) > 8:
        return lambda: imagecodecs.jpeg2k_decode(content), 2**bits - 1
    if image.format == "PPM" and image.mode in ("L", "I", "RGB"):
        import netpbmfile

        with netpbmfile.NetpbmFile(path) as file:
            return partial(netpbmfile.imread, path), file.maxval
    return partial(_as_shown, image, image.tell()), None


def _frame_decoder(image: Image.Image, path: Path, frames: int) -> Callable[[int], Pixels]:
    """What gives each frame of an animation. A PNG's depth is one byte of the header that starts it."""
    with path.open("rb") as file:
        if image.format != "PNG" or file.read(25)[24] <= 8:
            return partial(_as_shown, image)

    @cache
    def decoded() -> Pixels:
        require_within_limit(frames * image.height * image.width, path)
        return imagecodecs.apng_decode(path.read_bytes())

    return lambda frame: np.asarray(decoded()[frame])


def turned_plane(shape: tuple[int, ...], decode: Callable[[], Pixels], orientation: int) -> Plane:
    """The upright plane of a picture that is decoded whole."""
    rows, columns = upright(np.broadcast_to(0, shape), orientation).shape
    return Plane((rows, columns), lambda window: upright(decode(), orientation)[window])


def _plane(image: Image.Image, path: Path, animation: Callable[[int], Pixels] | None, frame: int) -> Plane:
    require_within_limit(image.height * image.width, path)  # Pillow decodes a PNG to find its orientation
    orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
    if animation is None:
        decode, white = _decoder(image, path)
        decode, palette = cache(decode), _palette(image) if image.mode == "P" else None
    else:
        decode, white, palette = partial(animation, frame), None, None
    plane = turned_plane((image.height, image.width), decode, orientation)
    return plane._replace(white=white, palette=palette, profile=image.info.get("icc_profile"))


@contextmanager
def opened_bitmap(path: Path) -> Iterator[list[Stack]]:
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path) as image,
        ):
            frames = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # a camera's others are previews
            animation = _frame_decoder(image, path, frames) if frames > 1 else None
            yield [Stack(plane_numbers("Z", [frames])[0], partial(_plane, image, path, animation), is_windowed=False)]
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"{path} has too many pixels: the limit is {PIXEL_LIMIT:,}") from error
