"""Large copies between the host and a device with memory of its own, through pinned pages and on several threads.

A driver does this on one thread, at a fraction of the bus's speed, and it alone touches each new page of the target.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from saddlery.threads import in_threads

PIECE = 2**22
"""Bytes."""
_LANES = 8

_Bytes = NDArray[np.uint8]
_IN_USE = threading.Lock()


@cache
def _pinned(context: cl.Context) -> _Bytes:
    """A piece for each lane. Pinning is slow, so a process does it once."""
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, _LANES * PIECE)
    access, queue = cast(cl.map_flags, cl.map_flags.READ | cl.map_flags.WRITE), cl.CommandQueue(context)
    return cast(_Bytes, cl.enqueue_map_buffer(queue, buffer, access, 0, (_LANES, PIECE), np.dtype(np.uint8))[0])


def _in_pieces(context: cl.Context, host: NDArray[Any], move: Callable[[_Bytes, _Bytes, int], None]) -> None:
    """`move` gets a piece of the host's array, pinned bytes of that length, and its offset. A lane takes a stretch."""
    whole = host.reshape(-1).view(np.uint8)
    starts = np.array_split(np.arange(0, whole.size, PIECE), _LANES)

    def follow(lane: int) -> None:
        for start in starts[lane].tolist():
            move(piece := whole[start : start + PIECE], pinned[lane, : piece.size], start)

    with _IN_USE:
        pinned = _pinned(context)
        in_threads(follow, range(_LANES), _LANES)


def upload(queue: cl.CommandQueue, buffer: Any, host: NDArray[Any]) -> None:
    def move(piece: _Bytes, pinned: _Bytes, start: int) -> None:
        np.copyto(pinned, piece)
        cl.enqueue_copy(queue, buffer, pinned, dst_offset=start, is_blocking=False).wait()

    _in_pieces(queue.context, host, move)


def download(queue: cl.CommandQueue, buffer: Any, host: NDArray[Any]) -> None:
    def move(piece: _Bytes, pinned: _Bytes, start: int) -> None:
        cl.enqueue_copy(queue, pinned, buffer, src_offset=start, is_blocking=False).wait()
        np.copyto(piece, pinned)

    _in_pieces(queue.context, host, move)
