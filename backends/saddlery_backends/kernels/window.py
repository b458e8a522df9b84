"""Window differences on the device. They are inlined in the update of v, and their adjoint has a kernel of its own."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from saddlery.arrays import Array
from saddlery.operators import WindowDifferences
from saddlery_backends.kernels.device import Grid, Stencil, kernel_source
from saddlery_backends.kernels.fusion import Inlined
from saddlery_backends.preference import LARGEST_GROUP

if TYPE_CHECKING:
    from saddlery_backends.kernels.backend import KernelBackend


class WindowKernels:
    def __init__(self, backend: KernelBackend, operator: WindowDifferences) -> None:
        self._backend, self._operator = backend, operator
        self._offsets = backend.device.upload(operator.offsets, np.int32)
        shape = operator.input_shape
        # A work-item takes all channels of a pair, so a weight that they share is read once.
        channels = shape[0] if len(shape) > 2 and shape[0] <= LARGEST_GROUP else 1
        self._sizes = shape[-2], len(operator.offsets), operator.input_size // channels
        reach, self._margin = np.abs(operator.offsets).max(axis=0).tolist()
        self._stencil = Stencil(operator.output_shape, math.prod(shape[:-2]), shape[-2], reach)
        self._inlined_stencil = self._stencil._replace(planes=self._stencil.planes // channels)
        self._expressions = tuple(
            f"window_difference({{0}} + {channel} * {{4}}, {{1}}, {{2}}, width, {{3}}, row, column, is_inner)"
            for channel in range(channels)
        )

    def apply(self, x: Array) -> Inlined:
        types, shape = ("IN(real)", "IN(int)", *["const long"] * 3), self._operator.output_shape
        inputs = self._backend.stored(x), self._offsets, *self._sizes
        work = 2 * len(self._expressions)
        return Inlined(
            shape, self._expressions, types, inputs, shape[-1], None, work, self._inlined_stencil, self._margin
        )

    def adjoint(self, v: Array) -> Inlined:
        """It is computed now. As an expression it tells the formula that reads it how the lines lie."""
        device, shape = self._backend.device, self._operator.input_shape
        result, chunk = device.empty(shape), device.group if device.group > 1 else 2048
        work = 2 * len(self._operator.offsets) * min(chunk, shape[-1])
        grid = Grid(-(-shape[-1] // chunk), math.prod(shape[:-1]), work, self._stencil)
        sizes, arrays = (*shape[-2:], chunk, len(self._operator.offsets)), (self._offsets, self._backend.stored(v))
        device.launch(kernel_source("window"), "inflow", grid, *sizes, *arrays, result)
        stencil = self._stencil._replace(reach=0)
        return Inlined(shape, ("{0}[i]",), ("IN(real)",), (result,), shape[-1], stencil=stencil)
