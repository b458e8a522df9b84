"""Finds the reader for a file. Whole images, masks, photographs and tiles are all opened here."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import imagecodecs

from saddlery import InputError, SaddleryError
from saddlery_problems.images import instruments, ome
from saddlery_problems.images.arrays import opened_hdf5
from saddlery_problems.images.avif import is_avif, opened_avif
from saddlery_problems.images.bitmaps import opened_bitmap
from saddlery_problems.images.ngff import is_zarr, opened_zarr
from saddlery_problems.images.stacks import AmbiguousError, Stack, chosen_indices, chosen_series
from saddlery_problems.images.tiff import opened_tiff

_SUFFIXES = {
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".lsm", ".png", ".apng", ".jpg", ".jpeg", ".jp2", ".j2k"),
    *(".bmp", ".gif", ".webp", ".avif", ".pbm", ".pgm", ".ppm", ".pnm", *instruments.READERS),
}


def _reader(path: Path) -> Callable[[Path], AbstractContextManager[list[Stack]]]:
    """It goes by the file's content, except for the instruments' formats, some of which have no signature."""
    if is_zarr(path):
        return opened_zarr
    with path.open("rb") as file:
        start = file.read(256)
    if imagecodecs.tiff_check(start) or path.name.lower().endswith(ome.COMPANION):
        return opened_tiff
    if start.startswith(b"\x89HDF"):
        return opened_hdf5
    if is_avif(start):
        return opened_avif
    return instruments.READERS.get(path.suffix.lower(), opened_bitmap)


@contextmanager
def all_series(path: Path) -> Iterator[list[Stack]]:
    """The file's separate images. Their planes can be read while it is open."""
    logging.getLogger("imagecodecs").setLevel(logging.ERROR)  # libpng remarks on harmless things
    try:
        with _reader(path)(path) as stacks:
            if not stacks:
                raise InputError(f"{path} holds no image")
            yield stacks
    except SaddleryError:
        raise
    except Exception as error:  # each decoder has its own kinds of error
        raise InputError(f"cannot read {path} as an image: {str(error) or repr(error)}") from error


@contextmanager
def opened(path: Path, series: int | None = None) -> Iterator[Stack]:
    """One of the file's separate images."""
    with all_series(path) as stacks:
        yield chosen_series(stacks, series, path)


@contextmanager
def opened_single(path: Path) -> Iterator[Stack]:
    """A file that holds only one plane, for a caller that has no options to choose with."""
    try:
        with opened(path) as stack:
            chosen_indices(stack, path, T=None, Z=None, C=None)
            yield stack
    except AmbiguousError as error:
        raise InputError(f"{error.args[0]}; save the one to use on its own") from None


def files_of(path: Path) -> set[Path]:
    """All the files that hold this image: a Zarr array's chunks, the members of an OME set, or only itself."""
    if is_zarr(path):
        return {part for part in path.rglob("*") if part.is_file()}
    return {path}.union(*ome.series_files(path))


def _is_image(path: Path) -> bool:
    """Of a set of OME-TIFFs, only those files count in which a series begins."""
    if path.is_dir():
        return is_zarr(path)
    starts = [files[0] for files in ome.series_files(path)]
    return path.suffix.lower() in _SUFFIXES and (not starts or path in starts)


def images_in(folder: Path) -> list[Path]:
    """By their suffixes, in order of name, without hidden files or those in subfolders. A set of files counts once."""
    return sorted(path for path in folder.iterdir() if not path.name.startswith(".") and _is_image(path))
