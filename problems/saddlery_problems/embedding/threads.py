"""Keeps the numerical libraries' own threads out of work that is many small steps."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)


def single_threaded() -> AbstractContextManager[object]:
    """Idle BLAS and OpenMP threads spin, and so take the cores from each other and from any threads of ours."""
    limit: AbstractContextManager[object] = _controller().limit(limits=1)
    return limit
