"""The host's processor as a device. Launches wait in a queue until a result is wanted, and then run in one call."""

import math
import weakref
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from saddlery import DeviceError
from saddlery.arrays import Shape
from saddlery.threads import thread_count
from saddlery_backends.kernels.device import Device, DeviceArray, Grid, Stencil, preamble
from saddlery_backends.native import memory
from saddlery_backends.native.program import Program, build_missing, program
from saddlery_backends.native.team import team

_LONGEST_QUEUE = 64
"""Launches. It bounds the wait after Ctrl-C, and the memory that the queue keeps alive."""
_BAND = 300_000
"""Numbers that each thread reads in one band of a stencil: enough to make the wait for the others negligible."""
_WAVE = 1_000_000
"""Numbers that one stencil reads between the first and the last of its chain. Those lines should fit in cache."""


class HostDevice(Device):
    """A chain of stencils runs as a wave: each trails the one before by its reach, and all advance a band at a time.

    A large image then passes through the cache once for many iterations, and not several times for each.
    """

    real, group = np.float64, 1
    _queue: list[tuple[Program, tuple[int, ...], list[Any]]]
    _layout: Hashable
    """Of the stencils in the queue. None if it holds other launches."""
    _lag: int
    _reach: int
    """Of the last stencil."""
    _height: int
    _line_work: int
    """The most that any of them reads for one line."""

    def __init__(self) -> None:
        team()  # a backend that cannot compile is refused now
        self._pool, self._programs = memory.borrow_pool(), dict[tuple[str, str], Program]()
        weakref.finalize(self, memory.return_pool, self._pool)
        self._clear()

    def empty(self, shape: Shape, dtype: DTypeLike | None = None) -> DeviceArray:
        array = self._pool.empty(math.prod(shape) * (np.dtype(dtype).itemsize if dtype else 8), shape)
        if (buffer := array.buffer).shape != shape:
            if buffer.shape and self._layout is not None:  # a wave relies on each element staying in its line
                self.finish()
            buffer.shape = shape
        return array

    def upload(self, values: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
        """An array that cannot change is used in place."""
        is_fixed = isinstance(values, np.ndarray) and not values.flags.writeable
        host = np.array(values, dtype or self.real, order="C", copy=None if is_fixed else True)
        return DeviceArray(memory.Buffer.over(host), host.shape)

    def download(self, array: DeviceArray, dtype: DTypeLike | None = None) -> NDArray[Any]:
        self.finish()
        if array.buffer.memory.nbytes > 2**24:
            self._pool.trim()  # idle buffers and the copy compete for the same memory
        return np.ndarray(array.shape, dtype or self.real, array.buffer.memory).copy()

    def part(self, array: DeviceArray, start: int, shape: Shape) -> DeviceArray:
        elements = np.ndarray(shape, self.real, array.buffer.memory, 8 * start)
        return DeviceArray(memory.Buffer.over(elements), shape, array.lease)

    def copy(self, target: DeviceArray, start: int, source: DeviceArray) -> None:
        self.finish()
        into, of = self.part(target, start, source.shape), self.part(source, 0, source.shape)
        np.copyto(into.buffer.memory, of.buffer.memory)

    def launch(self, source: str, name: str, grid: Grid, *arguments: DeviceArray | float) -> None:
        if (kernel := self._programs.get((source, name))) is None:
            types = "".join(
                "P" if isinstance(a, DeviceArray) else "d" if isinstance(a, float) else "q" for a in arguments
            )
            kernel = self._programs[source, name] = program(preamble(self) + source, name, types)
        across, down, work, stencil = grid
        if len(self._queue) == _LONGEST_QUEUE or (stencil and stencil.layout) != self._layout:
            self.finish()
        lines = self._join_wave(stencil, across * down, work) if stencil else (1, 1, across * down, 0)
        self._queue.append((kernel, (across, work, *lines), [a[0] if type(a) is DeviceArray else a for a in arguments]))

    def _join_wave(self, stencil: Stencil, groups: int, work: int) -> tuple[int, int, int, int]:
        """The launch's planes, lines, work-groups on a line, and lag."""
        layout, planes, height, reach = stencil
        lag = self._lag + max(reach, self._reach)
        if lag * self._line_work > _WAVE:
            self.finish()
        self._layout, self._height, self._lag, self._reach = layout, height, lag if self._queue else 0, reach
        self._line_work = max(self._line_work, groups * work // height)
        return planes, height, groups // (planes * height), self._lag

    def finish(self) -> None:
        if not self._queue:
            return
        try:
            build_missing([kernel for kernel, _, _ in self._queue if not kernel.address])
        except DeviceError:
            self._clear()  # so that earlier results can still be read
            raise
        chain = b"".join([one.pack(one.address, one.words, *head, *values) for one, head, values in self._queue])
        threads, extent = thread_count(), self._height + self._lag
        run, band = team(), -(-_BAND // self._line_work) * threads
        try:
            run(chain, len(chain) // 8, extent, band, threads)
        finally:
            self._clear()

    def _clear(self) -> None:
        self._queue, self._layout = [], None
        self._lag, self._reach, self._height, self._line_work = 0, 0, 1, 1
