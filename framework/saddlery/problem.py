"""The saddle-point problem, as data."""

from dataclasses import dataclass
from functools import cached_property

from saddlery.arrays import Floats, real_array, require_type
from saddlery.errors import InputError
from saddlery.functions import Function
from saddlery.operators import Operator


@dataclass(frozen=True, eq=False)
class SaddleProblem:
    """The minimum over x of the maximum over v of g(x) + <Kx, v> - h(v).

    Its primal objective is g(x) + h*(Kx) and its dual objective is -g*(-Kᵀv) - h(v).
    `x0` and `v0` are where solvers start; by default, at the feasible points nearest to zero.
    """

    g: Function
    K: Operator
    h: Function
    x0: Floats | None = None
    v0: Floats | None = None

    def __post_init__(self) -> None:
        require_type(self.K, Operator, "K", "an operator, such as Matrix(array)")
        for name, start, shape in ("g", "x0", self.K.input_shape), ("h", "v0", self.K.output_shape):
            function, point = getattr(self, name), getattr(self, start)
            require_type(function, Function, name, "a saddlery Function")
            function.check_shape(shape)
            if point is not None:
                vars(self)[start] = point = real_array(point, start)
                if point.shape != shape:
                    raise InputError(f"{start} has shape {point.shape}, but the operator needs {shape}")

    @cached_property
    def separable(self) -> tuple[bool, bool]:
        """Whether g is a sum of terms, and whether h is."""
        return self.g.is_separable(self.K.input_shape), self.h.is_separable(self.K.output_shape)
