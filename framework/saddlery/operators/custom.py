"""A user's own pair of functions as an operator."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from saddlery.arrays import Floats, Shape, as_shape, real_array, require_number, require_type
from saddlery.errors import InputError
from saddlery.operators.base import Operator


def _call(function: Callable[[Floats], ArrayLike], name: str, given: Floats, shape: Shape) -> Floats:
    # Both ways are copies, since the function may write into its argument or reuse its output.
    answer = np.array(function(given.copy()), dtype=np.float64)
    if answer.shape != shape:
        raise InputError(f"{name} returned shape {answer.shape} in place of {shape}")
    return answer


class Custom(Operator):
    """`apply` and `adjoint` on float64 NumPy arrays, with an upper bound on the norm. It runs on the host.

    A wrong adjoint would make every certificate false, so the pair and the bound are tried on creation.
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
        self._check_adjoint()
        self._check_norm()

    def apply(self, x: Floats) -> Floats:
        return _call(self._apply, "apply", x, self.output_shape)

    def adjoint(self, v: Floats) -> Floats:
        return _call(self._adjoint, "adjoint", v, self.input_shape)

    def norm_bound(self) -> float:
        return self.norm

    def _check_adjoint(self) -> None:
        random = np.random.default_rng(0)
        x, v = random.normal(size=self.input_shape), random.normal(size=self.output_shape)
        left = real_array(self.apply(x), "apply's result") * v
        right = real_array(self.adjoint(v), "adjoint's result") * x
        if abs(left.sum() - right.sum()) > 1e-10 * (np.linalg.norm(left) + np.linalg.norm(right)):
            raise InputError(
                f"adjoint is not the adjoint of apply in float64: <Kx, v> = {left.sum():.12g} "
                f"but <x, K^T v> = {right.sum():.12g}"
            )

    def _check_norm(self) -> None:
        """Power iteration gives a lower bound, which can refute the stated one but never replace it."""
        x = np.random.default_rng(0).normal(size=self.input_shape)
        for _ in range(10):
            image = self.apply(x / (np.linalg.norm(x) or 1.0))
            if (seen := np.linalg.norm(image)) > self.norm * (1 + 1e-9):
                raise InputError(f"norm={self.norm:g} is too small: the norm is at least {seen:g}")
            x = self.adjoint(image)
