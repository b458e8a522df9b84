"""CZI, ND2, LIF, DM3, DM4 and MRC files, through the libraries of the extra `instruments`."""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from saddlery_problems.images.arrays import array_stacks
from saddlery_problems.images.calibration import known, micrometres
from saddlery_problems.images.extras import from_extra
from saddlery_problems.images.stacks import Pixels, Plane, Stack, Window, plane_numbers, white_of

_LIF_AXES = {"λ": "C", "Λ": "C", "M": "P"}
"""Emission and excitation wavelengths are channels, and a mosaic's tiles are positions."""
_MICROGRAPH_AXES = {"ev": "C", "kev": "C", "s": "T", "ms": "T", "min": "T"}
"""DigitalMicrograph tells what an axis is only by its unit."""


def _needing_extra(path: Path) -> AbstractContextManager[None]:
    return from_extra("instruments", f"reading {path}")


def _opened_czi(path: Path) -> AbstractContextManager[list[Stack]]:
    with _needing_extra(path):
        import czifile  # noqa: F401

    from saddlery_problems.images import czi

    return czi.opened(path)


@contextmanager
def _opened_nd2(path: Path) -> Iterator[list[Stack]]:
    with _needing_extra(path):
        import nd2

    with nd2.ND2File(path) as file:
        shape, channels = (file.sizes.get("Y", 1), file.sizes.get("X", 1)), file.metadata.channels or []
        sizes = {axis: size for axis, size in file.sizes.items() if axis not in "CYXS"} | {"C": file.sizes.get("C", 1)}
        spacing, white = dict[str, float](), white_of(file.attributes.bitsPerComponentSignificant)
        for volume in (channel.volume for channel in channels[:1]):
            sides = zip("XYZ", volume.axesCalibration, volume.axesCalibrated, strict=True)
            spacing = known({axis: side for axis, side, is_calibrated in sides if is_calibrated})

        def read(number: int, window: Window) -> Pixels:
            frame, channel = divmod(number, sizes["C"])
            pixels = file.read_frame(frame).reshape(sizes["C"], *shape, -1)[channel]
            return np.array(pixels[window][..., ::-1])  # colours are stored as BGR, in memory that goes with the file

        names = [channel.channel.name for channel in channels]
        yield [
            Stack(numbers, lambda number: Plane(shape, partial(read, number), white), True, spacing, names)
            for numbers in plane_numbers(list(sizes), list(sizes.values()))
        ]


class _LifArray:
    """One image of a LIF file, which is mapped into memory only when it is first sliced."""

    def __init__(self, image: Any) -> None:
        self._image, self.shape = image, image.shape

    @cached_property
    def _mapped(self) -> Any:
        return self._image.asarray(mode="c", out="memmap")  # liffile reorders colours in place, so writes stay private

    def __getitem__(self, place: Any) -> Any:
        return self._mapped[place]


def _lif_image(image: Any) -> list[Stack]:
    """Leica gives the length of an axis from its first pixel to its last."""
    axes = "".join(_LIF_AXES.get(axis, axis[0]) for axis in image.dims)
    if image.is_flim or not {"Y", "X"} <= set(axes):
        return []
    description = image.xml_element.find("Data/Image/ImageDescription")
    spacing = {
        "XYZ"[int(axis.get("DimID")) - 1]: micrometres(axis.get("Length"), axis.get("Unit") or "m") / steps
        for axis in description.findall("Dimensions/DimensionDescription")
        if axis.get("DimID") in ("1", "2", "3") and (steps := int(axis.get("NumberOfElements")) - 1)
    }
    channels = description.findall("Channels/ChannelDescription")
    white = white_of(max(int(channel.get("Resolution")) for channel in channels))
    names = [] if "S" in axes else [channel.get("LUTName", "") for channel in channels]
    return array_stacks(_LifArray(image), axes, white, is_volume=True, spacing=known(spacing), channels=names)


@contextmanager
def _opened_lif(path: Path) -> Iterator[list[Stack]]:
    with _needing_extra(path):
        import liffile

    with liffile.LifFile(path) as file:
        yield [stack for image in file.images for stack in _lif_image(image)]


def _micrograph(file: Any, index: int) -> list[Stack]:
    """The axes of an entry in the file's list of images are counted from 1, and the first is X."""
    tags, entry = file.allTags, f".ImageList.{index + 1 + file.thumbnail}.ImageData"
    numbers = takewhile(lambda number: f"{entry}.Dimensions.{number}" in tags, count(1))
    long = [f"{entry}.Calibrations.Dimension.{n}" for n in numbers if tags[f"{entry}.Dimensions.{n}"] > 1]
    if len(long) < 2:
        return []
    units = [tags.get(f"{axis}.Units", "") for axis in long]
    sides = [micrometres(tags.get(f"{axis}.Scale"), unit) for axis, unit in zip(long, units, strict=True)]
    axes = ["X", "Y", *(_MICROGRAPH_AXES.get(unit.lower(), "?") for unit in units[2:])]
    spacing = known(dict(zip("XYZ", sides, strict=False)))
    is_volume = len(long) == 3 and "Z" in spacing
    return array_stacks(file.getMemmap(index), "".join(reversed(axes)), is_volume=is_volume, spacing=spacing)


@contextmanager
def _opened_micrograph(path: Path) -> Iterator[list[Stack]]:
    with _needing_extra(path):
        from ncempy.io import dm

    with np.errstate(over="ignore"), dm.fileDM(path, on_memory=False) as file:  # it counts tags in 8 bits
        yield [stack for index in range(file.numObjects - file.thumbnail) for stack in _micrograph(file, index)]


@contextmanager
def _opened_mrc(path: Path) -> Iterator[list[Stack]]:
    """Microscopes wrote headers before the standard did, so those are tolerated where the pixels can be found."""
    with _needing_extra(path):
        import mrcfile

    with warnings.catch_warnings(record=True, action="always") as faults:
        file = mrcfile.mmap(path, permissive=True)
    with file:
        if file.data is None:
            raise ValueError("; ".join(str(fault.message) for fault in faults if fault.category is RuntimeWarning))
        header = file.header
        with np.errstate(all="ignore"):
            cell = [micrometres(side, "angstrom") for side in file.voxel_size.item()]
        order = [int(header[axis]) - 1 for axis in ("mapc", "mapr", "maps")]
        sides = [cell[axis] for axis in order] if sorted(order) == [0, 1, 2] else cell
        is_volume = bool(header.ispg) and not path.name.lower().endswith(".mrcs")
        spacing = known(dict(zip("XYZ" if is_volume else "XY", sides, strict=False)))
        yield array_stacks(file.data, "TZYX"[-file.data.ndim :], is_volume=is_volume, spacing=spacing)


READERS = {
    ".czi": _opened_czi,
    ".nd2": _opened_nd2,
    ".lif": _opened_lif,
    ".dm3": _opened_micrograph,
    ".dm4": _opened_micrograph,
    ".mrc": _opened_mrc,
    ".mrcs": _opened_mrc,
}
"""The reader for each suffix."""
