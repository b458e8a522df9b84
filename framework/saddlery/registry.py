"""Finds plugins, the built-in ones included, and looks up what they offer by name."""

from __future__ import annotations

import warnings
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import pluggy

from saddlery import hooks
from saddlery.errors import InputError

if TYPE_CHECKING:
    from saddlery.backend import Backend
    from saddlery.problem import SaddleProblem

Kind: TypeAlias = Literal["backend", "solver", "problem", "command"]


def _origin(entry: metadata.EntryPoint) -> tuple[bool, str]:
    """A fixed order, in which no outsider can take a built-in's name."""
    return entry.dist is None or entry.dist.name != "saddlery", entry.value


@cache
def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("saddlery")
    manager.add_hookspecs(hooks)
    # One at a time, because pluggy's own loader gives up at the first broken plugin.
    for entry in sorted(metadata.entry_points(group="saddlery"), key=_origin):
        try:
            manager.register(entry.load(), entry.value)
            manager.check_pending()
        except Exception as error:
            manager.set_blocked(entry.value)
            warnings.warn(f"plugin {entry.value} was skipped: {error!r}", stacklevel=1)
    return manager


@cache
def entries(kind: Kind) -> dict[str, Any]:
    """Everything of one kind, by name."""
    found: dict[str, Any] = {}
    for hook in getattr(_manager().hook, f"saddlery_{kind}s").get_hookimpls():
        try:
            offered = dict(hook.function())
        except Exception as error:
            warnings.warn(f"the {kind}s of plugin {hook.plugin_name} were skipped: {error!r}", stacklevel=1)
            continue
        for name in offered.keys() & found.keys():
            warnings.warn(f"plugin {hook.plugin_name} offers {kind} {name!r}, which is taken", stacklevel=1)
        found = offered | found
    return dict(sorted(found.items()))


def find(kind: Kind, name: object) -> Any:
    known = entries(kind)
    if not isinstance(name, str) or name not in known:
        raise InputError(f"unknown {kind} {name!r}; the installed ones are {', '.join(known)}")
    return known[name]


def create_backend(name: str) -> Backend:
    """Start a backend, given as "name" or "name:device"."""
    name, _, device = str(name).partition(":")
    entry: hooks.BackendEntry = find("backend", name)
    return entry.create(device or None)


def create_problem(name: str, *arguments: Any, **options: Any) -> SaddleProblem:
    """Build a problem that a plugin has registered."""
    problem: SaddleProblem = find("problem", name)(*arguments, **options)
    return problem
