"""The built-in operators in the functions of the array API standard. Others run on the host."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import fft, sparse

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

if TYPE_CHECKING:
    from saddlery_array_api.backend import ArrayApiBackend


class OnHost:
    def __init__(self, backend: ArrayApiBackend, operator: Operator) -> None:
        host = backend.host.lower_operator(operator)
        self.apply = lambda x: backend.asarray(host.apply(backend.to_host(x)))
        self.adjoint = lambda v: backend.asarray(host.adjoint(backend.to_host(v)))


def _product(backend: ArrayApiBackend, matrix: Any, shape: Shape) -> Callable[[Array], Array]:
    """The standard has no sparse matrices, so rows of like length are padded into dense blocks of gathers."""
    xp = backend.xp
    if not sparse.issparse(matrix):
        dense = backend.upload(matrix)
        return lambda x: xp.reshape(dense @ xp.reshape(x, (-1,)), shape)
    rows = sparse.csr_array(matrix)
    lengths = np.diff(rows.indptr)
    widths = 2 ** np.ceil(np.log2(np.maximum(lengths, 1))).astype(int)
    index = xp.__array_namespace_info__().default_dtypes(device=backend.device)["indexing"]
    columns, entries, blocks = np.append(rows.indices, 0), np.append(rows.data, 0.0), []
    for width in np.unique(widths):
        chosen, places = np.flatnonzero(widths == width)[:, None], np.arange(width)
        picked = np.where(places < lengths[chosen], rows.indptr[chosen] + places, rows.nnz)
        blocks.append((backend.upload(columns[picked].ravel(), index), backend.upload(entries[picked])))
    order = backend.upload(np.argsort(np.argsort(widths, kind="stable")), index)

    def times(x: Array) -> Array:
        flat = xp.reshape(x, (-1,))
        sums = [xp.sum(xp.reshape(xp.take(flat, at), weights.shape) * weights, axis=1) for at, weights in blocks]
        return xp.reshape(xp.take(xp.concat(sums), order), shape)

    return times


class _Matrix:
    def __init__(self, backend: ArrayApiBackend, operator: Matrix) -> None:
        self.apply = _product(backend, operator.matrix, operator.output_shape)
        self.adjoint = _product(backend, operator.matrix.T, operator.input_shape)


class _GridDifferences:
    def __init__(self, backend: ArrayApiBackend, operator: GridDifferences) -> None:
        self._xp, self._axes = backend.xp, operator.axes

    def _cut(self, array: Array, axis: int, start: int | None, stop: int | None) -> Array:
        return array[(*[slice(None)] * axis, slice(start, stop), ...)]

    def apply(self, x: Array) -> Array:
        xp, cut = self._xp, self._cut
        return xp.stack([xp.concat([cut(x, a, 1, None), cut(x, a, -1, None)], axis=a) - x for a in self._axes])

    def adjoint(self, v: Array) -> Array:
        xp, total = self._xp, 0.0
        for plane, axis in enumerate(self._axes):
            flow, edge = self._cut(v[plane, ...], axis, 0, -1), xp.zeros_like(self._cut(v[plane, ...], axis, 0, 1))
            total = total + xp.concat([edge, flow], axis=axis) - xp.concat([flow, edge], axis=axis)
        return total


class _WindowDifferences:
    """The image is rolled by each offset, and the pairs that wrap around are masked."""

    def __init__(self, backend: ArrayApiBackend, operator: WindowDifferences) -> None:
        inside = np.zeros(operator.output_shape[-3:])
        for plane, _, _ in operator.planes(inside):
            plane[...] = 1
        self._xp, self._offsets, self._inside = backend.xp, operator.offsets, backend.upload(inside)

    def apply(self, x: Array) -> Array:
        partners = [self._xp.roll(x, (-down, -across), axis=(-2, -1)) for down, across in self._offsets]
        return (self._xp.stack(partners, axis=-2) - x[..., None, :]) * self._inside

    def adjoint(self, v: Array) -> Array:
        flows = zip(self._xp.unstack(v * self._inside, axis=-2), self._offsets, strict=True)
        return sum(self._xp.roll(flow, offset, axis=(-2, -1)) - flow for flow, offset in flows)


class _Filters:
    """Convolution by FFT. A bank has one filter for each plane of x, and adds up their results."""

    def __init__(self, backend: ArrayApiBackend, operator: Convolution | TemplateBank) -> None:
        self._xp, self._size, self._is_bank = backend.xp, operator.output_shape[-2:], isinstance(operator, TemplateBank)
        filters: tuple[Floats, ...] = operator.templates if isinstance(operator, TemplateBank) else (operator.kernel,)
        frame = [fft.next_fast_len(self._size[a] + max(f.shape[a] for f in filters), real=True) for a in (0, 1)]
        self._over = {"s": tuple(frame), "axes": (-2, -1)}
        wrapped = np.zeros((len(filters), *frame))
        for plane, taps in zip(wrapped, filters, strict=True):
            plane[np.ix_(*(np.arange(n) - n // 2 for n in taps.shape))] = taps
        self._spectra = self._xp.fft.rfftn(backend.upload(wrapped if self._is_bank else wrapped[0]), **self._over)

    def _image(self, spectrum: Array) -> Array:
        return self._xp.fft.irfftn(spectrum, **self._over)[..., : self._size[0], : self._size[1]]

    def apply(self, x: Array) -> Array:
        spectra = self._xp.fft.rfftn(x, **self._over) * self._spectra
        return self._image(self._xp.sum(spectra, axis=0) if self._is_bank else spectra)

    def adjoint(self, v: Array) -> Array:
        return self._image(self._xp.fft.rfftn(v, **self._over) * self._xp.conj(self._spectra))


class _Scaled:
    def __init__(self, backend: ArrayApiBackend, operator: Scaled) -> None:
        inner = backend.lower_operator(operator.operator)
        self.apply = lambda x: operator.factor * inner.apply(x)
        self.adjoint = lambda v: operator.factor * inner.adjoint(v)


class _Stack:
    def __init__(self, backend: ArrayApiBackend, stack: Stack) -> None:
        self._xp, self._rest = backend.xp, stack.output_shape[1:]
        cuts = itertools.starmap(slice, itertools.pairwise([0, *itertools.accumulate(stack.lengths)]))
        self._parts = [
            (backend.lower_operator(p), p.output_shape, c) for p, c in zip(stack.operators, cuts, strict=True)
        ]

    def apply(self, x: Array) -> Array:
        return self._xp.concat([self._xp.reshape(part.apply(x), (-1, *self._rest)) for part, _, _ in self._parts])

    def adjoint(self, v: Array) -> Array:
        return sum(part.adjoint(self._xp.reshape(v[cut, ...], shape)) for part, shape, cut in self._parts)


LOWERINGS: dict[type[Operator], Callable[[ArrayApiBackend, Any], LinearMap]] = {
    Matrix: _Matrix,
    GraphDifferences: _Matrix,
    GridDifferences: _GridDifferences,
    WindowDifferences: _WindowDifferences,
    Convolution: _Filters,
    TemplateBank: _Filters,
    Scaled: _Scaled,
    Stack: _Stack,
}
"""By exact type, because a subclass may compute something else."""
