"""Convolution with one small kernel."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from saddlery.arrays import Floats, Shape, as_shape, real_array
from saddlery.errors import InputError
from saddlery.operators.base import Operator


def _factors(kernel: Floats) -> tuple[Floats, ...]:
    """A column and a row whose product is the kernel, as for a Gaussian or a box; otherwise the kernel itself."""
    i, j = np.unravel_index(np.abs(kernel).argmax(), kernel.shape)
    column, row = kernel[:, [j]], kernel[[i], :] / kernel[i, j]
    return (column, row) if 1 not in kernel.shape and np.allclose(column * row, kernel, 1e-14, 0) else (kernel,)


class Convolution(Operator):
    """Convolves the last two axes with a 2-D kernel whose centre is at shape // 2. Beyond the edges x is zero."""

    def __init__(self, kernel: ArrayLike, shape: Shape) -> None:
        self.kernel = real_array(kernel, "the kernel")
        self.shape = self.input_shape = self.output_shape = as_shape(shape, "the image's shape")
        if self.kernel.ndim != 2 or len(self.shape) < 2:
            raise InputError(f"a convolution needs a 2-D kernel and image; got {self.kernel.shape} and {self.shape}")
        if not self.kernel.any():
            raise InputError("the kernel is all zero")
        odd = np.pad(self.kernel, [(0, 1 - n % 2) for n in self.kernel.shape])
        self.passes = _factors(odd)
        """Kernels with odd sides, to be applied one after the other."""

    def _correlated(self, x: Floats, turn: int) -> Floats:
        from scipy import ndimage  # every solve imports this module

        for kernel in self.passes:
            size = np.abs(kernel).max()  # ndimage skips entries below the machine epsilon
            x = size * ndimage.correlate(x, kernel[::turn, ::turn] / size, mode="constant", axes=(-2, -1))
        return x

    def apply(self, x: Floats) -> Floats:
        return self._correlated(x, -1)

    def adjoint(self, v: Floats) -> Floats:
        return self._correlated(v, 1)

    def norm_bound(self) -> float:
        return float(np.abs(self.kernel).sum())

    def to_sparse(self) -> sparse.csc_array:
        def along(axis: int, taps: Floats) -> sparse.csc_array:
            n, shifts = self.shape[axis], len(taps) // 2 - np.arange(len(taps))
            return sparse.dia_array((np.outer(taps, np.ones(n)), shifts), shape=(n, n)).tocsc()

        units = np.eye(len(self.kernel))
        image = sum(sparse.kron(along(-2, unit), along(-1, row)) for unit, row in zip(units, self.kernel, strict=True))
        return sparse.kron(sparse.eye_array(math.prod(self.shape[:-2])), image, "csc")
