"""A solver's state as a tree of host data, and back on any backend. So no solver has saving code."""

import dataclasses
import numbers
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from saddlery.arrays import Array, Indices, Shape
from saddlery.backend import Backend
from saddlery.bounds import Bound
from saddlery.certificate import Certificate
from saddlery.loop import Referee, Run
from saddlery.operators import Operator
from saddlery.result import Record


def _downloader() -> Callable[[Backend, Array], Any]:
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


def _state_tree(value: Any, download: Callable[[Array], Any]) -> Any:
    if not _is_array(value):
        if value is None or isinstance(value, numbers.Real | np.generic | str):
            return value
        if dataclasses.is_dataclass(value):
            value = {name: getattr(value, name) for name in _fields(value)}
        if isinstance(value, dict):
            return {name: _state_tree(item, download) for name, item in value.items()}
        if isinstance(value, tuple | list):
            return [_state_tree(item, download) for item in value]
    return download(value)


def _held_tree(referee: Referee, held: Any, download: Callable[[Backend, Array], Any]) -> dict[str, Any]:
    """The points behind the run's values."""
    if not isinstance(referee, Certificate):
        return {"result": held}
    (upper, lower), exact = held.best, partial(download, referee.backend)
    return {
        "result": {"x": exact(upper.at), "v": exact(lower.at), "support": upper.support},
        "offered": {"x": exact(upper.offered), "v": exact(lower.offered), "v_support": lower.support},
    }


def snapshot_tree(run: Run) -> dict[str, Any]:
    """The run at its last check, as `restore` takes it."""
    (state, held, _), download = run.snapshot, _downloader()
    return _held_tree(run.referee, held, download) | {
        "state": _state_tree(state, partial(download, run.lowered.backend))
    }


def _check_point(K: Operator, x: Any, v: Any, support: Indices | None) -> None:
    """Kernels do not test their indices, so nothing of a wrong shape may reach them."""
    if support is not None and (
        support.dtype.kind not in "iu" or not 0 <= support.min() <= support.max() < K.input_size
    ):
        raise ValueError("its working set lies outside the problem")
    if (x.shape, v.shape) != (K.input_shape if support is None else support.shape, K.output_shape):
        raise ValueError("its points do not fit its problem")


def _restored_state(tree: Any, first: Any, fixed_shapes: list[Shape], upload: Callable[[Any], Array]) -> Any:
    """The solver's first state shows the classes to use, and which arrays belong on the host."""

    def restored(value: Any, like: Any) -> Any:
        if isinstance(value, np.ndarray):
            if getattr(like, "shape", None) in fixed_shapes and like.shape != value.shape:
                raise ValueError("its state does not fit its problem")
            if isinstance(like, np.ndarray):
                return value.astype(like.dtype, copy=False)
            return upload(value) if value.dtype.kind == "f" else value
        if isinstance(value, dict):
            if hasattr(like, "__dataclass_fields__"):
                return type(like)(**{name: restored(item, getattr(like, name)) for name, item in value.items()})
            return {name: restored(item, (like or {}).get(name)) for name, item in value.items()}
        if isinstance(value, list):
            items = [restored(item, like[min(k, len(like) - 1)] if like else None) for k, item in enumerate(value)]
            return getattr(like, "_make", list if isinstance(like, list) else tuple)(items)
        return value

    return restored(tree, first)


@np.errstate(all="ignore")
def restore(run: Run, tree: dict[str, Any], history: list[Record]) -> None:
    """Bring a new run to where the checkpoint's stood. The stored values are evaluated anew."""
    solver, lowered, referee = run.solver, run.lowered, run.referee
    first = solver.init(lowered)
    if not isinstance(referee, Certificate):
        state = _restored_state(tree["state"], first, [], np.asarray)
        if not referee.observe(solver.point(state)):
            raise ValueError("its energy is not finite")
        return run.restore(state, history)
    K, backend = lowered.problem.K, lowered.backend
    x, v, held = (tree["offered"][name] for name in ("x", "v", "v_support"))
    _check_point(K, x, v, support := tree["result"]["support"])
    if held is not None:
        _check_point(K, held, v, held)
    fixed_shapes = [K.output_shape] if solver.point(first).support is not None else [K.input_shape, K.output_shape]
    state = _restored_state(tree["state"], first, fixed_shapes, backend.asarray)
    point = solver.point(state)
    _check_point(K, backend.to_host(point.x), backend.to_host(point.v), point.support)
    last = history[-1]
    idle = sum(record.primal <= last.primal and record.dual >= last.dual for record in history[:-1])
    referee.restore(Bound(False, 0.0, x, support, x), Bound(True, 0.0, v, held, v), point, idle)
    return run.restore(state, history)
