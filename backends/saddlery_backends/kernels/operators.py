"""Operators on the device. Most return an expression, which the next formula's kernel evaluates in place."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from saddlery import LinearMap
from saddlery.arrays import Array, Floats, Shape
from saddlery.operators import (
    Convolution,
    GraphDifferences,
    GridDifferences,
    Matrix,
    Operator,
    Scaled,
    Stack,
    TemplateBank,
    WindowDifferences,
)
from saddlery_backends.kernels.bank import BankKernels
from saddlery_backends.kernels.combinations import ScaledKernels, StackKernels
from saddlery_backends.kernels.device import DeviceArray, Grid, Stencil, kernel_source
from saddlery_backends.kernels.fusion import Inlined
from saddlery_backends.kernels.window import WindowKernels

if TYPE_CHECKING:
    from saddlery_backends.kernels.backend import KernelBackend


class OnHost:
    """For an operator that has no kernels: its arrays travel to the host and back."""

    def __init__(self, backend: KernelBackend, operator: Operator) -> None:
        self._backend, self._host = backend, backend.host.lower_operator(operator)
        backend.used_host = True

    def apply(self, x: Array) -> Array:
        return self._backend.asarray(self._host.apply(self._backend.to_host(x)))

    def adjoint(self, v: Array) -> Array:
        return self._backend.asarray(self._host.adjoint(self._backend.to_host(v)))


class _Rows:
    """A sparse matrix, stored by rows on the device."""

    def __init__(self, backend: KernelBackend, matrix: sparse.csr_array, shape: Shape) -> None:
        upload = backend.device.upload
        self._backend, self._shape, self._work = backend, shape, 3 * (1 + matrix.nnz // matrix.shape[0])
        self.arrays = upload(matrix.indptr, np.int64), upload(matrix.indices, np.int32), upload(matrix.data)

    def times(self, x: Array) -> Inlined:
        types = "IN(long)", "IN(int)", "IN(real)", "IN(real)"
        inputs = *self.arrays, self._backend.stored(x)
        return Inlined(self._shape, ("row_product({0}, {1}, {2}, {3}, i)",), types, inputs, work=self._work)


class _Dense:
    """A dense matrix: by rows for a CPU's long loops, and by columns where neighbouring work-items read together."""

    def __init__(self, backend: KernelBackend, matrix: Floats, shape: Shape) -> None:
        self._backend, self._shape, self._size = backend, shape, matrix.shape
        self._entries = backend.device.upload(matrix if backend.device.group == 1 else matrix.T)

    def times(self, x: Array) -> Inlined:
        inputs = self._entries, self._backend.stored(x), *self._size
        types = "IN(real)", "IN(real)", "const long", "const long"
        return Inlined(self._shape, ("dense_product({0}, {1}, {2}, {3}, i)",), types, inputs, work=self._size[1])


class _Matrix:
    def __init__(self, backend: KernelBackend, operator: Matrix) -> None:
        matrix, rows, columns = operator.matrix, operator.output_shape, operator.input_shape
        if sparse.issparse(matrix):
            self.apply, self.adjoint = (
                _Rows(backend, matrix.tocsr(), rows).times,
                _Rows(backend, matrix.T, columns).times,
            )
        else:
            self.apply, self.adjoint = _Dense(backend, matrix, rows).times, _Dense(backend, matrix.T, columns).times


def _image_stencil(shape: Shape, axis: int, reach: int) -> Stencil:
    """For arrays of this shape, or stacks of them, with lines along `axis`."""
    return Stencil((shape, axis), math.prod(shape[:axis]), shape[axis], reach)


class _GridDifferences:
    def __init__(self, backend: KernelBackend, operator: GridDifferences) -> None:
        self._backend, self._operator = backend, operator
        shape = operator.input_shape
        # Input 0 is the array; after it come each axis's length and stride, and its stride in rows.
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        self._sizes = tuple(itertools.chain(*((n, s, s // shape[-1]) for n, s in zip(shape, strides, strict=True))))
        forward, backward = [], []
        for plane, axis in enumerate(operator.axes):
            length, stride, rows = (f"{{{3 * axis + k}}}" for k in (1, 2, 3))
            here = f"i + {plane} * n"
            if axis == len(shape) - 1:
                has_next, has_last = "(is_inner || column + 1 < width)", "(is_inner || column > 0)"
                forward.append(f"({has_next} ? {{0}}[i + 1] - {{0}}[i] : 0)")
                backward.append(f"({has_last} ? {{0}}[{here} - 1] : 0) - ({has_next} ? {{0}}[{here}] : 0)")
            else:  # an edge changes an offset or a factor, so that the loop along a row has no branch
                has_next, has_last = f"(row / {rows} % {length} + 1 < {length})", f"(row / {rows} % {length} > 0)"
                forward.append(f"({{0}}[i + {has_next} * {stride}] - {{0}}[i])")
                backward.append(f"{has_last} * {{0}}[{here} - {has_last} * {stride}] - {has_next} * {{0}}[{here}]")
        self._forward, self._backward = tuple(forward), (" + ".join(backward),)
        self._stencil = _image_stencil(shape, min(*operator.axes, len(shape) - 2), 1) if len(shape) > 1 else None

    def _inlined(self, shape: Shape, expressions: tuple[str, ...], array: Array) -> Inlined:
        types = "IN(real)", *["const long"] * len(self._sizes)
        inputs: tuple[DeviceArray | float, ...] = self._backend.stored(array), *self._sizes
        work = 2 * len(self._operator.axes)
        return Inlined(shape, expressions, types, inputs, shape[-1], None, work, self._stencil, margin=1)

    def apply(self, x: Array) -> Inlined:
        return self._inlined(self._operator.output_shape, self._forward, x)

    def adjoint(self, v: Array) -> Inlined:
        return self._inlined(self._operator.input_shape, self._backward, v)


class _Convolution:
    def __init__(self, backend: KernelBackend, operator: Convolution) -> None:
        self._backend, self._shape = backend, operator.shape
        self.apply = partial(self._correlated, [backend.device.upload(taps[::-1, ::-1]) for taps in operator.passes])
        self.adjoint = partial(self._correlated, [backend.device.upload(taps) for taps in operator.passes])

    def _correlated(self, passes: list[DeviceArray], x: Array) -> DeviceArray:
        device, image = self._backend.device, self._backend.stored(x)
        chunk = device.group if device.group > 1 else 1024
        groups = -(-self._shape[-1] // chunk), math.prod(self._shape[:-1])
        for taps in passes:
            source, image = image, device.empty(self._shape)
            sizes = *self._shape[-2:], chunk, *(n // 2 for n in taps.shape)
            stencil = _image_stencil(self._shape, len(self._shape) - 2, taps.shape[0] // 2)
            grid = Grid(*groups, min(chunk, self._shape[-1]) * math.prod(taps.shape), stencil)
            device.launch(kernel_source("convolution"), "correlate", grid, *sizes, taps, source, image)
        return image


LOWERINGS: dict[type[Operator], Callable[[KernelBackend, Any], LinearMap]] = {
    Matrix: _Matrix,
    GraphDifferences: _Matrix,
    GridDifferences: _GridDifferences,
    WindowDifferences: WindowKernels,
    Convolution: _Convolution,
    TemplateBank: BankKernels,
    Scaled: ScaledKernels,
    Stack: StackKernels,
}
"""By exact type, because a subclass may compute something else."""
