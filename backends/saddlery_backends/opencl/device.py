"""One OpenCL device: its memory, and building and launching kernels on it."""

import logging
import math
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from saddlery import DeviceError, TooLargeError
from saddlery.arrays import Shape
from saddlery_backends.kernels.device import Device, DeviceArray, Grid, preamble
from saddlery_backends.opencl.caching import drop_unwritable_caches
from saddlery_backends.opencl.devices import DRIVER, facts_of
from saddlery_backends.opencl.memory import Memory, SharedMemory

_WORK_A_UNIT = 2**28
"""The numbers that one launch may have each compute unit read. A weak integrated GPU's would take about half a second,
and Windows resets a display's GPU after two."""

_OUT_OF_MEMORY = "MEM_OBJECT_ALLOCATION_FAILURE", "INVALID_BUFFER_SIZE"


class _FullError(TooLargeError, DeviceError):
    pass


@cache
def _context(device: cl.Device) -> cl.Context:
    drop_unwritable_caches()
    return cl.Context([device])


@cache
def _program(device: cl.Device, source: str) -> cl.Program:
    started = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers chat after every good build
        program: cl.Program = cl.Program(_context(device), source).build()
    if time.perf_counter() - started > 0.2:  # one from the driver's cache takes a tenth of that
        _announce_compiling(device)
    return program


@cache
def _announce_compiling(device: cl.Device) -> None:
    logging.getLogger("saddlery").info("Compiling kernels for %s. Later runs will reuse them.", device.name.strip())


@cache
def _kernel(device: cl.Device, source: str, name: str, scalars: tuple[Any, ...], thread: int) -> cl.Kernel:
    """A kernel holds its arguments, so each thread has its own. Known scalar types make a launch cheap."""
    kernel = cl.Kernel(_program(device, source), name)
    kernel.set_scalar_arg_dtypes(scalars)
    return kernel


def _pieces(across: int, down: int, most: int) -> Iterator[tuple[int, int, int, int]]:
    """The grid in rectangles of at most that many work-groups: each one's left, top, width and height."""
    width, height = min(across, most), max(most // across, 1)
    for top in range(0, down, height):
        for left in range(0, across, width):
            yield left, top, min(width, across - left), min(height, down - top)


class OpenCLDevice(Device):
    def __init__(self, device: cl.Device, real: type[np.floating[Any]], group: int | None = None) -> None:
        self.cl, self.facts, self.real = device, facts_of(device), real
        is_cpu = self.facts.kind == "cpu"
        self.group = group or (1 if is_cpu else 2 ** int(math.log2(min(64, device.max_work_group_size))))
        self._size, self._most_work = np.dtype(real).itemsize, _WORK_A_UNIT * device.max_compute_units
        self._kernels: dict[tuple[str, str], cl.Kernel] = {}
        with DRIVER, self._faults("start"):
            self._queue = cl.CommandQueue(_context(device))
            self._memory = (SharedMemory if is_cpu and self.group == 1 else Memory)(self._queue)

    def _fault(self, action: str, error: cl.Error) -> DeviceError:
        reason = " ".join(str(error).split())[:300]
        if isinstance(error, cl.MemoryError) or any(code in reason for code in _OUT_OF_MEMORY):
            return _FullError(f"{self.facts.name} has no room to {action}: {reason}")
        return DeviceError(f"OpenCL cannot {action} on {self.facts.name}: {reason}")

    @contextmanager
    def _faults(self, action: str) -> Iterator[None]:
        """A kernel's fault surfaces at whatever call comes later."""
        try:
            yield
        except cl.Error as error:
            raise self._fault(action, error) from error

    def empty(self, shape: Shape, dtype: DTypeLike | None = None) -> DeviceArray:
        try:
            return self._memory.empty(shape, np.dtype(dtype).itemsize if dtype else self._size)
        except cl.Error as error:
            raise self._fault(f"hold an array of shape {shape}", error) from error

    def upload(self, values: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
        host = np.ascontiguousarray(values, dtype or self.real)
        with self._faults(f"hold an array of shape {host.shape}"):
            return self._memory.upload(host)

    def download(self, array: DeviceArray, dtype: DTypeLike | None = None) -> NDArray[Any]:
        host = np.empty(array.shape, dtype or self.real)
        with self._faults("read a result"):
            self._memory.download(array, host)
        return host

    def _copy(self, target: DeviceArray, to: int, source: DeviceArray, start: int, shape: Shape) -> None:
        counts = {"byte_count": math.prod(shape), "src_offset": start, "dst_offset": to}
        offsets = {name: self._size * count for name, count in counts.items()}
        with self._faults("copy an array"):
            cl.enqueue_copy(self._queue, target.buffer, source.buffer, **offsets)  # type: ignore[call-overload]

    def part(self, array: DeviceArray, start: int, shape: Shape) -> DeviceArray:
        """A copy, unless it is the beginning: a sub-buffer would have to be aligned."""
        if not start:
            return array._replace(shape=shape)
        self._copy(piece := self.empty(shape), 0, array, start, shape)
        return piece

    def copy(self, target: DeviceArray, start: int, source: DeviceArray) -> None:
        self._copy(target, start, source, 0, source.shape)

    def finish(self) -> None:
        with self._faults("finish its work"):
            self._queue.finish()

    def launch(self, source: str, name: str, grid: Grid, *arguments: DeviceArray | float) -> None:
        (across, down, work, _), group = grid, self.group
        values: list[Any] = [a[0] if type(a) is DeviceArray else a for a in arguments]
        try:
            kernel = self._kernels.get((source, name)) or self._built(source, name, arguments)
            if across * down * work <= self._most_work:
                kernel(self._queue, (across * group, down), (group, 1), *values)
                return
            for left, top, width, height in _pieces(across, down, max(self._most_work // work, 1)):
                kernel(self._queue, (width * group, height), (group, 1), *values, global_offset=(left * group, top))
                self._queue.flush()  # or the driver may hand them to the GPU as one
        except cl.Error as error:
            raise self._fault("run a kernel", error) from error

    def _built(self, source: str, name: str, arguments: Sequence[DeviceArray | float]) -> cl.Kernel:
        scalars: tuple[Any, ...] = tuple(
            None if isinstance(a, DeviceArray) else self.real if isinstance(a, float) else np.int64 for a in arguments
        )
        with DRIVER:
            kernel = _kernel(self.cl, preamble(self) + source, name, scalars, threading.get_ident())
        self._kernels[source, name] = kernel
        return kernel
