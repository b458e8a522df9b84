"""Reuses a CPU's buffers: a new one costs a page fault for each page, and is not in the processor's cache."""

from collections.abc import Callable
from typing import Any

from saddlery.arrays import Shape
from saddlery_backends.kernels.device import DeviceArray

_RECENT = 24
"""Allocations. An iteration makes fewer, so a size that was not asked for in that many is not part of the cycle."""
_NEGLIGIBLE = 2**25
"""Bytes of idle buffers that are worth keeping for later."""


class _Shelf(list[Any]):
    """The idle buffers of one size."""

    asked_at = 0


class _Lease:
    __slots__ = "_buffer", "_shelf"

    def __init__(self, buffer: Any, shelf: _Shelf) -> None:
        self._buffer, self._shelf = buffer, shelf

    def __del__(self) -> None:
        self._shelf.append(self._buffer)


class Pool:
    """For one queue. That is in order, so a buffer that is let go can be reused at once."""

    def __init__(self, allocate: Callable[[int], Any]) -> None:
        self._allocate, self._shelves, self._clock = allocate, dict[int, _Shelf](), 0

    def empty(self, size: int, shape: Shape) -> DeviceArray:
        """Sizes are rounded up by at most a quarter, as a working set's differ a little in every round."""
        size = (size | 4095 | (1 << size.bit_length() >> 3) - 1) + 1 if size else 4096
        if (shelf := self._shelves.get(size)) is None:
            shelf = self._shelves[size] = _Shelf()
        shelf.asked_at = self._clock = self._clock + 1
        if not shelf:
            self.trim(_RECENT)
        buffer = shelf.pop() if shelf else self._allocate(size)
        return DeviceArray(buffer, shape, _Lease(buffer, shelf))

    def trim(self, idle_for: int = 0) -> None:
        """Give back the idle buffers of sizes that have sat out this many allocations, but for a few small ones."""
        kept = 0
        for size, shelf in sorted(self._shelves.items()):
            if self._clock - shelf.asked_at >= idle_for:
                del shelf[(_NEGLIGIBLE - kept) // size :]
                kept += size * len(shelf)

    def close(self) -> None:
        """`trim`, and have buffers that are still in use freed when they are let go."""
        self.trim()
        self._shelves = {size: _Shelf(shelf) for size, shelf in self._shelves.items() if shelf}
