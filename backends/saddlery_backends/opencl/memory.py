"""Buffers on a device. Its queue is in order, so a buffer that is let go can be reused at once."""

import math
import os
import warnings
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl import tools

from saddlery.arrays import Shape
from saddlery_backends.kernels.device import DeviceArray
from saddlery_backends.kernels.pool import Pool

_LARGE = 2**22
"""Bytes from which NumPy asks the system for huge pages."""


class Memory:
    """PyOpenCL's pool. It allocates at once, so that a full device is reported there and then."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._pool = queue, self._new_pool(queue)

    @staticmethod
    def _new_pool(queue: cl.CommandQueue) -> tools.MemoryPool:
        return tools.MemoryPool(tools.ImmediateAllocator(queue))

    def empty(self, shape: Shape, itemsize: int) -> DeviceArray:
        return DeviceArray(self._pool.allocate(max(math.prod(shape), 1) * itemsize), shape)

    def upload(self, host: NDArray[Any]) -> DeviceArray:
        array = self.empty(host.shape, host.itemsize)
        if host.size:
            cl.enqueue_copy(self._queue, array.buffer, host)
        return array

    def download(self, array: DeviceArray, host: NDArray[Any]) -> None:
        cl.enqueue_copy(self._queue, host, array.buffer)
        if self._pool.managed_bytes > 3 * self._pool.active_bytes + 2**26:
            self._pool.free_held()  # a working set changes size every round, which leaves unused buffers behind


class _InPlace(cl.Buffer):
    """A NumPy array as a CPU device's buffer. The array must outlive the kernels that are queued."""

    def __init__(self, queue: cl.CommandQueue, host: NDArray[Any]) -> None:
        self._queue, self._host, self._process = queue, host, os.getpid()
        access = cl.mem_flags.READ_WRITE if host.flags.writeable else cl.mem_flags.READ_ONLY
        super().__init__(queue.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=host)

    def __del__(self) -> None:
        if self._process == os.getpid():  # a forked child has no threads to finish the queue
            with suppress(cl.Error):  # a device that has failed runs nothing more
                self._queue.finish()


def _in_huge_pages(queue: cl.CommandQueue, size: int) -> _InPlace:
    """It begins on a page, as drivers want for a buffer in place."""
    block = np.empty(size + 4096, np.uint8)
    return _InPlace(queue, block[-block.ctypes.data % 4096 :][:size])


class SharedMemory(Memory):
    """For a CPU device, which works in the host's memory.

    Large arrays that never change are used in place. Other large ones come from NumPy, whose huge pages are several
    times quicker to touch for the first time than the driver's small ones.
    """

    def __init__(self, queue: cl.CommandQueue) -> None:
        super().__init__(queue)
        self._large = Pool(partial(_in_huge_pages, queue))

    @staticmethod
    def _new_pool(queue: cl.CommandQueue) -> tools.MemoryPool:
        with warnings.catch_warnings(action="ignore"):  # allocating at once would wake the driver's threads
            return tools.MemoryPool(tools.DeferredAllocator(queue.context))

    def empty(self, shape: Shape, itemsize: int) -> DeviceArray:
        size = math.prod(shape) * itemsize
        return super().empty(shape, itemsize) if size < _LARGE else self._large.empty(size, shape)

    def upload(self, host: NDArray[Any]) -> DeviceArray:
        if 0 < host.nbytes < _LARGE:  # unlike a copy in the queue, this waits for nothing
            flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
            return DeviceArray(cl.Buffer(self._queue.context, flags, hostbuf=host), host.shape)
        if host.size and not host.flags.writeable:
            return DeviceArray(_InPlace(self._queue, host), host.shape)
        return super().upload(host)

    def download(self, array: DeviceArray, host: NDArray[Any]) -> None:
        if host.nbytes > 4 * _LARGE:
            self._large.trim()  # idle buffers and the copy compete for the same memory
        super().download(array, host)
