"""Stand-ins for arrays and for `xp`, which record a formula as lines of OpenCL C.

A traced array is what one work-item sees of it: one C expression for each place along the first axis if the
formula works on groups, and otherwise just one. Whatever cannot be recorded raises TypeError or AttributeError.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

_WORTH_FOLDING = 0, 0.5, 1, 2, math.inf
_MOST_CONSTANTS = 32
"""A kernel's arguments may take only about a kilobyte."""


def _literal(number: float) -> str:
    if math.isnan(number):
        return "NAN"
    return f"({'-' * (number < 0)}INFINITY)" if math.isinf(number) else f"REAL({float(number)!r})"


def _binary(template: str) -> Callable[["Traced", Any], "Traced"]:
    return lambda self, other: self.xp.emit(template, self, other)


def _elementwise(template: str) -> Callable[..., "Traced"]:
    return lambda self, *operands: self.emit(template, *operands)


class Traced:
    __array_ufunc__ = None

    def __init__(self, xp: "Tracer", parts: Sequence[str]) -> None:
        self.xp, self.parts = xp, tuple(parts)

    __add__ = __radd__ = _binary("{0} + {1}")
    __mul__ = __rmul__ = _binary("{0} * {1}")
    __sub__, __rsub__ = _binary("{0} - {1}"), _binary("{1} - {0}")
    __truediv__, __rtruediv__ = _binary("{0} / {1}"), _binary("{1} / {0}")
    __lt__, __le__ = _binary("{0} < {1}"), _binary("{0} <= {1}")
    __gt__, __ge__ = _binary("{0} > {1}"), _binary("{0} >= {1}")
    __eq__ = _binary("{0} == {1}")  # type: ignore[assignment]
    __ne__ = _binary("{0} != {1}")  # type: ignore[assignment]
    __and__ = __rand__ = _binary("({0} != 0) & ({1} != 0)")
    __or__ = __ror__ = _binary("({0} != 0) | ({1} != 0)")

    def __pow__(self, power: Any) -> "Traced":
        square = not isinstance(power, Traced) and power == 2
        return self.xp.emit("{0} * {0}" if square else "pow({0}, {1})", self, power)

    def __neg__(self) -> "Traced":
        return self.xp.emit("-{0}", self)

    def __invert__(self) -> "Traced":
        return self.xp.emit("{0} == 0", self)

    def __abs__(self) -> "Traced":
        return self.xp.abs(self)

    def __getitem__(self, index: Any) -> "Traced":
        if isinstance(index, tuple) and index[1:] == (...,):
            index = index[0]
        parts = self.xp.along_first_axis(self, 0)
        return self.xp.concat(parts[index] if isinstance(index, slice) else [parts[index]])

    def __bool__(self, *details: object, **named: object) -> NoReturn:
        raise TypeError("a traced array has no value yet")

    __array__ = __bool__


class Tracer:
    """The `xp` of a traced formula. Maxima and minima pass NaN on, as NumPy's do."""

    inf, pi = math.inf, math.pi

    def __init__(self, grouped: bool) -> None:
        self.lines: list[str] = []
        self.constants: list[float] = []
        """The values of c0, c1, ... They are arguments, so a formula whose numbers change is compiled only once."""
        self._grouped = grouped

    def _number(self, number: float) -> str:
        if math.isnan(number) or abs(number) in _WORTH_FOLDING or len(self.constants) == _MOST_CONSTANTS:
            return _literal(number)
        self.constants.append(float(number))
        return f"c{len(self.constants) - 1}"

    def emit(self, template: str, *operands: Any) -> Traced:
        columns = [o.parts if isinstance(o, Traced) else (self._number(o),) for o in operands]
        count = max(map(len, columns))
        if any(len(parts) not in (1, count) for parts in columns):
            raise TypeError("the first axes differ")
        names = [f"t{len(self.lines) + p}" for p in range(count)]
        for p, name in enumerate(names):
            self.lines.append(f"const real {name} = {template.format(*(c[p % len(c)] for c in columns))};")
        return Traced(self, names)

    abs = _elementwise("{0} < 0 ? -{0} : {0}")
    sign = _elementwise("{0} > 0 ? 1 : {0} < 0 ? -1 : {0}")
    sqrt = _elementwise("SQRT({0})")
    exp = _elementwise("exp({0})")
    log = _elementwise("log({0})")
    where = _elementwise("{0} != 0 ? {1} : {2}")
    maximum = _elementwise("LARGER({0}, {1})")
    minimum = _elementwise("SMALLER({0}, {1})")
    clip = _elementwise("SMALLER(LARGER({0}, {1}), {2})")
    zeros_like = _elementwise("0")
    ones_like = _elementwise("1")

    def along_first_axis(self, x: Traced, axis: int) -> list[Traced]:
        if axis != 0 or not self._grouped:
            raise TypeError("only a grouped function's first axis can be traced")
        return [Traced(self, [part]) for part in x.parts]

    def concat(self, arrays: Sequence[Traced], axis: int = 0) -> Traced:
        return Traced(self, [one.parts[0] for x in arrays for one in self.along_first_axis(x, axis)])

    def sum(self, x: Traced, axis: int, keepdims: bool = False) -> Traced:
        return functools.reduce(Traced.__add__, self.along_first_axis(x, axis))

    def max(self, x: Traced, axis: int, keepdims: bool = False) -> Traced:
        return functools.reduce(self.maximum, self.along_first_axis(x, axis))

    def min(self, x: Traced, axis: int, keepdims: bool = False) -> Traced:
        return functools.reduce(self.minimum, self.along_first_axis(x, axis))

    def cumulative_sum(self, x: Traced, axis: int) -> Traced:
        return self.concat(list(itertools.accumulate(self.along_first_axis(x, axis))))

    def sort(self, x: Traced, axis: int) -> Traced:
        """An odd-even network, which has no branches."""
        parts = self.along_first_axis(x, axis)
        for sweep in range(len(parts)):
            for j in range(sweep % 2, len(parts) - 1, 2):
                parts[j : j + 2] = self.minimum(*parts[j : j + 2]), self.maximum(*parts[j : j + 2])
        return self.concat(parts)
