"""Reuses a CPU's buffers: a new one costs a page fault for each page, and is not in the processor's cache."""

from collections.abc import Callable, Hashable
from typing import Any

from saddlery.arrays import Shape
from saddlery_backends.kernels.device import DeviceArray

_RECENT = 24
"""Allocations. An iteration makes fewer, so a shape that was not asked for in that many is not part of the cycle."""


class _Shelf(list[Any]):
    """The idle buffers of one shape."""

    asked_at = 0


class _Lease:
    __slots__ = "_buffer", "_shelf"

    def __init__(self, buffer: Any, shelf: _Shelf) -> None:
        self._buffer, self._shelf = buffer, shelf

    def __del__(self) -> None:
        self._shelf.append(self._buffer)


class Pool:
    """A queue is in order, so a buffer that is let go can be reused at once.

    It is reused only in its own shape. A chain of stencils relies on that, as its elements then stay in their lines.
    """

    def __init__(self, allocate: Callable[[Shape, int], Any]) -> None:
        self._allocate, self._shelves, self._clock = allocate, dict[Hashable, _Shelf](), 0

    def empty(self, shape: Shape, itemsize: int) -> DeviceArray:
        self._clock += 1
        if (shelf := self._shelves.get((shape, itemsize))) is None:
            shelf = self._shelves[shape, itemsize] = _Shelf()
        shelf.asked_at = self._clock
        if shelf:
            buffer = shelf.pop()
        else:
            self.release(idle_for=_RECENT)
            buffer = self._allocate(shape, itemsize)
        return DeviceArray(buffer, shape, _Lease(buffer, shelf))

    def release(self, idle_for: int = 0) -> None:
        """Give back the idle buffers of shapes that have sat out this many allocations."""
        for key in [key for key, shelf in self._shelves.items() if self._clock - shelf.asked_at >= idle_for]:
            self._shelves.pop(key).clear()
