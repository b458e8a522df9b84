"""One OpenCL device: choosing it, its memory, and building and launching kernels on it."""

import logging
import math
import os
import threading
import time
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import ArrayLike, DTypeLike, NDArray

from saddlery import BackendUnavailableError, InputError, TooLargeError
from saddlery.arrays import Shape
from saddlery_backends.opencl.memory import DeviceArray, Memory, SharedMemory


@cache
def kernel_source(name: str) -> str:
    return resources.files(__package__).joinpath("kernels", f"{name}.cl").read_text()


@cache
def _first_process() -> int:
    return os.getpid()


def _installed() -> list[cl.Device]:
    if _first_process() != os.getpid():  # the driver's threads are gone, so any kernel would hang
        raise BackendUnavailableError("OpenCL cannot be used after a fork; start worker processes with 'spawn'")
    try:
        return [device for platform in cl.get_platforms() for device in platform.get_devices()]
    except cl.Error:
        return []


def _kind(device: cl.Device) -> str:
    return "gpu" if device.type & cl.device_type.GPU else "cpu" if device.type & cl.device_type.CPU else "other"


def _label(device: cl.Device) -> str:
    return f"{_kind(device)}, {device.name.strip()}, {device.platform.name}"


def listed() -> dict[str, str]:
    return {str(number): _label(device) for number, device in enumerate(_installed())}


def choose(wanted: str | None) -> cl.Device:
    """By number, kind or part of the name. Otherwise a GPU if there is one, and then the most memory."""
    devices = _installed()
    if not devices:
        raise BackendUnavailableError(
            "no OpenCL device was found; install your GPU's driver or 'pyopencl[pocl]', or use backend scipy"
        )
    if wanted is not None and wanted.isdecimal() and int(wanted) < len(devices):
        return devices[int(wanted)]
    matches = [device for device in devices if wanted is None or _matches(wanted.lower(), _label(device).lower())]
    if not matches:
        choices = "; ".join(f"{number}: {label}" for number, label in listed().items())
        raise InputError(f"no OpenCL device matches {wanted!r}; the devices are {choices}")
    return max(matches, key=lambda device: (_kind(device) == "gpu", device.global_mem_size))


def _matches(wanted: str, label: str) -> bool:
    if wanted in ("gpu", "cpu"):
        return label.startswith(wanted)
    return wanted in label and not (wanted.isdecimal() and len(wanted) < 3)


def has_float64(device: cl.Device) -> bool:
    return "cl_khr_fp64" in device.extensions


@cache
def _context(device: cl.Device) -> cl.Context:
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


class Device:
    """A queue and its memory.

    Kernels see `real`; GROUP, the work-items in a group; and LANES, the neighbouring pixels that one
    work-item takes. A CPU gets lone work-items with long loops that vectorise, a GPU many short ones.
    """

    def __init__(self, device: cl.Device, real: type[np.floating[Any]], group: int | None = None) -> None:
        self.cl, self.real = device, real
        if group is None:
            group = 1 if _kind(device) == "cpu" else 2 ** int(math.log2(min(64, device.max_work_group_size)))
        self.group, self.lanes = group, (256 // np.dtype(real).itemsize if group == 1 else 1)
        self._local, self._size = (group, 1), np.dtype(real).itemsize
        self._queue = cl.CommandQueue(_context(device))
        self._memory = (SharedMemory if _kind(device) == "cpu" and group == 1 else Memory)(self._queue)
        self._kernels: dict[tuple[str, str], cl.Kernel] = {}
        self._header = (
            f"#define DOUBLE {int(real is np.float64)}\n#define GROUP {group}\n#define LANES {self.lanes}\n"
            + kernel_source("common")
        )

    def groups(self, items: int) -> tuple[int]:
        """Enough work-groups for this many work-items."""
        return (-(-items // self.group),)

    def empty(self, shape: Shape, dtype: DTypeLike | None = None) -> DeviceArray:
        size = max(math.prod(shape), 1) * (np.dtype(dtype).itemsize if dtype else self._size)
        try:
            return self._memory.empty(size, shape)
        except cl.Error as error:
            raise self._full(size, error) from error

    def upload(self, values: ArrayLike, dtype: DTypeLike | None = None) -> DeviceArray:
        host = np.ascontiguousarray(values, dtype or self.real)
        try:
            return self._memory.upload(host)
        except cl.Error as error:
            raise self._full(host.nbytes, error) from error

    def _full(self, size: int, error: cl.Error) -> TooLargeError:
        return TooLargeError(f"{self.cl.name.strip()} has no room for {size / 1e9:.2f} GB more: {error}")

    def download(self, array: DeviceArray, dtype: DTypeLike | None = None) -> NDArray[Any]:
        host = np.empty(array.shape, dtype or self.real)
        self._memory.download(array, host)
        return host

    def copy(self, target: DeviceArray, to: int, source: DeviceArray, start: int, count: int) -> None:
        size = np.dtype(self.real).itemsize
        offsets = {"byte_count": count * size, "src_offset": start * size, "dst_offset": to * size}
        cl.enqueue_copy(self._queue, target.buffer, source.buffer, **offsets)  # type: ignore[call-overload]

    def finish(self) -> None:
        self._queue.finish()

    def launch(self, source: str, name: str, groups: Sequence[int], *arguments: DeviceArray | float) -> None:
        """Run one or two dimensions of work-groups. An int is passed as `long` and a float as `real`."""
        try:
            kernel = self._kernels.get((source, name)) or self._built(source, name, arguments)
            size = groups[0] * self.group, groups[1] if len(groups) > 1 else 1
            values: list[Any] = [a[0] if type(a) is DeviceArray else a for a in arguments]
            kernel(self._queue, size, self._local, *values)
        except cl.Error as error:
            reason = " ".join(str(error).split())[:300]
            raise BackendUnavailableError(f"OpenCL cannot run a kernel on {self.cl.name}: {reason}") from error

    def _built(self, source: str, name: str, arguments: Sequence[DeviceArray | float]) -> cl.Kernel:
        scalars: tuple[Any, ...] = tuple(
            None if isinstance(a, DeviceArray) else self.real if isinstance(a, float) else np.int64 for a in arguments
        )
        kernel = _kernel(self.cl, self._header + source, name, scalars, threading.get_ident())
        self._kernels[source, name] = kernel
        return kernel
