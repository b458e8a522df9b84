"""A user's own pair of functions as an operator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery.arrays import Floats, Shape, as_shape, real_array, require_number, require_type
from saddlery.errors import InputError
from saddlery.operators.base import Operator

_SINGLE = float(np.finfo(np.float32).eps)


def _slack(precision: float) -> float:
    """The relative error that a long computation in this precision may have."""
    return max(1e-10, 100 * precision)


def _call(function: Callable[[Floats], ArrayLike], name: str, given: Floats, shape: Shape) -> NDArray[Any]:
    # Both ways are copies, since the function may write into its argument or reuse its output.
    answer = np.asarray(function(given.copy()))
    if answer.shape != shape:
        raise InputError(f"{name} returned shape {answer.shape} in place of {shape}")
    return answer.astype(np.complex128 if np.iscomplexobj(answer) else np.float64)


def _precision(function: Callable[[Floats], ArrayLike], name: str, given: Floats, shape: Shape) -> float:
    """It shows in how exactly the function commutes with a factor, whatever type that returns.

    An imaginary part may only be a rounding error, as after a Fourier transform there and back.
    """
    image, again = (_call(function, name, factor * given, shape) for factor in (1, 0.7))
    size = np.linalg.norm(real_array(np.abs(image), f"{name}'s result"))
    noise = np.linalg.norm(again - 0.7 * image)
    precision = _SINGLE if noise > 1e-12 * size else Operator.precision
    if np.linalg.norm(image.imag) > _slack(precision) * size:
        raise InputError(
            f"{name} returned complex numbers, and an operator must be real: "
            "hold the real and the imaginary parts along an axis of length 2"
        )
    if not noise <= _slack(_SINGLE) * size:
        raise InputError(f"{name} is not linear, or computes in less than float32")
    return precision


class Custom(Operator):
    """`apply` and `adjoint` on float64 NumPy arrays, with an upper bound on the norm. It runs on the host.

    A wrong adjoint would make every certificate false, so the pair and the bound are tried on creation. A pair may
    compute in float32. The certificate's bounds then widen by its rounding errors.
    """

    def __init__(
        self,
        apply: Callable[[Floats], ArrayLike],
        adjoint: Callable[[Floats], ArrayLike],
        input_shape: int | Shape,
        output_shape: int | Shape,
        norm: float,
    ) -> None:
        require_type(apply, Callable, "apply", "a function")
        require_type(adjoint, Callable, "adjoint", "a function")
        require_number(norm, "norm")
        self._apply, self._adjoint, self.norm = apply, adjoint, float(norm)
        self.input_shape = as_shape(input_shape, "input_shape")
        self.output_shape = as_shape(output_shape, "output_shape")
        self._check_pair()
        self._check_norm()

    def apply(self, x: Floats) -> Floats:
        return np.ascontiguousarray(_call(self._apply, "apply", x, self.output_shape).real)

    def adjoint(self, v: Floats) -> Floats:
        return np.ascontiguousarray(_call(self._adjoint, "adjoint", v, self.input_shape).real)

    def norm_bound(self) -> float:
        return self.norm

    def _check_pair(self) -> None:
        random = np.random.default_rng(0)
        x, v = random.normal(size=self.input_shape), random.normal(size=self.output_shape)
        self.precision = max(
            _precision(self._apply, "apply", x, self.output_shape),
            _precision(self._adjoint, "adjoint", v, self.input_shape),
        )
        left, right = self.apply(x) * v, self.adjoint(v) * x
        if abs(left.sum() - right.sum()) > _slack(self.precision) * (np.linalg.norm(left) + np.linalg.norm(right)):
            raise InputError(
                f"adjoint is not the adjoint of apply: <Kx, v> = {left.sum():.12g} but <x, K^T v> = {right.sum():.12g}"
            )

    def _check_norm(self) -> None:
        """Power iteration gives a lower bound, which can refute the stated one but never replace it."""
        x = np.random.default_rng(0).normal(size=self.input_shape)
        for _ in range(10):
            image = self.apply(x / (np.linalg.norm(x) or 1.0))
            if (seen := np.linalg.norm(image)) > self.norm * (1 + 10 * _slack(self.precision)):
                raise InputError(f"norm={self.norm:g} is too small: the norm is at least {seen:g}")
            x = self.adjoint(image)
