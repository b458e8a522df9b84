"""The host's memory as kernels see it."""

import itertools
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from saddlery.arrays import Shape
from saddlery_backends.kernels.pool import Pool

_offsets = itertools.cycle(range(0, 4096, 320))
"""Arrays that began at the same place in their pages would evict each other from the cache."""

_spare = deque[Pool](maxlen=1)
"""That of the last device, so that a series of small solves does not touch new pages every time."""


class Buffer(int):
    """An address, which keeps its memory alive for as long as a launch waits to use it."""

    memory: NDArray[Any]
    shape: Shape | None = None
    """In which it was last handed out."""

    @classmethod
    def over(cls, memory: NDArray[Any]) -> "Buffer":
        buffer = cls(memory.ctypes.data)
        buffer.memory = memory
        return buffer


def _allocate(size: int) -> Buffer:
    block = np.empty(size + 4096, np.uint8)
    return Buffer.over(block[(next(_offsets) - block.ctypes.data) % 4096 :][:size])


def borrow_pool() -> Pool:
    with suppress(IndexError):
        return _spare.pop()
    return Pool(_allocate)


def return_pool(pool: Pool) -> None:
    pool.close()
    _spare.append(pool)
