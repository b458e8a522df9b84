"""Problems and solvers as trees of data, and back.

A file only ever names classes that plugins have registered, and these are rebuilt through their constructors. Of
anything else it keeps the name, the data and the answers to a few probes, to recognise it when it is passed again.
"""

import math
from typing import Any

import numpy as np
from scipy import sparse

from saddlery import archive, registry
from saddlery.arrays import Floats, Shape
from saddlery.energy import EnergyProblem, Problem
from saddlery.errors import InputError
from saddlery.functions import Function
from saddlery.operators import Operator
from saddlery.parts import Part
from saddlery.problem import SaddleProblem
from saddlery.solvers import Method

_KINDS: dict[registry.Kind, type] = {
    "function": Function,
    "operator": Operator,
    "solver": Method,
    "problem": EnergyProblem,
}


def _class_of(kind: registry.Kind, offered: Any) -> Any:
    return type(offered) if kind == "solver" else offered


def _is_data(tree: Any) -> bool:
    try:
        archive.map_arrays(lambda array, path: None, tree)
    except InputError:
        return False
    return True


def _described_part(part: Part) -> dict[str, Any]:
    kind = next(kind for kind, base in _KINDS.items() if isinstance(part, base))
    try:
        arguments = {name: described(value) for name, value in part.arguments().items()}
    except AttributeError:
        arguments = None
    if arguments is None or not _is_data(arguments):
        # Probes tell functions and operators apart. Attributes must do that for the rest.
        is_probed = kind in ("function", "operator")
        attributes = {} if is_probed else {name: described(value) for name, value in vars(part).items()}
        return {"own": type(part).__qualname__, "arguments": {k: v for k, v in attributes.items() if _is_data(v)}}
    for name, (offered, plugin) in registry.offers(kind).items():
        if _class_of(kind, offered) is type(part):
            return {kind: name, "plugin": plugin.distribution, "arguments": arguments}
    return {"own": type(part).__qualname__, "arguments": arguments}


def described(value: Any) -> Any:
    if isinstance(value, Part):
        return _described_part(value)
    if sparse.issparse(value):
        matrix = sparse.csc_array(value)
        return {"csc": list(matrix.shape), "data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
    if isinstance(value, dict):
        return {"items": [described(item) for item in value.items()]}
    return [described(item) for item in value] if isinstance(value, list | tuple) else value


def rebuilt(tree: Any) -> Any:
    if isinstance(tree, list):
        return tuple(map(rebuilt, tree))
    if not isinstance(tree, dict):
        return tree
    if "items" in tree:
        return dict(rebuilt(tree["items"]))
    if "csc" in tree:
        matrix = sparse.csc_array((tree["data"], tree["indices"], tree["indptr"]), shape=tuple(tree["csc"]))
        matrix.check_format()
        return matrix
    [kind] = (kind for kind in _KINDS if kind in tree)
    made = _class_of(kind, registry.find(kind, tree[kind], tree["plugin"]))
    if not issubclass(made, _KINDS[kind]):
        raise TypeError(f"{tree[kind]} is no {_KINDS[kind].__name__}")
    return made(**{name: rebuilt(value) for name, value in tree["arguments"].items()})


def own_parts(tree: Any) -> list[str]:
    """The names of the classes in the tree that cannot be rebuilt."""
    if isinstance(tree, dict):
        return [tree["own"]] if isinstance(tree.get("own"), str) else own_parts(list(tree.values()))
    return [name for item in tree for name in own_parts(item)] if isinstance(tree, list) else []


def _noise(shape: Shape, phase: float) -> Floats:
    """Irregular values in [-1, 1] that do not depend on a random generator's version."""
    return np.reshape(np.sin(np.arange(math.prod(shape), dtype=float) ** 2 + phase), shape)


def _fingerprint(values: Floats) -> list[float]:
    """The size of the finite values, and a weighted sum that is no larger."""
    finite = np.where(np.isfinite(values), values, 0.0)
    return [float(np.abs(finite).sum()), float(np.vdot(finite, _noise(finite.shape, 2.0)))]


def _probes(problem: SaddleProblem) -> dict[str, list[list[float]]]:
    K = problem.K
    x, v = _noise(K.input_shape, 1.0), _noise(K.output_shape, 1.0)
    probes = {"K": [_fingerprint(K.apply(x)), _fingerprint(K.adjoint(v)), [K.norm_bound(), 0.0]], "g": [], "h": []}
    with np.errstate(all="ignore"):
        for name, f, point in ("g", problem.g, x), ("h", problem.h, v):
            for scale in 0.01, 1.0, 100.0:
                inside = f.prox(np, scale * point, 1.0)
                probes[name] += _fingerprint(inside), _fingerprint(f.value(np, inside))
    return probes


def described_problem(problem: Problem) -> dict[str, Any]:
    if isinstance(problem, EnergyProblem):
        return {"energy": described(problem), "shapes": {name: list(shape) for name, shape in problem.shapes.items()}}
    tree = {name: described(getattr(problem, name)) for name in ("g", "K", "h", "x0", "v0")}
    tree["shapes"] = {"x": list(problem.K.input_shape), "v": list(problem.K.output_shape)}
    return tree | {"probes": _probes(problem)} if own_parts(tree) else tree


def part_names(tree: dict[str, Any]) -> tuple[str, ...]:
    """Those that make a described problem what it is."""
    return ("energy",) if "energy" in tree else ("g", "K", "h")


def rebuilt_problem(tree: dict[str, Any]) -> Any:
    if "energy" in tree:
        return rebuilt(tree["energy"])
    return SaddleProblem(*(rebuilt(tree[name]) for name in ("g", "K", "h", "x0", "v0")))


def difference(given: Any, stored: Any, path: str) -> str | None:
    """The first place where two descriptions disagree."""
    if isinstance(given, dict) and isinstance(stored, dict):
        names = [[tree[key] for key in (*_KINDS, "own") if isinstance(tree.get(key), str)] for tree in (given, stored)]
        if names[0] != names[1]:
            return path
        if "arguments" in given and "arguments" in stored:
            given, stored = given["arguments"], stored["arguments"]
        places = (difference(given[key], stored[key], f"{path}.{key}") for key in stored if key in given)
    elif isinstance(given, list) and isinstance(stored, list) and len(given) == len(stored):
        places = (difference(a, b, f"{path}[{k}]") for k, (a, b) in enumerate(zip(given, stored, strict=True)))
    else:
        is_same = not isinstance(given, list | dict) and not isinstance(stored, list | dict)
        return None if is_same and np.array_equal(given, stored) else path
    return next(filter(None, places), None)


def problem_difference(problem: Any, stored: dict[str, Any]) -> str | None:
    """Where the problem is not the stored one. Its start does not matter any more."""
    given = described_problem(problem)
    if part_names(given) != part_names(stored):
        return "kind"
    for name in "shapes", *part_names(stored):
        if place := difference(given[name], stored[name], name):
            return place
    for name, expected in stored.get("probes", {}).items():
        found = np.array((given.get("probes") or _probes(problem))[name])
        if (np.abs(found - expected) > 1e-9 * found[:, :1]).any():
            return f"what {name} computes"
    return None
