"""One kernel as a C function that runs a range of its work-groups."""

import ctypes
import re
import struct
from functools import cache

from saddlery.threads import in_threads, thread_count
from saddlery_backends.native import compiler

_MEMBERS = {"P": "array", "q": "whole", "d": "real"}

_BEFORE = """
#define exp mathematics->exp
#define log mathematics->log
#define pow mathematics->pow
"""
_KERNEL = (
    r"static inline __attribute__((always_inline)) void "
    r"\1(const Mathematics *mathematics, const long global_id0, const long global_id1, "
)
_AFTER = """
EXPORT void groups(const Word *a, const Mathematics *mathematics, long across, long first, long count) {{
    for (long x = first % across, y = first / across; count > 0; --count) {{
        {name}(mathematics, x, y, {arguments});
        if (++x == across) x = 0, ++y;
    }}
}}
"""


def program_source(source: str, name: str, types: str) -> str:
    """`types` has the `struct` code of each argument."""
    arguments = ", ".join(f"a[{k}].{_MEMBERS[code]}" for k, code in enumerate(types))
    return _BEFORE + re.sub(r"\bkernel void (\w+)\(", _KERNEL, source) + _AFTER.format(name=name, arguments=arguments)


class Program:
    def __init__(self, source: str, name: str, types: str) -> None:
        self.source, self.address = program_source(source, name, types), 0
        self.pack, self.words = struct.Struct(f"P7q{types}").pack, 8 + len(types)
        """Makes a `Launch` of team.c, of that many words."""
        self._keep(compiler.cached(self.source, compiler.tuned()))

    def _keep(self, library: ctypes.CDLL | None) -> None:
        """ctypes never unloads a library."""
        self.address = (library and ctypes.cast(library.groups, ctypes.c_void_p).value) or 0

    def build(self) -> None:
        self._keep(compiler.built(self.source, compiler.tuned()))


program = cache(Program)


def build_missing(programs: list[Program]) -> None:
    if programs:
        in_threads(Program.build, set(programs), thread_count())
