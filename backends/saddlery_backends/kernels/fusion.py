"""Turns a formula and its arguments into one kernel, with the operator that feeds it inlined."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from saddlery.arrays import Shape
from saddlery.backend import Formula
from saddlery.functions import Function
from saddlery_backends.kernels.device import DeviceArray, Stencil, kernel_source
from saddlery_backends.kernels.tracing import Traced, Tracer
from saddlery_backends.preference import LARGEST_GROUP


class Frame(NamedTuple):
    """What an operator does around a formula's loop, in the same kernel, while a stretch of the sites is in cache.

    `before` sets the `first` and the `stop` of each of the `groups`. `after` may read the first result as {result}.
    Both, and the expressions, may use `scratch`, a new array with one element a site.
    """

    groups: int
    definitions: str
    before: str
    after: str
    done: Callable[[DeviceArray, DeviceArray], None]
    """Gets that result and the scratch array."""


class Inlined(NamedTuple):
    """An operator's result that is not computed until a kernel reads it.

    `expressions` are C, one for each plane of the result. They may use {0}, {1}, ... for `inputs`, the
    element's index `i` among the `n` of a plane, and its `row` and `column` in rows of `width`. Where `is_inner` holds,
    the column is at least `margin` from both ends.
    """

    shape: Shape
    expressions: tuple[str, ...]
    types: tuple[str, ...]
    inputs: tuple[DeviceArray | float, ...]
    width: int | None = None
    frame: Frame | None = None
    work: int = 1
    """About how many numbers the expressions read at one site."""
    stencil: Stencil | None = None
    margin: int = 0


class DeviceFunction(NamedTuple):
    function: Function
    parameters: tuple[DeviceArray | float, ...]
    signature: Hashable
    """Equal for functions that trace alike."""
    shapes: tuple[Shape | None, ...]

    @classmethod
    def of(cls, function: Function, parameters: Sequence[DeviceArray | float]) -> "DeviceFunction":
        shapes = tuple(p.shape if isinstance(p, DeviceArray) else None for p in parameters)
        return cls(function, tuple(parameters), _structure(function), shapes)


def _structure(value: Any) -> Hashable:
    if isinstance(value, Function):
        return type(value), _structure(tuple(vars(value).values()))
    if isinstance(value, tuple):
        return tuple(map(_structure, value))
    return None if isinstance(value, float | np.ndarray) else repr(value)


class Layout(NamedTuple):
    """A kernel visits `n` sites, in rows of `width`. An array has n elements, or n for each of its planes."""

    shape: Shape
    n: int
    width: int
    grouped: bool

    @classmethod
    def of(cls, arguments: Sequence[Any]) -> "Layout":
        shapes, widths, grouped = set[Shape | None](), list[int](), False
        for argument in arguments:
            if isinstance(argument, DeviceArray):
                shapes.add(argument.shape)
            elif isinstance(argument, DeviceFunction):
                shapes.update(argument.shapes)
                grouped |= argument.function.grouped
            elif isinstance(argument, Inlined):
                shapes.add(argument.shape)
                grouped |= len(argument.expressions) > 1
                widths += [argument.width] if argument.width else []
        shapes.discard(None)
        shape, grouped = max(filter(None, shapes), key=math.prod), grouped or len(shapes) > 1
        n = math.prod(shape[grouped:])
        return cls(shape, n, next((width for width in widths if n % width == 0), n), grouped)

    def planes(self, array: DeviceArray | Inlined) -> int:
        return math.prod(array.shape) // self.n

    def admits(self, inlined: Inlined) -> bool:
        return self.planes(inlined) == len(inlined.expressions) and inlined.width in (None, self.width)

    def shape_of(self, planes: int) -> Shape:
        return (planes, *self.shape[1:]) if self.grouped else self.shape


def flatten(arguments: Sequence[Any]) -> tuple[Hashable, list[DeviceArray | float]]:
    """All that decides the kernel and its launch, and the values to pass it. This runs for every launch."""
    outline: list[Hashable] = []
    values: list[DeviceArray | float] = []
    for argument in arguments:
        if isinstance(argument, DeviceArray):
            outline.append(argument.shape)
            values.append(argument)
        elif isinstance(argument, DeviceFunction):
            outline.append((argument.signature, argument.shapes))
            values += argument.parameters
        elif isinstance(argument, Inlined):
            shape, expressions, types, inputs, width, frame, work, stencil, margin = argument
            outline.append((shape, expressions, types, width, frame and frame.groups, work, stencil, margin))
            values += inputs
        else:
            outline.append(None)
            values.append(float(argument))
    return tuple(outline), values


def signature(layout: Layout, arguments: Sequence[Any]) -> Hashable:
    """All that decides the kernel's text."""
    parts: list[Hashable] = [layout.grouped]
    for argument in arguments:
        if isinstance(argument, DeviceFunction):
            parts.append((argument.signature, *[shape and math.prod(shape) // layout.n for shape in argument.shapes]))
        elif isinstance(argument, Inlined):
            frame = argument.frame and argument.frame.before
            parts.append((argument.expressions, argument.types, frame, argument.margin > 0))
        else:
            parts.append(layout.planes(argument) if isinstance(argument, DeviceArray) else None)
    return tuple(parts)


def is_built_in(part: Any) -> bool:
    """Whether a formula or a signature is all the framework's own. Then it captures no value that could change."""
    if isinstance(part, tuple):
        return all(map(is_built_in, part))
    if not callable(part):
        return True
    is_ours = getattr(part, "__module__", "").startswith(("saddlery.", "saddlery_backends."))
    return is_ours and "<locals>" not in part.__qualname__


class Fused(NamedTuple):
    source: str
    planes: tuple[int, ...]
    """Of each result."""
    is_tuple: bool
    reads: int
    """At each site, from stored arrays."""
    constants: tuple[float, ...]


def trace(formula: Formula, layout: Layout, arguments: Sequence[Any], summed: bool) -> Fused | None:
    """The kernel that stores the formula's results, or adds them up. None if it cannot be traced."""
    xp, declared, frames = Tracer(layout.grouped), list[str](), list[tuple[Frame, list[str]]]()
    reads = list[str]()

    def declare(c_type: str) -> str:
        declared.append(f"{c_type} a{len(declared)}")
        return f"a{len(declared) - 1}"

    def stand_in(argument: Any) -> Any:
        if isinstance(argument, DeviceFunction):
            parameters = iter(argument.parameters)
            return argument.function.map_parameters(lambda _: stand_in(next(parameters)))
        if isinstance(argument, Inlined):
            names = [declare(c_type) for c_type in argument.types]
            if argument.frame:
                frames.append((argument.frame, names))
            return xp.emit("{0}", Traced(xp, [e.format(*names) for e in argument.expressions]))
        if isinstance(argument, DeviceArray):
            name = declare("IN(real)")
            reads.extend(planes := [f"{name}[i + {p} * n]" for p in range(layout.planes(argument))])
            return xp.emit("{0}", Traced(xp, planes))
        return Traced(xp, [declare("const real")])

    if layout.grouped and layout.shape[0] > LARGEST_GROUP:
        return None
    try:
        returned = formula(xp, *map(stand_in, arguments))
        results = [r.parts for r in (returned if isinstance(returned, tuple) else [returned])]
    except (TypeError, AttributeError):
        return None

    has_margin = any(isinstance(a, Inlined) and a.margin for a in arguments)
    source, before, after = f"#define HAS_MARGIN {int(has_margin)}\n" + kernel_source("fused"), [], []
    if not summed:
        # In a frame, work-items read each other's results, which `restrict` would forbid.
        outputs = [declare("global real *" if frames else "OUT(real)") for _ in results]
        for name, parts in zip(outputs, results, strict=True):
            xp.lines += [f"{name}[i + {p} * n] = {part};" for p, part in enumerate(parts)]
        for frame, names in frames:
            source = frame.definitions + source
            declared.append("global real *scratch")
            before, after = [frame.before.format(*names)], [frame.after.format(*names, result=outputs[0])]
    else:
        name = declare("OUT(real)")
        before.append("local real shared[GROUP];")
        for r, parts in enumerate(results):
            before.append(f"real total{r} = 0;")
            xp.lines += [f"{{ IN_ANY_ORDER total{r} += {part}; }}" for part in parts]
            after.append(f"STORE_SUM(total{r}, {name}, {r});")
    constants = [f"const real c{k}" for k in range(len(xp.constants))]
    pieces = {"PARAMETERS": ", ".join(constants + declared), "BEFORE": before, "BODY": xp.lines, "AFTER": after}
    for mark, text in pieces.items():
        source = source.replace(f"/* {mark} */", text if isinstance(text, str) else "\n".join(text))
    return Fused(source, tuple(map(len, results)), isinstance(returned, tuple), len(reads), tuple(xp.constants))
