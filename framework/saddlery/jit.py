"""Loops that Numba compiles. Their machine code is kept if there is anywhere to write it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from saddlery.cache import UNUSABLE, private_folder

_Function = TypeVar("_Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[_Function], _Function]:
    """`numba.njit` without the GIL. It caches in NUMBA_CACHE_DIR, else in our cache, else where Numba would."""

    def decorate(function: _Function) -> _Function:
        theirs = vars(numba.config)["CACHE_DIR"]
        with suppress(*UNUSABLE):
            vars(numba.config)["CACHE_DIR"] = theirs or str(private_folder("numba"))
        try:
            return cast(_Function, numba.njit(cache=True, nogil=True, **options)(function))
        except RuntimeError:  # Numba found no folder that it can write in
            return cast(_Function, numba.njit(nogil=True, **options)(function))
        finally:
            vars(numba.config)["CACHE_DIR"] = theirs

    return decorate
