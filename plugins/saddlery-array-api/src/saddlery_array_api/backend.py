"""The backend: formulas run as they are, on the library's arrays."""

import importlib
from typing import Any

import array_api_compat
import numpy as np

from saddlery import Backend, BackendUnavailableError, InputError, LinearMap, create_backend
from saddlery.arrays import Array, Floats
from saddlery.operators import Operator
from saddlery_array_api.operators import LOWERINGS, OnHost
from saddlery_array_api.plugin import MODULES

_ELEMENTWISE = "abs", "sign", "sqrt", "exp", "log", "where", "maximum", "minimum", "zeros_like", "ones_like"


class _Namespace:
    """The library's namespace. Formulas may pass plain numbers anywhere, which the standard does not allow."""

    def __init__(self, backend: "ArrayApiBackend") -> None:
        self._backend = backend

    def __getattr__(self, name: str) -> Any:
        backend, found = self._backend, getattr(self._backend.xp, name)
        if name not in _ELEMENTWISE:
            return found
        return lambda *operands: found(*(backend.upload(o) if isinstance(o, int | float) else o for o in operands))

    def clip(self, x: Array, lower: Array, upper: Array) -> Array:
        return self.minimum(self.maximum(x, lower), upper)


def _namespace(library: str) -> Any:
    # Only by short name: a checkpoint stores this name, and must not be able to import anything it likes.
    if library not in MODULES:
        raise InputError(f"array-api:{library} is not known; the libraries are {', '.join(MODULES)}")
    try:
        return array_api_compat.array_namespace(importlib.import_module(MODULES[library]).zeros(1))
    except Exception as error:  # a GPU library without its driver fails in its own way
        raise BackendUnavailableError(f"array-api:{library} cannot start: {error}") from error


class ArrayApiBackend(Backend):
    """Computes in float64 where the library and the device have it, and otherwise certifies on the host.

    Args:
        library: One of the short names in `MODULES`, or any array-API namespace.
        device: A part of the device's name, such as "cuda". By default, the library's default device.
    """

    name = "array-api"

    def __init__(self, library: Any, device: str | None = None) -> None:
        self._settings = library, device
        self.xp = _namespace(library) if isinstance(library, str) else library
        info = self.xp.__array_namespace_info__()
        matches = [found for found in info.devices() if device.lower() in str(found).lower()] if device else []
        if device and not matches:
            raise InputError(f"no device matches {device!r}; they are {', '.join(map(str, info.devices()))}")
        self.device = matches[0] if device else info.default_device()
        floats = info.dtypes(device=self.device, kind="real floating")
        self._is_exact = "float64" in floats
        self.dtype = floats["float64" if self._is_exact else "float32"]
        self.host, self._formula_xp = create_backend("scipy"), _Namespace(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._settings

    @property
    def request(self) -> str:
        library, device = self._settings
        module = getattr(library, "__name__", library)
        short = next((name for name in MODULES if MODULES[name] == module), module)
        return ":".join(filter(None, [self.name, short, device]))

    @property
    def description(self) -> str:
        return f"{self.request} ({self.device or 'default device'}{'' if self._is_exact else ', float32'})"

    @property
    def exact(self) -> Backend:
        return self if self._is_exact else self.host

    def upload(self, values: Any, dtype: Any = None) -> Array:
        return self.xp.asarray(np.array(values), dtype=self.dtype if dtype is None else dtype, device=self.device)

    def asarray(self, values: Floats | float) -> Array:
        return self.upload(values) if np.ndim(values) else float(values)

    def to_host(self, array: Array) -> Floats:
        return np.asarray(np.from_dlpack(array, device="cpu"), np.float64)

    def wait(self, *arrays: Array) -> None:
        for array in arrays:
            float(array[(0,) * array.ndim])

    @np.errstate(all="ignore")  # some libraries are built on NumPy, and `where` evaluates both branches
    def run(self, formula: Any, *arguments: Any) -> Any:
        return formula(self._formula_xp, *arguments)

    @np.errstate(all="ignore")
    def sums(self, formula: Any, *arguments: Any) -> list[float]:
        terms = self.run(formula, *arguments)
        return [float(self.xp.sum(part)) for part in (terms if isinstance(terms, tuple) else [terms])]

    def lower_operator(self, operator: Operator) -> LinearMap:
        return LOWERINGS.get(type(operator), OnHost)(self, operator)
