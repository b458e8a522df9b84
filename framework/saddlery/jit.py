"""Loops that Numba compiles. Their machine code is kept if there is anywhere to write it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import numba

from saddlery.cache import UNUSABLE, private_folder


def jit[Function: Callable[..., Any]](**options: Any) -> Callable[[Function], Function]:
    """`numba.njit` without the GIL. It caches in NUMBA_CACHE_DIR, else in our cache, else where Numba would."""

    def decorate(function: Function) -> Function:
        theirs = vars(numba.config)["CACHE_DIR"]
        with suppress(*UNUSABLE):
            vars(numba.config)["CACHE_DIR"] = theirs or str(private_folder("numba"))
        try:
            return cast(Function, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # Numba found no folder that it can write in
            return cast(Function, numba.njit(nogil=True, **options)(function))
        finally:
            vars(numba.config)["CACHE_DIR"] = theirs

    return decorate
