"""A foreground that is read from its file one window at a time."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from saddlery import InputError
from saddlery.arrays import Floats, real_array
from saddlery_problems.tiling.layout import Box

_MOST_WHOLE = 4096**2


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def needs_tiles(path: Path, has_workers: bool) -> bool:
    if not (has_workers and path.is_file() and path.suffix.lower() in (".tif", ".tiff", ".btf")):
        return is_zarr(path)
    with suppress(tifffile.TiffFileError), tifffile.TiffFile(path) as file:
        return math.prod(file.pages.first.shape[:2]) > _MOST_WHOLE
    return False  # the usual reader says what is wrong with it


def _zarr_array(store: Any, path: Path) -> Any:
    """The array itself, or the finest level of a pyramid."""
    try:
        import zarr
    except ImportError as error:
        raise InputError('reading by tiles needs Zarr, which is an extra: pip install ".[cluster]"') from error
    found = zarr.open(store, mode="r")
    if isinstance(found, zarr.Group) and "0" not in found:
        raise InputError(f"{path} is a group of arrays; give the path of one: {', '.join(found)}")
    return found["0"] if isinstance(found, zarr.Group) else found


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    if is_zarr(path):
        yield _zarr_array(path, path)
        return
    try:
        file = tifffile.TiffFile(path)
    except tifffile.TiffFileError as error:
        raise InputError(f"{path} is neither a TIFF nor a Zarr array, so it cannot be read by tiles") from error
    with file:
        if len(file.series) > 1 and file.series[1].size >= file.series[0].size:
            raise InputError(f"{path} holds {len(file.series)} images; save the one to cover on its own")
        if (series := file.series[0]).dataoffset is not None:
            yield np.memmap(path, file.byteorder + series.dtype.char, "r", series.dataoffset, series.shape)
        else:
            with series.aszarr(level=0) as store:
                yield _zarr_array(store, path)


@dataclass(frozen=True)
class Source:
    """The foreground runs from 0 at the value `ground` to 1 at the value `objects`."""

    path: Path
    ground: float = 0.0
    objects: float = 1.0

    def shape(self) -> tuple[int, int]:
        with _opened(self.path) as array:
            if array.ndim < 2 or any(n != 1 for n in array.shape[:-2]) or not array.size:
                raise InputError(f"only one grey plane can be covered by tiles, and {self.path} is {array.shape}")
            return int(array.shape[-2]), int(array.shape[-1])

    def values(self, box: Box) -> Floats:
        with _opened(self.path) as array:
            window: NDArray[Any] = array[..., box.top : box.bottom, box.left : box.right]
            return real_array(window.reshape(box.shape), str(self.path))

    def foreground(self, box: Box) -> Floats:
        return np.clip((self.values(box) - self.ground) / (self.objects - self.ground), 0, 1)

    def stamp(self) -> list[Any]:
        """Changes when the file does."""
        parts = [part for part in self.path.rglob("*") if part.is_file()] if self.path.is_dir() else [self.path]
        statuses = [part.stat() for part in parts]
        return [self.ground, self.objects, sum(s.st_size for s in statuses), max(s.st_mtime_ns for s in statuses)]
