"""The host's processor as a device. Launches wait in a queue until a result is wanted, and then run in one call."""

import itertools
import math
import os
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from saddlery import DeviceError
from saddlery.arrays import Shape
from saddlery.threads import thread_count
from saddlery_backends.kernels.device import Device, DeviceArray, Grid, preamble
from saddlery_backends.kernels.pool import Pool
from saddlery_backends.native.program import Program, build_missing, program
from saddlery_backends.native.team import team

_LONGEST_QUEUE = 64
"""Launches. It bounds the wait after Ctrl-C, and the memory that the queue keeps alive."""
_BAND = int(os.environ.get("BAND", 60_000))
"""Numbers that each thread reads in one band of a stencil: enough to make the wait for the others negligible."""
_WAVE = int(os.environ.get("WAVE", 1_000_000))
"""Numbers that one stencil reads between the first and the last of its chain. Those lines should fit in cache."""

_offsets = itertools.cycle(range(0, 4096, 320))
"""Arrays that began at the same place in their pages would evict each other from the cache."""


class _Address(int):
    """Where a buffer is. It keeps the memory alive for as long as a launch waits to use it."""

    memory: NDArray[np.uint8]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "_Address":
        address = cls(array.ctypes.data)
        address.memory = array.reshape(-1).view(np.uint8)
        return address


def _allocate(shape: Shape, itemsize: int) -> _Address:
    size = math.prod(shape) * itemsize
    block = np.empty(size + 4096, np.uint8)
    return _Address.of(block[(next(_offsets) - block.ctypes.data) % 4096 :][:size])


def _viewed(array: DeviceArray, dtype: DTypeLike) -> NDArray[Any]:
    return np.ndarray(array.shape, dtype, array.buffer.memory)


class HostDevice(Device):
    """A chain of stencils runs as a wave: each trails the one before by its reach, and all advance a band at a time.

    A large image then passes through the cache once for many iterations, and not several times for each.
    """

    real, group = np.float64, 1

    def __init__(self) -> None:
        team()  # a backend that cannot compile is refused now
        self._pool, self._programs = Pool(_allocate), dict[tuple[str, str], Program]()
        self._queue: list[tuple[Program, list[Any]]] = []
        self._layout: Hashable = None
        """Of the stencils in the queue. None if it holds other launches."""
        self._lag = self._reach = self._line_work = self._height = 0

    def empty(self, shape: Shape, dtype: DTypeLike | None = None) -> DeviceArray:
        return self._pool.empty(shape, np.dtype(dtype).itemsize if dtype else 8)

    def upload(self, values: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
        """An array that cannot change is used in place."""
        may_change = getattr(values, "flags", None) is None or np.asarray(values).flags.writeable
        host = np.array(values, dtype or self.real, order="C", copy=may_change or None)
        return DeviceArray(_Address.of(host), host.shape)

    def download(self, array: DeviceArray, dtype: DTypeLike | None = None) -> NDArray[Any]:
        self.finish()
        if array.buffer.memory.size > 2**24:
            self._pool.release()  # idle buffers and the copy compete for the same memory
        return _viewed(array, dtype or self.real).copy()

    def part(self, array: DeviceArray, start: int, shape: Shape) -> DeviceArray:
        return DeviceArray(_Address.of(array.buffer.memory[8 * start :]), shape, array.lease)

    def copy(self, target: DeviceArray, start: int, source: DeviceArray) -> None:
        self.finish()
        _viewed(self.part(target, start, source.shape), self.real)[...] = _viewed(source, self.real)

    def launch(self, source: str, name: str, grid: Grid, *arguments: DeviceArray | float) -> None:
        if (kernel := self._programs.get((source, name))) is None:
            types = "".join(
                "P" if isinstance(a, DeviceArray) else "d" if isinstance(a, float) else "q" for a in arguments
            )
            kernel = self._programs[source, name] = program(preamble(self) + source, name, types)
        across, down, work, stencil = grid
        layout, planes, height, reach = stencil or (None, 1, 1, 0)
        lag = self._lag + max(reach, self._reach)
        if layout != self._layout or len(self._queue) == _LONGEST_QUEUE or lag * self._line_work > _WAVE:
            self.finish()
        if not self._queue:
            self._layout, self._height, self._line_work, lag = layout, height, 1, 0
        line = across * down // (planes * height)
        self._lag, self._reach, self._line_work = lag, reach, max(self._line_work, planes * line * work)
        fields = [kernel.record.size // 8, across, work, planes, height, line, lag]
        self._queue.append((kernel, fields + [a[0] if type(a) is DeviceArray else a for a in arguments]))

    def finish(self) -> None:
        if not self._queue:
            return
        try:
            build_missing(kernel for kernel, _ in self._queue)
        except DeviceError:
            self._queue.clear()  # so that earlier results can still be read
            raise
        chain = b"".join([kernel.record.pack(kernel.address, *fields) for kernel, fields in self._queue])
        threads, extent = thread_count(), self._height + self._lag
        run, band = team(), min(-(-_BAND // self._line_work) * threads, extent)
        try:
            run(chain, len(chain) // 8, extent, band, threads)
        finally:
            self._queue.clear()
