"""The threads that run kernels (team.c). All devices of a process share them."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache, partial

from saddlery.threads import MOST_THREADS, after_fork
from saddlery_backends.native import compiler

_FROM_PYTHON = "PyThread_allocate_lock", "PyThread_acquire_lock", "PyThread_release_lock", "PyThread_start_new_thread"
_FROM_C = "exp", "log", "pow"


def team_source() -> str:
    return f"#define MOST_THREADS {MOST_THREADS}\n" + compiler.c_source("team.c")


@cache
def team() -> Callable[[bytes, int, int, int, int], None]:
    """`run` of team.c, for this process's team."""
    library = compiler.loaded(team_source(), compiler.host())
    c = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
    functions = [*(ctypes.pythonapi[name] for name in _FROM_PYTHON), *(c[name] for name in _FROM_C)]
    imports = (ctypes.c_void_p * len(functions))(*(ctypes.cast(one, ctypes.c_void_p) for one in functions))
    library.new_team.restype, library.run.restype = ctypes.c_void_p, None
    library.run.argtypes = ctypes.c_void_p, ctypes.c_char_p, *[ctypes.c_int64] * 4
    if not (address := library.new_team(c.calloc, imports)):
        raise MemoryError
    return partial(library.run, address)


after_fork(team.cache_clear)
