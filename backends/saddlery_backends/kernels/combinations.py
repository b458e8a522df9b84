"""Multiples and stacks of operators. They join their parts' expressions, so the next kernel still inlines them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from saddlery.arrays import Array, Shape
from saddlery.operators import Scaled, Stack
from saddlery_backends.kernels.device import POINTWISE, DeviceArray, joint_stencil
from saddlery_backends.kernels.fusion import Inlined
from saddlery_backends.preference import LARGEST_GROUP

if TYPE_CHECKING:
    from saddlery_backends.kernels.backend import KernelBackend

_MOST_TERMS = 6
"""Parts in one expression. A kernel's arguments may take only about a kilobyte."""


def _as_planes(backend: KernelBackend, array: DeviceArray | Inlined, planes: int) -> Inlined:
    """The array as that many expressions. It is computed first if it has another number of them."""
    if isinstance(array, Inlined) and len(array.expressions) == planes:
        return array
    reads = tuple(f"{{0}}[i + {plane} * n]" for plane in range(planes))
    return Inlined(array.shape, reads, ("IN(real)",), (backend.stored(array),), work=planes, stencil=POINTWISE)


def _joined(shape: Shape, parts: Sequence[Inlined]) -> Inlined:
    """The expressions of all parts, over one list of inputs."""
    expressions, types, inputs = list[str](), list[str](), list[DeviceArray | float]()
    for part in parts:
        places = [f"{{{len(inputs) + k}}}" for k in range(len(part.inputs))]
        expressions += [expression.format(*places) for expression in part.expressions]
        types += part.types
        inputs += part.inputs
    width = next((part.width for part in parts if part.width), None)
    work, stencil = sum(part.work for part in parts), joint_stencil(part.stencil for part in parts)
    margin = max(part.margin for part in parts)
    return Inlined(shape, tuple(expressions), tuple(types), tuple(inputs), width, None, work, stencil, margin)


class ScaledKernels:
    def __init__(self, backend: KernelBackend, operator: Scaled) -> None:
        self._backend, self._factor = backend, operator.factor
        self._inner = backend.lower_operator(operator.operator)

    def _scaled(self, array: DeviceArray | Inlined) -> Inlined:
        lazy = array if isinstance(array, Inlined) else _as_planes(self._backend, array, 1)
        products = tuple(f"{{{len(lazy.inputs)}}} * ({expression})" for expression in lazy.expressions)
        return lazy._replace(
            expressions=products, types=(*lazy.types, "const real"), inputs=(*lazy.inputs, self._factor)
        )

    def apply(self, x: Array) -> Inlined:
        return self._scaled(self._inner.apply(x))

    def adjoint(self, v: Array) -> Inlined:
        return self._scaled(self._inner.adjoint(v))


class StackKernels:
    def __init__(self, backend: KernelBackend, stack: Stack) -> None:
        self._backend, self._stack = backend, stack
        self._parts = [backend.lower_operator(part) for part in stack.operators]
        self._starts = [0, *itertools.accumulate(part.output_size for part in stack.operators[:-1])]

    def apply(self, x: Array) -> DeviceArray | Inlined:
        backend, shape = self._backend, self._stack.output_shape
        results = [part.apply(x) for part in self._parts]
        if len(shape) > 1 and shape[0] <= LARGEST_GROUP and len(results) <= _MOST_TERMS:
            return _joined(
                shape, [_as_planes(backend, *pair) for pair in zip(results, self._stack.lengths, strict=True)]
            )
        joined = backend.device.empty(shape)
        for result, start in zip(results, self._starts, strict=True):
            backend.device.copy(joined, start, backend.stored(result))
        return joined

    def adjoint(self, v: Array) -> DeviceArray | Inlined:
        backend, whole, terms = self._backend, self._backend.stored(v), list[Inlined]()
        for part, lowered, start in zip(self._stack.operators, self._parts, self._starts, strict=True):
            piece = backend.device.part(whole, start, part.output_shape)
            terms.append(_as_planes(backend, lowered.adjoint(piece), 1))
            if len(terms) == _MOST_TERMS:
                terms = [_as_planes(backend, backend.stored(self._added(terms)), 1)]
        return self._added(terms)

    def _added(self, terms: Sequence[Inlined]) -> Inlined:
        joined = _joined(self._stack.input_shape, terms)
        return joined._replace(expressions=(" + ".join(f"({term})" for term in joined.expressions),))
