"""The χ² distance between the histograms in the two halves of a disc, at every pixel and in 8 orientations.

Each pixel carries a histogram, one plane a bin. A pixel of the disc is paired with its opposite, and the pairs are
sorted into 16 sectors: the 8 dividing lines and the wedges between them. One pass over the pairs then serves all
orientations, since turning the line only moves sectors from one half to the other, and the denominator, which is
the whole disc's count, stays the same.
"""

from functools import cache
from importlib import resources
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery import Backend, InputError, create_backend
from saddlery.arrays import Indices

type Planes = NDArray[np.float32]

ORIENTATIONS = 8
ANGLES = np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS
"""Of the dividing line, which runs along (row, column) = (sin, cos)."""

_EMPTY = np.float32(1e-6)
_STRETCH = 128
"""The pixels that a work-item takes on a CPU, as in the kernel."""


def device_of(backend: str | Backend) -> Any:
    """The device of a backend that runs kernels elsewhere than on the host, or None."""
    if backend == "auto":  # starting a GPU takes longer than the kernel does on the host
        return None
    chosen = backend if isinstance(backend, Backend) else create_backend(backend)
    if chosen.name not in ("numpy", "scipy", "native", "opencl"):
        raise InputError(f"contours are found on the backends numpy, scipy, native and opencl, not on {chosen.name}")
    return vars(chosen)["device"] if chosen.name == "opencl" else None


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


@cache
def _source() -> str:
    return resources.files(__package__).joinpath("halfdiscs.cl").read_text("utf-8")


def half_disc_distances(histograms: Planes, radius: int, device: Any = None) -> Planes:
    """(orientations, rows, columns) in [0, 1], from (bins, rows, columns) that sum to 1 over the bins.

    Pixels on the dividing line count in the denominator only. The image is mirrored at its border.
    """
    device = device or vars(create_backend("native"))["device"]
    (bins, height, width), (offsets, starts) = histograms.shape, _sectors(radius)
    whole = width + -width % 16
    padded = np.pad(histograms, ((0, 0), (radius, radius), (radius, radius + whole - width)), "symmetric")
    padded.flags.writeable = False  # so that a CPU reads it in place
    tables = device.upload(offsets @ (padded.shape[2], 1), np.int32), device.upload(starts, np.int32)
    planes, result = device.upload(padded, np.float32), device.empty((ORIENTATIONS, height, whole), np.float32)
    stretch = _STRETCH if device.group == 1 else device.group
    grid = -(-whole // stretch), height, stretch * bins * len(offsets), None
    device.launch(_source(), "half_discs", grid, bins, height, whole, radius, *tables, planes, result)
    return np.asarray(device.download(result, np.float32)[..., :width] / (2 * len(offsets)), np.float32)
