"""The scenes of a Zeiss CZI file, put together from its subblocks, each of which is a plane or a tile of one."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
from czifile import (
    CziFile,
    CziImage,
    CziSegment,
    CziSegmentNotFoundError,
    CziSubBlockDirectorySegmentData,
    CziSubBlockSegmentData,
)

from saddlery_problems.images.calibration import known, micrometres
from saddlery_problems.images.stacks import Pixels, Plane, Stack, Window, plane_numbers, white_of


class _Scene:
    """The subblocks of a scene's finest level, in the order in which they are drawn over each other."""

    def __init__(self, file: CziFile, image: CziImage) -> None:
        self._file, self._entries = file, image.directory_entries
        self.ranges = {
            axis: range(start, start + size)
            for axis, start, size in zip(image.dims, image.start, image.shape, strict=True)
            if axis not in "YXS"  # S is the samples of a colour
        }
        left, top, width, height = image.bbox
        self.shape, self._rows, self._columns = (height, width), range(top, top + height), range(left, left + width)
        axes = [*self.ranges, "Y", "X"]
        spans = [
            dict(zip(entry.dims, zip(entry.start, entry.stop, strict=True), strict=True)) for entry in self._entries
        ]
        bounds = np.array([[span.get(axis, (0, 1)) for axis in axes] for span in spans])
        self._starts, self._stops = bounds[..., 0], bounds[..., 1]
        channels = (span.get("C", (0, 1))[0] for span in spans)
        self._kinds = {channel: entry.pixel_type for channel, entry in zip(channels, self._entries, strict=True)}

    def read(self, number: int, window: Window) -> Pixels:
        """What no subblock covers is black. czifile's own selection refuses a window that holds nothing else."""
        indices = np.unravel_index(number, [*map(len, self.ranges.values()), 1])
        place = {axis: along[index] for (axis, along), index in zip(self.ranges.items(), indices, strict=False)}
        rows, columns = self._rows[window[0]], self._columns[window[1]]
        first, last = [*place.values(), rows.start, columns.start], [*place.values(), rows.stop - 1, columns.stop - 1]
        reaches = ((self._starts <= last) & (self._stops > first)).all(axis=1)
        kind = self._kinds.get(place.get("C", 0), self._entries[0].pixel_type)
        entries = tuple(self._entries[index] for index in np.flatnonzero(reaches))
        if not entries:
            return np.zeros((len(rows), len(columns), min(kind.samples, 3)), kind.dtype)
        for entry in entries:
            if not isinstance(entry.read_segment_data(self._file), CziSubBlockSegmentData):
                raise ValueError(f"its subblock at byte {entry.file_position:,} is damaged")
        region = columns.start, rows.start, len(columns), len(rows)
        view = CziImage(self._file, entries, roi=region, pixeltype=kind, squeeze=False)
        starts = zip(view.dims, view.start, strict=True)
        plane = tuple(place[axis] - start if axis in place else slice(None) for axis, start in starts)
        return view.asarray(maxworkers=1)[plane][..., :3]  # a fourth sample is padding


def _require_whole(file: CziFile) -> None:
    """czifile would read what it can find, and the rest would be black."""
    directory = CziSegment(file, file.header.directory_position).data()
    if not isinstance(directory, CziSubBlockDirectorySegmentData):
        raise ValueError("its directory is damaged or was never written")
    if len(directory) > len(file.subblock_directory):
        raise ValueError("it is split over several files; save it as one")


def _stacks(scene: _Scene, metadata: Element) -> list[Stack]:
    scaling = metadata.findall("Metadata/Scaling/Items/Distance")
    spacing = known({distance.get("Id", ""): micrometres(distance.findtext("Value"), "m") for distance in scaling})
    channels = metadata.findall("Metadata/Information/Image/Dimensions/Channels/Channel")
    held = scene.ranges.get("C", range(1))
    names = [channel.get("Name", "") for channel in channels[held.start : held.stop]]
    white = white_of(metadata.findtext("Metadata/Information/Image/ComponentBitCount"))
    return [
        Stack(numbers, lambda number: Plane(scene.shape, partial(scene.read, number), white), True, spacing, names)
        for numbers in plane_numbers(list(scene.ranges), [len(along) for along in scene.ranges.values()])
    ]


@contextmanager
def opened(path: Path) -> Iterator[list[Stack]]:
    """Each scene is a series, with its mosaic's tiles put together."""
    with CziFile(path, memmap=True, squeeze=False) as file:
        file.set_lock(True)  # for threads, where the file cannot be mapped
        try:
            _require_whole(file)
            metadata = file.xml_element
        except (CziSegmentNotFoundError, struct.error) as error:
            raise ValueError("it is cut short") from error
        metadata = Element("none") if metadata is None else metadata
        yield [stack for image in file.scenes.values() for stack in _stacks(_Scene(file, image), metadata)]
