"""Turns a formula and its arguments into one kernel, with the operator that feeds it inlined."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from saddlery.arrays import Shape
from saddlery.backend import Formula
from saddlery.functions import Function
from saddlery_backends.opencl.device import DeviceArray, kernel_source
from saddlery_backends.opencl.tracing import Traced, Tracer
from saddlery_backends.preference import LARGEST_GROUP


class Inlined(NamedTuple):
    """An operator's result that is not computed until a kernel reads it.

    `expressions` are C, one for each plane of the result. They may use {0}, {1}, ... for `inputs`, the
    element's index `i` among the `n` of a plane, and its `row` and `column` in rows of `width`.
    """

    shape: Shape
    expressions: tuple[str, ...]
    types: tuple[str, ...]
    inputs: tuple[DeviceArray | float, ...]
    width: int | None = None


class DeviceFunction(NamedTuple):
    function: Function
    parameters: tuple[DeviceArray | float, ...]
    signature: Hashable
    """Equal for functions that trace alike."""

    @classmethod
    def of(cls, function: Function, parameters: Sequence[DeviceArray | float]) -> "DeviceFunction":
        return cls(function, tuple(parameters), _structure(function.map_parameters(lambda _: None)))


def _structure(value: Any) -> Hashable:
    if isinstance(value, Function):
        return type(value), _structure(tuple(vars(value).values()))
    return tuple(map(_structure, value)) if isinstance(value, tuple) else repr(value)


class Layout(NamedTuple):
    """A kernel visits `n` sites, in rows of `width`. An array has n elements, or n for each of its planes."""

    shape: Shape
    n: int
    width: int
    grouped: bool

    @classmethod
    def of(cls, arguments: Sequence[Any]) -> "Layout":
        leaves = [leaf for a in arguments for leaf in (a.parameters if isinstance(a, DeviceFunction) else (a,))]
        shapes = {leaf.shape for leaf in leaves if isinstance(leaf, DeviceArray | Inlined)}
        inlined = [a for a in arguments if isinstance(a, Inlined)]
        grouped = (
            len(shapes) > 1
            or any(len(a.expressions) > 1 for a in inlined)
            or any(a.function.grouped for a in arguments if isinstance(a, DeviceFunction))
        )
        shape = max(shapes, key=math.prod)
        n = math.prod(shape[grouped:])
        return cls(shape, n, next((a.width for a in inlined if a.width and n % a.width == 0), n), grouped)

    def planes(self, array: DeviceArray | Inlined) -> int:
        return math.prod(array.shape) // self.n

    def admits(self, inlined: Inlined) -> bool:
        return self.planes(inlined) == len(inlined.expressions) and inlined.width in (None, self.width)

    def shape_of(self, planes: int) -> Shape:
        return (planes, *self.shape[1:]) if self.grouped else self.shape


def flatten(layout: Layout, arguments: Sequence[Any]) -> tuple[Hashable, list[DeviceArray | float]]:
    """All that decides the kernel's text, and the values to pass it."""
    signature: list[Hashable] = [layout.grouped]
    values: list[DeviceArray | float] = []
    for argument in arguments:
        if isinstance(argument, Inlined):
            signature.append(argument.expressions)
            values += argument.inputs
            continue
        is_function = isinstance(argument, DeviceFunction)
        if is_function:
            signature.append(argument.signature)
        for leaf in argument.parameters if is_function else (argument,):
            is_array = isinstance(leaf, DeviceArray)
            signature.append(layout.planes(leaf) if is_array else 0)
            values.append(leaf if is_array else float(leaf))
    return tuple(signature), values


class Fused(NamedTuple):
    source: str
    planes: tuple[int, ...]
    """Of each result."""
    is_tuple: bool


def trace(formula: Formula, layout: Layout, arguments: Sequence[Any], summed: bool) -> Fused | None:
    """The kernel that stores the formula's results, or adds them up. None if it cannot be traced."""
    xp, declared = Tracer(layout.grouped), list[str]()

    def declare(c_type: str) -> str:
        declared.append(f"{c_type} a{len(declared)}")
        return f"a{len(declared) - 1}"

    def stand_in(argument: Any) -> Any:
        if isinstance(argument, DeviceFunction):
            parameters = iter(argument.parameters)
            return argument.function.map_parameters(lambda _: stand_in(next(parameters)))
        if isinstance(argument, Inlined):
            names = [declare(c_type) for c_type in argument.types]
            return xp.emit("{0}", Traced(xp, [e.format(*names) for e in argument.expressions]))
        if isinstance(argument, DeviceArray):
            name = declare("IN(real)")
            return xp.emit("{0}", Traced(xp, [f"{name}[i + {p} * n]" for p in range(layout.planes(argument))]))
        return Traced(xp, [declare("const real")])

    if layout.grouped and layout.shape[0] > LARGEST_GROUP:
        return None
    try:
        returned = formula(xp, *map(stand_in, arguments))
        results = [r.parts for r in (returned if isinstance(returned, tuple) else [returned])]
    except (TypeError, AttributeError):
        return None

    before, after = [], []
    if not summed:
        for parts in results:
            name = declare("OUT(real)")
            xp.lines += [f"{name}[i + {p} * n] = {part};" for p, part in enumerate(parts)]
    else:
        name = declare("OUT(real)")
        before.append("local real shared[GROUP];")
        for r, parts in enumerate(results):
            before.append(f"real total{r} = 0;")
            xp.lines += [f"{{ IN_ANY_ORDER total{r} += {part}; }}" for part in parts]
            after.append(f"STORE_SUM(total{r}, {name}, {r});")
    pieces = {"PARAMETERS": ", ".join(declared), "BEFORE": before, "BODY": xp.lines, "AFTER": after}
    source = kernel_source("fused")
    for mark, text in pieces.items():
        source = source.replace(f"/* {mark} */", text if isinstance(text, str) else "\n".join(text))
    return Fused(source, tuple(map(len, results)), isinstance(returned, tuple))
