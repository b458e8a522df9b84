"""The backend itself: it runs formulas through `fusion`, and hands operators to their lowerings."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl

from saddlery import Backend, BackendUnavailableError, InputError, LinearMap, TooLargeError
from saddlery.arrays import Array, Floats, Namespace, Shape, require_memory
from saddlery.backend import Formula
from saddlery.functions import Function
from saddlery.operators import Matrix, Operator, TemplateBank
from saddlery_backends.opencl import device, fusion
from saddlery_backends.opencl.bank import BankKernels
from saddlery_backends.opencl.fusion import DeviceFunction, Inlined, Layout
from saddlery_backends.opencl.memory import DeviceArray
from saddlery_backends.opencl.operators import LOWERINGS, OnHost
from saddlery_backends.preference import LARGEST_GROUP
from saddlery_backends.scipy import ScipyBackend

_BUILT_IN: dict[Hashable, fusion.Fused | None] = {}
"""The traces that all backends and solves share."""


class _Plan(NamedTuple):
    """How to launch a formula on arguments of given shapes."""

    fused: fusion.Fused
    groups: tuple[int, int]
    sizes: tuple[int, int, int]
    """The sites, those in a row, and those in a work-group's stretch of a row."""
    shapes: tuple[Shape, ...]
    framed: int | None
    """The place of the argument whose frame the kernel has."""


def _same(xp: Namespace, array: Array) -> Array:
    return array


class OpenCLBackend(Backend):
    """Runs on any vendor's GPU, or on the CPU through PoCL.

    Args:
        wanted: "gpu", "cpu", a device's number or a part of its name. By default, a GPU if there is one.
        precision: Of the iterations; "double" where the device has it. With "single", certificates are
            evaluated on the host in float64, and gaps below about 1e-6 may be out of reach.
        group: Work-items in a work-group, a power of two. By default 1 on a CPU and 64 elsewhere.
    """

    name = "opencl"

    def __init__(
        self,
        wanted: str | None = None,
        precision: Literal["single", "double"] | None = None,
        group: int | None = None,
    ) -> None:
        chosen = device.choose(wanted)
        offered = ("single", "double") if device.has_float64(chosen) else ("single",)
        if precision is not None and precision not in offered:
            raise InputError(f"precision must be {' or '.join(offered)} on {chosen.name}; got {precision!r}")
        if group is not None and not (0 < group <= chosen.max_work_group_size and group.bit_count() == 1):
            raise InputError(f"group must be a power of two up to {chosen.max_work_group_size}; got {group}")
        self._double = (precision or offered[-1]) == "double"
        self._settings = wanted, precision, group
        self.host = ScipyBackend()
        self._traced: dict[Hashable, fusion.Fused | None] = {}
        self._plans: dict[Hashable, _Plan] = {}
        try:
            self.device = device.Device(chosen, np.float64 if self._double else np.float32, group)
            self.to_host(self.run(_same, self.asarray(np.zeros(1))))
        except cl.Error as error:
            raise BackendUnavailableError(f"OpenCL cannot start on {chosen.name}: {error}") from error

    @property
    def description(self) -> str:
        return f"opencl ({self.device.cl.name.strip()}{'' if self._double else ', float32'})"

    @property
    def request(self) -> str:
        return ":".join(filter(None, ["opencl", self._settings[0], None if self._double else "float32"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._settings

    @property
    def exact(self) -> Backend:
        return self if self._double else self.host

    def wait(self, *arrays: Array) -> None:
        self.device.finish()

    def reset(self) -> None:
        self._traced.clear()
        self._plans.clear()

    def asarray(self, values: Floats | float) -> Array:
        return self.device.upload(values) if np.ndim(values) else float(values)

    def to_host(self, array: Array) -> Floats:
        return self.device.download(self.stored(array)).astype(np.float64, copy=False)

    def stored(self, array: DeviceArray | Inlined) -> DeviceArray:
        """The array in device memory, computed now if it was lazy."""
        result: DeviceArray = self.run(_same, array) if isinstance(array, Inlined) else array
        return result

    def lower_function(self, function: Function, shape: Shape) -> DeviceFunction:
        def stored(parameter: Any) -> Any:
            """Once, if a few planes share it, as the channels of an image share their weights."""
            is_shared = np.ndim(parameter) > 2 and len(parameter) <= LARGEST_GROUP and not parameter.strides[0]
            return self.asarray(parameter[:1] if is_shared else parameter)

        return DeviceFunction.of(function, list(map(stored, function.broadcast(shape).parameters())))

    def lower_operator(self, operator: Operator) -> LinearMap:
        return LOWERINGS.get(type(operator), OnHost)(self, operator)

    def run(self, formula: Formula, *arguments: Any) -> Any:
        plan, values = self._planned(formula, arguments, summed=False)
        if plan is None:
            found = self.host.run(formula, *map(self._on_host, arguments))
            return tuple(map(self.asarray, found)) if isinstance(found, tuple) else self.asarray(found)
        results = tuple(map(self.device.empty, plan.shapes))
        if plan.framed is None:
            self.device.launch(plan.fused.source, "fused", plan.groups, *plan.sizes, *values, *results)
        else:
            scratch = self.device.empty(plan.shapes[0])
            self.device.launch(plan.fused.source, "fused", plan.groups, *plan.sizes, *values, *results, scratch)
            arguments[plan.framed].frame.done(results[0], scratch)
        return results if plan.fused.is_tuple else results[0]

    def sums(self, formula: Formula, *arguments: Any) -> list[float]:
        plan, values = self._planned(formula, arguments, summed=True)
        if plan is None:
            return self.host.sums(formula, *map(self._on_host, arguments))
        partial = self.device.empty((len(plan.shapes), math.prod(plan.groups)))
        self.device.launch(plan.fused.source, "fused", plan.groups, *plan.sizes, *values, partial)
        with np.errstate(all="ignore"):
            return list(map(float, self.to_host(partial).sum(axis=1)))

    def _planned(
        self, formula: Formula, arguments: Sequence[Any], summed: bool
    ) -> tuple[_Plan | None, list[DeviceArray | float]]:
        outline, values = fusion.flatten(arguments)
        if (plan := self._plans.get((formula, summed, outline))) is not None:
            return plan, values
        layout = Layout.of(arguments)
        inlined = {place: a for place, a in enumerate(arguments) if isinstance(a, Inlined)}
        takes_a_frame = not summed and not layout.grouped and len(inlined) == 1
        misfits = [place for place, a in inlined.items() if not layout.admits(a) or (a.frame and not takes_a_frame)]
        if misfits:
            stored = [self.stored(a) if place in misfits else a for place, a in enumerate(arguments)]
            return self._planned(formula, stored, summed)
        key = formula, summed, fusion.signature(layout, arguments)
        traced = _BUILT_IN if key in _BUILT_IN or fusion.is_built_in(key) else self._traced
        if key not in traced:
            traced[key] = fusion.trace(formula, layout, arguments, summed)
        if (fused := traced[key]) is None:
            return None, values

        group = self.device.group  # on a GPU a work-item takes 2 sites, or 32 for a sum
        chunk = group * (32 if summed else 2) if group > 1 else min(max(layout.n // 32, 256), 8192)
        framed = next((place for place, a in inlined.items() if a.frame), None)
        across = -(-layout.width // chunk) if framed is None else arguments[framed].frame.groups
        sizes, shapes = (layout.n, layout.width, chunk), tuple(map(layout.shape_of, fused.planes))
        plan = _Plan(fused, (across, layout.n // layout.width), sizes, shapes, framed)
        if len(self._plans) > 1000:  # a working set has new shapes every round
            self._plans.clear()
        self._plans[formula, summed, outline] = plan
        return plan, values

    def _on_host(self, argument: Any) -> Any:
        if isinstance(argument, DeviceFunction):
            return argument.function
        return self.to_host(argument) if isinstance(argument, DeviceArray | Inlined) else argument

    def elements_needed(self, operator: Operator) -> int:
        own = BankKernels.elements_needed(operator, self.device) if type(operator) is TemplateBank else 0
        own += 2 * operator.matrix.size if isinstance(operator, Matrix) else 0
        return own + (0 if self._double else self.host.elements_needed(operator))

    def require_room(self, elements: int, largest: int, what: str) -> None:
        size, chosen = np.dtype(self.device.real).itemsize, self.device.cl
        for needed, limit, kind in (
            (elements * size, chosen.global_mem_size, "memory"),
            (largest * size, min(chosen.max_mem_alloc_size, size * 2**31), "one buffer"),
        ):
            if needed > limit:
                raise TooLargeError(
                    f"{what} is too large: it needs about {needed / 1e9:,.1f} GB of {kind}, "
                    f"and {chosen.name.strip()} allows {limit / 1e9:,.1f} GB"
                )
        require_memory(elements * size if chosen.type & cl.device_type.CPU else 32 * largest, what)
