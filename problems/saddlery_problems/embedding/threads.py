"""Keeps the numerical libraries' own threads out of work that is many small steps."""

import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def single_threaded() -> AbstractContextManager[object]:
    """Idle BLAS and OpenMP threads spin, and so take the cores from each other and from any threads of ours.

    The limit holds for the whole process, and limits that overlap restore each other's. Only the main thread sets it.
    """
    if threading.current_thread() is not threading.main_thread():
        return nullcontext()
    limit: AbstractContextManager[object] = _controller().limit(limits=1)
    return limit
