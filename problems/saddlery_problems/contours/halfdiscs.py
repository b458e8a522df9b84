"""The χ² distance between the histograms in the two halves of a disc, at every pixel and in 8 orientations.

Each pixel carries a histogram, one plane a bin. A pixel of the disc is paired with its opposite, and the pairs are
sorted into 16 sectors: the 8 dividing lines and the wedges between them. One pass over the pairs then serves all
orientations, since turning the line only moves sectors from one half to the other, and the denominator, which is
the whole disc's count, stays the same.
"""

from functools import cache
from importlib import resources
from typing import Any, TypeAlias

import numpy as np
from numba import njit
from numpy.typing import NDArray

from saddlery import Backend, InputError, create_backend
from saddlery.arrays import Indices

Planes: TypeAlias = NDArray[np.float32]

ORIENTATIONS = 8
ANGLES = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
"""Of the dividing line, which runs along (row, column) = (sin, cos)."""

_EMPTY = np.float32(1e-6)
_RUN = 1024
"""The pixels that the host takes at once. Their running sums fit the first-level cache."""
_STRETCH = 128
"""The pixels that a work-item takes on a CPU, as in the kernel."""


def device_of(backend: str | Backend) -> Any:
    """The OpenCL device to run on, or None for the compiled loop on the host."""
    if backend == "auto":  # starting OpenCL takes longer than the loop does
        return None
    chosen = backend if isinstance(backend, Backend) else create_backend(backend)
    if chosen.name not in ("numpy", "scipy", "opencl"):
        raise InputError(f"contours are found on the backends numpy, scipy and opencl, not on {chosen.name}")
    return getattr(chosen, "device", None)


@cache
def _sectors(radius: int) -> tuple[Indices, Indices]:
    """One (row, column) of each opposite pair, by angle, and where each sector starts among them."""
    rows, columns = np.mgrid[: radius + 1, -radius : radius + 1]
    inside = (rows**2 + columns**2 <= radius**2) & ((rows > 0) | (columns > 0))
    offsets = np.stack([rows[inside], columns[inside]], axis=1)
    turn = np.round(np.arctan2(*offsets.T) / ANGLES[1], 9)
    sector = np.floor(turn) + np.ceil(turn)
    order = np.argsort(sector, kind="stable")
    return offsets[order], np.searchsorted(sector[order], np.arange(2 * ORIENTATIONS + 1))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _on_host(planes: Planes, first: int, steps: Indices, starts: Indices, result: Planes, size: int) -> None:
    """For `size` pixels from `first`, on flat planes, so that narrow images too have long loops.

    Unsigned indices spare Numba a test for each, which lets it use vectors.
    """
    swept = np.empty((2 * ORIENTATIONS, _RUN), np.float32)
    whole, difference = np.empty(_RUN, np.float32), np.empty(_RUN, np.float32)
    for begin in range(0, size, _RUN):
        count = np.uint64(min(_RUN, size - begin))
        for plane in range(len(planes)):
            for x in range(count):
                whole[x], difference[x] = _EMPTY, 0
            for sector in range(2 * ORIENTATIONS):
                for pair in range(starts[sector], starts[sector + 1]):
                    one, opposite = np.uint64(first + begin + steps[pair]), np.uint64(first + begin - steps[pair])
                    for x in range(count):
                        ahead, behind = planes[plane, one + x], planes[plane, opposite + x]
                        whole[x] += ahead + behind
                        difference[x] += ahead - behind
                for x in range(count):
                    swept[sector, x] = difference[x]
            for x in range(count):
                whole[x] = np.float32(1) / whole[x]
            at = np.uint64(begin)
            for x in range(count):
                result[0, at + x] += (difference[x] - swept[0, x]) ** 2 * whole[x]
            for line in range(1, ORIENTATIONS):
                for x in range(count):
                    result[line, at + x] += (difference[x] - swept[2 * line, x] - swept[2 * line - 1, x]) ** 2 * whole[
                        x
                    ]


@cache
def _source() -> str:
    return resources.files(__package__).joinpath("halfdiscs.cl").read_text("utf-8")


def _on_device(device: Any, padded: Planes, radius: int, offsets: Indices, starts: Indices) -> Planes:
    bins, height, pitch = padded.shape
    height, width = height - 2 * radius, pitch - 2 * radius
    result = device.empty((ORIENTATIONS, height, width), np.float32)
    groups = -(-width // (_STRETCH if device.group == 1 else device.group)), height
    tables = device.upload(offsets @ (pitch, 1), np.int32), device.upload(starts, np.int32)
    planes = device.upload(padded, np.float32)
    device.launch(_source(), "half_discs", groups, bins, height, width, radius, *tables, planes, result)
    found: Planes = device.download(result, np.float32)
    return found


def half_disc_distances(histograms: Planes, radius: int, device: Any = None) -> Planes:
    """(orientations, rows, columns) in [0, 1], from (bins, rows, columns) that sum to 1 over the bins.

    Pixels on the dividing line count in the denominator only. The image is mirrored at its border.
    """
    height, width = histograms.shape[1:]
    spare = 0 if device is None else -width % 16
    padded = np.pad(histograms, ((0, 0), (radius, radius), (radius, radius + spare)), "symmetric")
    offsets, starts = _sectors(radius)
    if device is None:
        pitch = padded.shape[2]
        flat = np.zeros((ORIENTATIONS, height * pitch), np.float32)
        _on_host(
            padded.reshape(len(padded), -1),
            radius * (pitch + 1),
            offsets @ (pitch, 1),
            starts,
            flat,
            flat.shape[1] - 2 * radius,
        )
        result = flat.reshape(ORIENTATIONS, height, pitch)[..., :width]
    else:
        result = _on_device(device, padded, radius, offsets, starts)[..., :width]
    return np.asarray(result / (2 * len(offsets)), np.float32)
