"""The reference backend: formulas and operators run just as they are written."""

from typing import Any

import numpy as np

from saddlery import Backend, LinearMap
from saddlery.arrays import Array, Floats
from saddlery.backend import Formula
from saddlery.operators import Operator


class NumpyBackend(Backend):
    name = "numpy"

    def asarray(self, values: Floats | float) -> Array:
        return values

    def to_host(self, array: Array) -> Floats:
        return np.asarray(array)

    @np.errstate(all="ignore")  # `where` evaluates both branches, and the run loop catches real NaNs
    def run(self, formula: Formula, *arguments: Any) -> Any:
        return formula(np, *arguments)

    @np.errstate(all="ignore")
    def sums(self, formula: Formula, *arguments: Any) -> list[float]:
        terms = self.run(formula, *arguments)
        return [float(np.sum(part)) for part in (terms if isinstance(terms, tuple) else [terms])]

    def lower_operator(self, operator: Operator) -> LinearMap:
        return operator
