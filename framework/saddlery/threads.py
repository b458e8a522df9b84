"""How many threads Saddlery may use, and the one pool that runs its Python work on them."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from saddlery.errors import InputError

__all__ = ["in_threads", "side_by_side", "single_threaded", "thread_count"]


SETTING = "SADDLERY_THREADS"
MOST_THREADS = 256

_SCHEDULERS = "SLURM_CPUS_PER_TASK", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC"
"""How Slurm, Grid Engine, PBS and LSF tell a job its share of the cores."""
_OPENMP_SHARE = os.environ.get("OMP_NUM_THREADS")
"""How joblib and HTCondor do. It is read before `_hold_libraries_to` can change it."""
_LIBRARY_SETTINGS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("TIFFFILE_NUM_THREADS", "POCL_CPU_MAX_CU_COUNT"),
)

_task_share = ContextVar("task_share", default=0)
"""Within one of several tasks that run at once, its part of the threads."""


def _number(text: str | None, otherwise: int) -> int:
    return int(text) if text and text.strip().isdecimal() and int(text) else otherwise


def _hold_libraries_to(count: int) -> None:
    """Those that are loaded are told, and the others will read the environment. None is given more than it had."""
    for name in _LIBRARY_SETTINGS:
        os.environ[name] = str(min(_number(os.environ.get(name), count), count))
    for library in ThreadpoolController().lib_controllers:
        library.set_num_threads(min(library.num_threads, count))


@cache
def _process_share(setting: str) -> int:
    if not setting:
        from loky import cpu_count  # it knows the affinity mask and a container's quota

        # Dask sets OMP_NUM_THREADS to 1 in its workers and in their parent, whatever their share.
        shares = [*map(os.environ.get, _SCHEDULERS), None if "distributed" in sys.modules else _OPENMP_SHARE]
        count: int = min(cpu_count(), *(_number(share, MOST_THREADS) for share in shares))
    elif not 1 <= (count := _number(setting, 0)) <= MOST_THREADS:
        raise InputError(f"{SETTING} must be a whole number from 1 to {MOST_THREADS}; got {setting!r}")
    if count < (os.cpu_count() or 1):
        _hold_libraries_to(count)
    return count


def thread_count() -> int:
    """SADDLERY_THREADS, or else this process's share of the cores. The first call holds BLAS and OpenMP to it."""
    return _task_share.get() or _process_share(os.environ.get(SETTING, ""))


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, "saddlery")  # it starts a thread only when none is idle


@contextmanager
def sharing(threads: int) -> Iterator[None]:
    """Within it, the calling thread's `thread_count` is this."""
    token = _task_share.set(threads)
    try:
        yield
    finally:
        _task_share.reset(token)


def in_threads[Item, Value](function: Callable[[Item], Value], items: Iterable[Item], most: int = 4) -> list[Value]:
    """`map`, on the calling thread and up to `most` - 1 others, among which the thread count is divided.

    With work in NumPy and SciPy, more than the default would mostly wait for the GIL, each with its own temporaries.
    """
    items, count = list(items), thread_count()
    if (width := min(len(items), count, most)) < 2:
        return list(map(function, items))
    results, places = list[Any](items), iter(range(len(items)))

    def work() -> None:
        try:
            with sharing(count // width):
                for place in places:
                    results[place] = function(items[place])
        finally:
            list(places)  # after a failure, no thread begins another item

    others = [_pool().submit(copy_context().run, work) for _ in range(width - 1)]
    try:
        work()
    finally:
        failures = [other.exception() for other in others if not other.cancel()]
    for failure in filter(None, failures):
        raise failure
    return results


def side_by_side[Value](*tasks: Callable[[], Value]) -> list[Value]:
    return in_threads(lambda task: task(), tasks)


@lru_cache(1)
def _libraries(modules: int) -> ThreadpoolController:
    """Looking for them takes milliseconds, and there can be new ones only once more modules are imported."""
    return ThreadpoolController()


@contextmanager
def single_threaded() -> Iterator[None]:
    """Idle BLAS and OpenMP threads spin, and so take the cores from each other and from any threads of ours.

    The limit holds for the whole process, and limits that overlap restore each other's. Only the main thread sets it.
    """
    thread_count()  # so that the limit to restore is already the right one
    is_main = threading.current_thread() is threading.main_thread()
    with _libraries(len(sys.modules)).limit(limits=1) if is_main else nullcontext():
        yield


def after_fork(forget: Callable[[], object]) -> None:
    """Have a forked child call `forget`. It has none of its parent's threads, and may find their locks held."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=forget)


after_fork(_pool.cache_clear)
after_fork(_process_share.cache_clear)
