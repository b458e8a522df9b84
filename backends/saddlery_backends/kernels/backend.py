"""A backend on any device: it runs formulas through `fusion`, and hands operators to their lowerings."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from saddlery import Backend, LinearMap
from saddlery.arrays import Array, Floats, Namespace, Shape
from saddlery.backend import Formula
from saddlery.functions import Function
from saddlery.operators import Matrix, Operator, TemplateBank
from saddlery_backends.kernels import fusion
from saddlery_backends.kernels.bank import BankKernels
from saddlery_backends.kernels.device import Device, DeviceArray
from saddlery_backends.kernels.fusion import DeviceFunction, Inlined, Layout
from saddlery_backends.kernels.operators import LOWERINGS, OnHost
from saddlery_backends.kernels.planning import Plan, planned
from saddlery_backends.preference import LARGEST_GROUP
from saddlery_backends.scipy import ScipyBackend

_BUILT_IN: dict[Hashable, fusion.Fused | None] = {}
"""The traces that all backends and solves share."""


def _same(xp: Namespace, array: Array) -> Array:
    return array


class KernelBackend(Backend):
    """Iterates stay on the device, and each formula runs as one fused kernel."""

    def __init__(self, device: Device) -> None:
        self.device, self.host = device, ScipyBackend()
        self.used_host = False
        """Whether a formula or an operator has had to run on `host` since the last `reset`."""
        self._traced: dict[Hashable, fusion.Fused | None] = {}
        self._plans: dict[Hashable, Plan] = {}

    def wait(self, *arrays: Array) -> None:
        self.device.finish()

    def reset(self) -> None:
        self.used_host = False
        self._traced.clear()
        self._plans.clear()

    def asarray(self, values: Floats | float) -> Array:
        return float(values) if isinstance(values, float) or not np.ndim(values) else self.device.upload(values)

    def to_host(self, array: Array) -> Floats:
        return self.device.download(self.stored(array)).astype(np.float64, copy=False)

    def stored(self, array: DeviceArray | Inlined) -> DeviceArray:
        """The array in device memory, computed now if it was lazy."""
        result: DeviceArray = self.run(_same, array) if isinstance(array, Inlined) else array
        return result

    def lower_function(self, function: Function, shape: Shape) -> DeviceFunction:
        def stored(parameter: Any) -> Any:
            """Once, if a few planes share it, as the channels of an image share their weights."""
            has_planes = getattr(parameter, "ndim", 0) > 2
            is_shared = has_planes and len(parameter) <= LARGEST_GROUP and not parameter.strides[0]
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
            self.device.launch(plan.fused.source, "fused", plan.grid, *plan.numbers, *values, *results)
        else:
            scratch = self.device.empty(plan.shapes[0])
            self.device.launch(plan.fused.source, "fused", plan.grid, *plan.numbers, *values, *results, scratch)
            arguments[plan.framed].frame.done(results[0], scratch)
        return results if plan.fused.is_tuple else results[0]

    def sums(self, formula: Formula, *arguments: Any) -> list[float]:
        plan, values = self._planned(formula, arguments, summed=True)
        if plan is None:
            return self.host.sums(formula, *map(self._on_host, arguments))
        partial = self.device.empty((len(plan.shapes), plan.grid.across * plan.grid.down))
        self.device.launch(plan.fused.source, "fused", plan.grid, *plan.numbers, *values, partial)
        with np.errstate(all="ignore"):
            return list(map(float, self.to_host(partial).sum(axis=1)))

    def _planned(
        self, formula: Formula, arguments: Sequence[Any], summed: bool
    ) -> tuple[Plan | None, list[DeviceArray | float]]:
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
        if (fused := _BUILT_IN.get(key)) is None:
            traced = _BUILT_IN if fusion.is_built_in(key) else self._traced
            if key not in traced:
                traced[key] = fusion.trace(formula, layout, arguments, summed)
            if (fused := traced[key]) is None:
                self.used_host = True
                return None, values
        if len(self._plans) > 1000:  # a working set has new shapes every round
            self._plans.clear()
        plan = self._plans[formula, summed, outline] = planned(fused, layout, inlined, self.device.group, summed)
        return plan, values

    def _on_host(self, argument: Any) -> Any:
        if isinstance(argument, DeviceFunction):
            return argument.function
        return self.to_host(argument) if isinstance(argument, DeviceArray | Inlined) else argument

    def elements_needed(self, operator: Operator) -> int:
        own = BankKernels.elements_needed(operator, self.device) if type(operator) is TemplateBank else 0
        return own + (2 * operator.matrix.size if isinstance(operator, Matrix) else 0)
