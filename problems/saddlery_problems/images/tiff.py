"""TIFF files, from plain ones to OME sets and those of instruments."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from saddlery import InputError
from saddlery_problems.images import ome
from saddlery_problems.images.decoding import is_lookup_table
from saddlery_problems.images.extras import from_extra
from saddlery_problems.images.stacks import WHOLE, Pixels, Plane, Stack, Window, plane_numbers, require_within_limit
from saddlery_problems.images.tiff_metadata import Metadata, metadata_of

_AXES = str.maketrans("EHRM", "CCPP")
"""Wavelengths and lifetimes are channels, and regions and a mosaic's tiles are positions."""
_PREVIEWS = {"thumbnail", "label", "macro", "overview", "label image", "macro image", "thumbnail image"}


def _photometric(page: TiffPage) -> int:
    """Without the tag the values are grey levels, although tifffile then says white-is-zero."""
    return page.photometric if "PhotometricInterpretation" in page.tags else PHOTOMETRIC.MINISBLACK


def _has_alpha(page: TiffPage) -> bool:
    return bool(page.extrasamples) and page.extrasamples[0] != tifffile.EXTRASAMPLE.UNSPECIFIED


def _channels(page: TiffPage) -> int:
    """How many separate channels lie in the page's samples. An LSM file calls its detectors' channels RGB."""
    is_grey = _photometric(page) in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    are_separate = page.parent.is_lsm or (is_grey and page.samplesperpixel - _has_alpha(page) > 1)
    return page.samplesperpixel if are_separate else 1


def _palette(page: TiffPage, path: Path) -> Pixels | None:
    """The colour map, where it gives the picture its colours. It has 8 bits if it was only widened from those."""
    file = page.parent
    is_measured = file.is_lsm or file.is_sem or file.is_fei or page.bitspersample > 8
    if _photometric(page) != PHOTOMETRIC.PALETTE or is_measured:
        return None
    if page.colormap is None:
        raise InputError(f"{path} is damaged: it has a palette's indices, but no palette")
    table: Pixels = page.colormap.T
    if table.max() < 256:
        table = table.astype(np.uint8)
    elif not ((table % 256).any() and (table % 257).any()):
        table = (table >> 8).astype(np.uint8)
    # A Zeiss SEM replaces some of the greys with the colours of its annotations, and copies of its files keep those.
    is_grey_scale = (table == np.arange(len(table))[:, None]).all(axis=1).mean() > 0.5
    is_display = len(table) >= 256 and (is_grey_scale or is_lookup_table(table, file.is_imagej or file.is_ome))
    return None if is_display else table


def _with_colours(plane: Plane, page: TiffPage, path: Path) -> Plane:
    kind = _photometric(page)
    plane = plane._replace(samples=page.samplesperpixel - len(page.extrasamples) + _has_alpha(page))
    if kind == PHOTOMETRIC.MINISWHITE:  # for ImageJ it is an inverting lookup table
        return plane if page.parent.is_imagej else plane._replace(photometric="white-is-zero")
    if kind == PHOTOMETRIC.SEPARATED:
        return plane._replace(photometric="cmyk")
    if page.extrasamples[:1] == (tifffile.EXTRASAMPLE.ASSOCALPHA,):
        plane = plane._replace(photometric="premultiplied")
    is_known = kind in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
    if not is_known and page.compression != tifffile.COMPRESSION.JPEG:
        raise InputError(f"{path} is in colour space {PHOTOMETRIC(kind).name}; save it as grey or RGB")
    return plane._replace(palette=_palette(page, path))


def _white(page: TiffPage, bits: int | None) -> float | None:
    if page.dtype is None or page.dtype.kind != "u" or not isinstance(page.bitspersample, int):
        return None
    return float(2 ** min(page.bitspersample, bits or 64) - 1)


def _cut_short(name: object) -> InputError:
    return InputError(f"{name} is cut short: it ends before its pixels do")


class _Pages:
    """The pages of one series. Each is one plane, or one for each channel in its samples."""

    def __init__(self, pages: Any, channels: int, metadata: Metadata, path: Path) -> None:
        self._pages, self._channels, self._metadata, self._path = pages, channels, metadata, path
        self._whole = lru_cache(1)(self._decode)

    def _located(self, index: int) -> tuple[Any, int | None]:
        """The page, and the offset of its pixels if they are stored as they would lie in memory."""
        if getattr(self._pages, "is_truncated", False):  # ImageJ describes only the first plane of a stack above 4 GB
            page, skipped = self._pages.keyframe, index * self._pages.keyframe.nbytes
        else:
            page, skipped = self._pages[index], 0
        if page is None or not any(page.dataoffsets):
            raise InputError(f"{self._path} lacks plane {index + 1} of those that it lists, or the file that holds it")
        offset = page.dataoffsets[0] + skipped if page.keyframe.is_final else None
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if (offset + page.keyframe.nbytes if offset else max(ends)) > page.parent.filehandle.size:
            raise _cut_short(self._path.with_name(page.parent.filename))
        return page, offset

    @contextmanager
    def _array(self, index: int, is_whole: bool) -> Iterator[Any]:
        """The page as an array. Unless it is wanted whole, it is decoded only where it is sliced."""
        page, offset = self._located(index)
        handle, like = page.parent.filehandle, page.keyframe
        with ExitStack() as stack:
            if handle.closed:  # tifffile keeps only one file of a set open
                handle.open()
                stack.callback(handle.close)
            if offset and is_whole:
                handle.seek(offset)
                yield handle.read_array(page.parent.byteorder + like.dtype.char, like.size).reshape(like.shape)
            elif offset:
                yield np.memmap(handle.path, page.parent.byteorder + like.dtype.char, "r", offset, like.shape)
            elif is_whole:
                yield page.asarray().reshape(like.shape)
            else:
                with from_extra("cluster", "reading a compressed TIFF by tiles"):
                    import zarr
                yield zarr.open(stack.enter_context(page.aszarr()), mode="r")

    def _decode(self, index: int) -> Any:
        with self._array(index, True) as array:
            return array

    def _read(self, page: TiffPage, index: int, sample: int | None, window: Window) -> Pixels:
        cuts = {"Y": window[0], "X": window[1], "S": slice(None) if sample is None else slice(sample, sample + 1)}
        place = tuple(cuts[axis] for axis in page.axes)
        if window == WHOLE:
            require_within_limit(page.imagelength * page.imagewidth * math.ceil(page.samplesperpixel / 4), self._path)
            pixels = self._whole(index)[place]
        else:
            with self._array(index, False) as array:
                pixels = np.array(array[place])
        return np.asarray(np.moveaxis(pixels, page.axes.index("S"), -1) if "S" in page.axes else pixels)

    def plane(self, number: int) -> Plane:
        index, sample = divmod(number, self._channels)
        page, bar = self._located(index)[0].keyframe, self._metadata.bar
        if page.imagedepth > 1:
            raise InputError(f"{self._path} is tiled in depth; save it with one page for each plane")
        is_picture = _channels(page) == 1
        plane = Plane(
            (page.imagelength - bar, page.imagewidth),
            partial(self._read, page, index, None if is_picture else sample),
            _white(page, self._metadata.bits),
            bar=bar,
            orientation=page.tags.valueof("Orientation", 1),
            profile=page.iccprofile,
        )
        return _with_colours(plane, page, self._path) if is_picture else plane


def _outer_axes(series: TiffPageSeries) -> tuple[str, Sequence[int]]:
    """The axes along which the pages lie, and their lengths."""
    count = len(series.shape)
    while math.prod(series.shape[:count]) > series.size // series.keyframe.size:
        count -= 1
    return series.axes[:count].translate(_AXES), series.shape[:count]


def _stacks(series: TiffPageSeries, metadata: Metadata, path: Path) -> Iterator[Stack]:
    """One for each position."""
    axes, shape = _outer_axes(series)
    channels = _channels(series.keyframe)
    pages, name = _Pages(series, channels, metadata, path), path.resolve().name
    # ImageJ calls the pages of any stack slices, so only a distance between them shows that they are.
    is_volume = "spacing" in (series.keyframe.parent.imagej_metadata or {}) if series.kind == "imagej" else "Z" in axes
    for numbers in plane_numbers(axes + "C", [*shape, channels]):
        first = series.keyframe if series.is_truncated else series[int(numbers.flat[0]) // channels]
        is_main = first is not None and first.parent.filename == name and series.name.lower() not in _PREVIEWS
        yield Stack(numbers, pages.plane, is_volume, metadata.spacing, metadata.channels, is_main)


def _require_last_page(file: TiffFile, path: Path) -> None:
    """tifffile would give the pages of a stack that are left, as if they were all."""
    if (len(file.pages) > 1 or file.is_imagej or file.is_shaped) and (place := file.pages.next_page_offset):
        file.filehandle.seek(place)
        pointer = file.filehandle.read(file.tiff.offsetsize)
        if int.from_bytes(pointer, "big" if file.byteorder == ">" else "little") >= file.filehandle.size:
            raise _cut_short(path)


def _all_stacks(file: TiffFile, path: Path) -> Iterator[Stack]:
    if not file.pages:
        raise _cut_short(path)
    if {one.kind for one in file.series} <= {"generic", "uniform", "shaped"}:
        _require_last_page(file, path)
    if len(file.series) > 1 and all(
        one.kind == "generic" or (one.kind, len(one)) == ("shaped", 1) for one in file.series
    ):
        pages = [page for page in (frame.aspage() for frame in file.pages) if not (page.is_reduced or page.is_mask)]
        metadata, channels = metadata_of(file, None), max(map(_channels, pages))
        [numbers] = plane_numbers("ZC", [len(pages), channels])
        yield Stack(numbers, _Pages(pages, channels, metadata, path).plane, spacing=metadata.spacing)
        return
    images = iter(ome.images_of(file.ome_metadata))
    for number, series in enumerate(file.series):
        # tifffile passes over the images whose files are missing.
        image = next((one for one in images if series.kind != "ome" or one.get("Name", "") == series.name), None)
        if not (number and series.keyframe.is_reduced):
            yield from _stacks(series, metadata_of(file, image), path)


@contextmanager
def opened_tiff(path: Path) -> Iterator[list[Stack]]:
    with ome.opened_set(path) as file:
        yield list(_all_stacks(file, path))
