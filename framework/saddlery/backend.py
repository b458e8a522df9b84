"""What a backend provides: arrays, a way to run formulas on them, and its own form of each operator."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from saddlery.arrays import Array, Floats, Indices, Shape, require_memory
from saddlery.functions import Function
from saddlery.operators import Operator

type Formula = Callable[..., Any]
"""A function of `xp`, then of functions, arrays and numbers. It returns an array, or a tuple of them."""


class LinearMap(Protocol):
    """An operator on a backend's arrays. A result may be lazy: pass it to a formula, or to the backend."""

    def apply(self, x: Array) -> Array: ...

    def adjoint(self, v: Array) -> Array: ...


class PricingMap(ABC):
    """A lowered operator that can look for helpful columns without an array of all columns."""

    @abstractmethod
    def price(self, v: Array, cost: float, held: Indices) -> tuple[float, Indices, Floats]:
        """With gain = max(0, -cost - Kᵀv): the total gain, and the best columns outside `held` with theirs."""


class Merged(NamedTuple):
    """Some columns of an operator with equal neighbouring rows kept once, all in a backend's forms."""

    K: LinearMap
    h: Any
    """The function on the sums of those rows."""
    segments: LinearMap
    """Takes the sums."""
    absolute_sums: Callable[[Array, Array], tuple[Array, Array]]
    """As for an `Operator`."""


class RestrictingMap(ABC):
    """A lowered operator that can form a working set's operator where its arrays are, without the host."""

    @abstractmethod
    def restrict(self, columns: Indices) -> LinearMap:
        """The lowered form of `Operator.restrict`."""

    @abstractmethod
    def merge(self, columns: Indices, h: Any) -> Merged | None:
        """For a lowered `Linear` h with one slope and finite bounds. None leaves the work to the host."""


class Backend(ABC):
    """Runs solvers' formulas and operators somewhere. One instance serves one thread."""

    name: str

    @property
    def description(self) -> str:
        """The name, and the device if there is a choice."""
        return self.name

    @property
    def request(self) -> str:
        """What `create_backend` takes to make such a backend again."""
        return self.name

    @property
    def exact(self) -> "Backend":
        """The backend that evaluates certificates. It must compute in float64."""
        return self

    @property
    def is_on_host(self) -> bool:
        """Whether its arrays are in the host's memory, where they are cheap to read and outlive a device's fault."""
        return isinstance(self.asarray(np.zeros(1)), np.ndarray)

    @abstractmethod
    def asarray(self, values: Floats | float) -> Array:
        """The backend's form of a host array. A number stays a number."""

    @abstractmethod
    def to_host(self, array: Array) -> Floats:
        """A float64 NumPy array, which the caller must not change."""

    @abstractmethod
    def run(self, formula: Formula, *arguments: Any) -> Any:
        """Evaluate a formula."""

    @abstractmethod
    def sums(self, formula: Formula, *arguments: Any) -> list[float]:
        """The sum of each array that a formula returns."""

    @abstractmethod
    def lower_operator(self, operator: Operator) -> LinearMap:
        """The operator in a form that takes this backend's arrays."""

    def lower_function(self, function: Function, shape: Shape) -> Any:
        """The function in a form that `run` and `sums` take, for a variable of `shape`."""
        return function.map_parameters(self.asarray)

    def wait(self, *arrays: Array) -> None:
        """Return once the arrays are computed. `compare` calls this before it stops a clock."""
        for array in arrays:
            self.to_host(array)

    def reset(self) -> None:  # noqa: B027
        """Called before each solve. Forget traced formulas, since values that they captured may have changed."""

    def elements_needed(self, operator: Operator) -> int:
        """How many numbers the backend keeps in order to apply or price the operator."""
        return 8 * operator.input_size

    def require_room(self, elements: int, largest: int, what: str) -> None:
        """Raise `TooLargeError` unless this many numbers fit, `largest` of them in one array."""
        require_memory(8 * elements, what)
