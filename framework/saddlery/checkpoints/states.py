"""A solver's state as a tree of host data, and back on any backend. So no solver has saving code."""

import dataclasses
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from saddlery.arrays import Array, Indices
from saddlery.backend import Backend
from saddlery.lowered import Lowered
from saddlery.operators import Operator
from saddlery.solvers import Solver


def downloader() -> Callable[[Backend, Array], Any]:
    """Brings arrays to the host, each only once, so that the file too holds it once."""
    seen: dict[int, Any] = {}

    def download(backend: Backend, array: Array) -> Any:
        if id(array) not in seen:
            seen[id(array)] = array if isinstance(array, np.ndarray) else backend.to_host(array)
        return seen[id(array)]

    return download


def _fields(state: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(state) if field.init]


def _is_array(value: Any) -> bool:
    """A backend's array may itself be a tuple or a dataclass."""
    return hasattr(value, "shape") and not isinstance(value, np.generic)


def state_tree(value: Any, download: Callable[[Array], Any]) -> Any:
    if not _is_array(value):
        if value is None or isinstance(value, numbers.Real | np.generic | str):
            return value
        if dataclasses.is_dataclass(value):
            value = {name: getattr(value, name) for name in _fields(value)}
        if isinstance(value, dict):
            return {name: state_tree(item, download) for name, item in value.items()}
        if isinstance(value, tuple | list):
            return [state_tree(item, download) for item in value]
    return download(value)


def check_point(K: Operator, x: Any, v: Any, support: Indices | None) -> None:
    """Kernels do not test their indices, so nothing of a wrong shape may reach them."""
    if support is not None and (
        support.dtype.kind not in "iu" or not 0 <= support.min() <= support.max() < K.input_size
    ):
        raise ValueError("its working set lies outside the problem")
    if (x.shape, v.shape) != (K.input_shape if support is None else support.shape, K.output_shape):
        raise ValueError("its points do not fit its problem")


def restored_state(tree: Any, solver: Solver[Any], lowered: Lowered) -> Any:
    """The solver's first state shows the classes to use, and which arrays belong on the host."""
    first, K = solver.init(lowered), lowered.problem.K
    fixed_shapes = [K.output_shape] if solver.point(first).support is not None else [K.input_shape, K.output_shape]

    def restored(value: Any, like: Any) -> Any:
        if isinstance(value, np.ndarray):
            if getattr(like, "shape", None) in fixed_shapes and like.shape != value.shape:
                raise ValueError("its state does not fit its problem")
            if isinstance(like, np.ndarray):
                return value.astype(like.dtype, copy=False)
            return lowered.backend.asarray(value) if value.dtype.kind == "f" else value
        if isinstance(value, dict):
            if hasattr(like, "__dataclass_fields__"):
                return type(like)(**{name: restored(item, getattr(like, name)) for name, item in value.items()})
            return {name: restored(item, (like or {}).get(name)) for name, item in value.items()}
        if isinstance(value, list):
            items = [restored(item, like[min(k, len(like) - 1)] if like else None) for k, item in enumerate(value)]
            return getattr(like, "_make", list if isinstance(like, list) else tuple)(items)
        return value

    state = restored(tree, first)
    x, v, support = solver.point(state)
    check_point(K, lowered.backend.to_host(x), lowered.backend.to_host(v), support)
    return state
