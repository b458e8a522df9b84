"""A backend on any device: it runs formulas through `fusion`, and hands operators to their lowerings."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from saddlery import Backend, LinearMap
from saddlery.arrays import Array, Floats, Namespace, Shape
from saddlery.backend import Formula
from saddlery.functions import Function
from saddlery.operators import Matrix, Operator, TemplateBank
from saddlery_backends.kernels import fusion
from saddlery_backends.kernels.bank import BankKernels
from saddlery_backends.kernels.device import POINTWISE, Device, DeviceArray, Grid, joint_stencil
from saddlery_backends.kernels.fusion import DeviceFunction, Inlined, Layout
from saddlery_backends.kernels.operators import LOWERINGS, OnHost
from saddlery_backends.preference import LARGEST_GROUP
from saddlery_backends.scipy import ScipyBackend

_BUILT_IN: dict[Hashable, fusion.Fused | None] = {}
"""The traces that all backends and solves share."""


class _Plan(NamedTuple):
    """How to launch a formula on arguments of given shapes."""

    fused: fusion.Fused
    grid: Grid
    sizes: tuple[int, int, int, int]
    """The sites, those in a row, those in a work-group's stretch of a row, and those in a row's margin."""
    shapes: tuple[Shape, ...]
    framed: int | None
    """The place of the argument whose frame the kernel has."""


def _same(xp: Namespace, array: Array) -> Array:
    return array


class KernelBackend(Backend):
    """Iterates stay on the device, and each formula runs as one fused kernel."""

    def __init__(self, device: Device) -> None:
        self.device, self.host = device, ScipyBackend()
        self.used_host = False
        """Whether a formula or an operator has had to run on `host` since the last `reset`."""
        self._traced: dict[Hashable, fusion.Fused | None] = {}
        self._plans: dict[Hashable, _Plan] = {}

    def wait(self, *arrays: Array) -> None:
        self.device.finish()

    def reset(self) -> None:
        self.used_host = False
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
            self.device.launch(plan.fused.source, "fused", plan.grid, *plan.sizes, *values, *results)
        else:
            scratch = self.device.empty(plan.shapes[0])
            self.device.launch(plan.fused.source, "fused", plan.grid, *plan.sizes, *values, *results, scratch)
            arguments[plan.framed].frame.done(results[0], scratch)
        return results if plan.fused.is_tuple else results[0]

    def sums(self, formula: Formula, *arguments: Any) -> list[float]:
        plan, values = self._planned(formula, arguments, summed=True)
        if plan is None:
            return self.host.sums(formula, *map(self._on_host, arguments))
        partial = self.device.empty((len(plan.shapes), plan.grid.across * plan.grid.down))
        self.device.launch(plan.fused.source, "fused", plan.grid, *plan.sizes, *values, partial)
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
            self.used_host = True
            return None, values

        group = self.device.group  # on a GPU a work-item takes 2 sites, or 32 for a sum
        chunk = group * (32 if summed else 2) if group > 1 else min(max(layout.n // 32, 256), 8192)
        framed = next((place for place, a in inlined.items() if a.frame), None)
        across = -(-layout.width // chunk) if framed is None else arguments[framed].frame.groups
        margin = max((a.margin for a in inlined.values()), default=0)
        sizes, shapes = (layout.n, layout.width, chunk, margin), tuple(map(layout.shape_of, fused.planes))
        reads = sum(layout.planes(a) for a in fusion.leaves(arguments) if isinstance(a, DeviceArray))
        work = (reads + sum(a.work for a in inlined.values())) * -(-layout.width // across)
        stencil = joint_stencil(a.stencil for a in inlined.values())
        grid = Grid(across, layout.n // layout.width, work, None if summed or stencil is POINTWISE else stencil)
        plan = _Plan(fused, grid, sizes, shapes, framed)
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
        return own + (2 * operator.matrix.size if isinstance(operator, Matrix) else 0)
