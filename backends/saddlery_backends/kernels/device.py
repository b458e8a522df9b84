"""What the kernels need of the hardware that runs them."""

from collections.abc import Hashable, Iterable
from functools import cache
from importlib import resources
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from saddlery.arrays import Shape


@cache
def kernel_source(name: str) -> str:
    return resources.files(__package__).joinpath("sources", f"{name}.cl").read_text("utf-8")


class DeviceArray(NamedTuple):
    buffer: Any
    shape: Shape
    lease: object = None
    """Hands the buffer back when the last array that holds it goes."""


class Stencil(NamedTuple):
    """Says that a launch is local, so that a device may run a chain of them band by band.

    Its work-groups go through `planes` times `height` lines in order, with equally many on each line. One writes only
    its own line of any plane, and reads lines up to `reach` away.
    """

    layout: Hashable
    """Equal for launches that agree on which line each element of their arrays is in."""
    planes: int
    height: int
    reach: int


POINTWISE = Stencil(None, 1, 1, 0)
"""Of an expression that reads its own site alone, and so fits any layout."""


def joint_stencil(stencils: Iterable[Stencil | None]) -> Stencil | None:
    """Of several expressions in one kernel. None stands for one that may read anywhere."""
    distinct = set(stencils) - {POINTWISE}
    local = [stencil for stencil in distinct if stencil]
    if len(local) < len(distinct) or len({stencil._replace(reach=0) for stencil in local}) > 1:
        return None
    return max(local, key=lambda stencil: stencil.reach, default=POINTWISE)


class Grid(NamedTuple):
    """The work-groups of a launch."""

    across: int
    down: int
    work: int
    """About how many numbers one of them reads. It decides how a launch is shared out or cut up, never its result."""
    stencil: Stencil | None = None


class Device(Protocol):
    """Memory, and a queue that runs launches as if one after the other. A fault raises `DeviceError`.

    Kernels are OpenCL C. They see `real`; GROUP, the work-items in a group; and LANES, the neighbouring pixels that
    one work-item takes. A CPU gets lone work-items with long loops that vectorise, a GPU many short ones.
    """

    real: type[np.floating[Any]]
    group: int

    def empty(self, shape: Shape, dtype: DTypeLike | None = None) -> DeviceArray: ...

    def upload(self, values: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray: ...

    def download(self, array: DeviceArray, dtype: DTypeLike | None = None) -> NDArray[Any]: ...

    def part(self, array: DeviceArray, start: int, shape: Shape) -> DeviceArray:
        """Consecutive elements, to be read only."""

    def copy(self, target: DeviceArray, start: int, source: DeviceArray) -> None:
        """All of `source`, into `target` from element `start` on."""

    def launch(self, source: str, name: str, grid: Grid, *arguments: DeviceArray | float) -> None:
        """An int is passed as `long` and a float as `real`."""

    def finish(self) -> None: ...


def lanes(device: Device) -> int:
    return 256 // np.dtype(device.real).itemsize if device.group == 1 else 1


def preamble(device: Device) -> str:
    """What precedes every kernel's source."""
    settings = {"DOUBLE": int(device.real is np.float64), "GROUP": device.group, "LANES": lanes(device)}
    return "".join(f"#define {name} {value}\n" for name, value in settings.items()) + kernel_source("common")
