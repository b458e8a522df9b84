"""Finds plugins, the built-in ones included, and looks up what they offer by name."""

from __future__ import annotations

import pkgutil
import warnings
from collections.abc import Callable
from functools import cache
from importlib import metadata
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

import pluggy

from saddlery import hooks
from saddlery.errors import InputError

if TYPE_CHECKING:
    from saddlery.backend import Backend

Kind = Literal["backend", "solver", "problem", "command", "function", "operator", "finisher"]

_TYPES = {
    "backend": "saddlery.hooks:BackendEntry",
    "solver": "saddlery.solvers:Method",
    "command": "click:Command",
}
"""What each kind must be, by name because `--help` must not import NumPy. The other kinds are callables."""


class Plugin(NamedTuple):
    module: str
    distribution: str
    version: str


class Offer(NamedTuple):
    value: Any
    plugin: Plugin


faults: list[tuple[Plugin, str]] = []
"""What was skipped so far, and why."""


def report(plugin: Plugin, fault: str) -> None:
    if (plugin, fault) not in faults:
        faults.append((plugin, fault))
        warnings.warn(f"plugin {plugin.module} {fault}", stacklevel=1)


@cache
def plugins() -> dict[Plugin, metadata.EntryPoint]:
    """Every installed plugin, in a fixed order in which no outsider can take a built-in's name."""
    found = {
        Plugin(entry.value, *((entry.dist.name, entry.dist.version) if entry.dist else ("", ""))): entry
        for entry in {entry.value: entry for entry in metadata.entry_points(group="saddlery")}.values()
    }
    return dict(sorted(found.items(), key=lambda item: (item[0].distribution != "saddlery", item[0])))


@cache
def _manager() -> pluggy.PluginManager:
    manager = pluggy.PluginManager("saddlery")
    manager.add_hookspecs(hooks)
    # One at a time, because pluggy's own loader gives up at the first broken plugin.
    for plugin, entry in plugins().items():
        try:
            manager.register(module := entry.load(), plugin.module)
            manager.check_pending()
            for name in (f"saddlery_{kind}s" for kind in get_args(Kind)):
                if hasattr(module, name) and manager.parse_hookimpl_opts(module, name) is None:
                    report(plugin, f"has a function {name} that lacks the decorator @saddlery.hookimpl")
        except pluggy.PluginValidationError as error:
            manager.set_blocked(plugin.module)
            report(plugin, f"was skipped: {error}. The hooks are {', '.join(f'saddlery_{k}s' for k in get_args(Kind))}")
        except (Exception, SystemExit) as error:
            manager.set_blocked(plugin.module)
            report(plugin, f"was skipped: {error!r}")
    return manager


@cache
def offers(kind: Kind) -> dict[str, Offer]:
    """Everything of one kind, by name, with the plugin that it comes from."""
    found: dict[str, Offer] = {}
    expected = pkgutil.resolve_name(_TYPES.get(kind, "collections.abc:Callable"))
    for hook in getattr(_manager().hook, f"saddlery_{kind}s").get_hookimpls():
        plugin = next(plugin for plugin in plugins() if plugin.module == hook.plugin_name)
        try:
            offered = dict(hook.function())
        except (Exception, SystemExit) as error:
            report(plugin, f"had its {kind}s skipped: {error!r}")
            continue
        for name, value in offered.items():
            if name in found:
                report(plugin, f"offers {kind} {name!r}, which is taken by {found[name].plugin.distribution}")
            elif not isinstance(name, str) or not isinstance(value, expected):
                wanted = "Solver" if kind == "solver" else expected.__name__
                report(plugin, f"offers {kind} {name!r}, which is not a named {wanted}")
            else:
                found[name] = Offer(value, plugin)
    return dict(sorted(found.items()))


def find(kind: Kind, name: object, distribution: str | None = None) -> Any:
    """One thing by name. `distribution` is where it is known to come from, to name in the error."""
    known = offers(kind)
    if isinstance(name, str) and name in known:
        return known[name].value
    if distribution:
        raise InputError(f"{kind} {name!r} comes from the plugin {distribution}, which is missing or broken here")
    raise InputError(f"unknown {kind} {name!r}; the installed ones are {', '.join(known)}")


def origin(kind: Kind, name: str) -> str | None:
    """The distribution that offers this name."""
    offer = offers(kind).get(name)
    return offer.plugin.distribution if offer else None


def ranked(kind: Kind, rank: Callable[[Any], float | None]) -> dict[str, float]:
    """Ranks by name, highest first, without those that have none. A plugin that raises is reported and left out."""
    ranks = {}
    for name, (value, plugin) in offers(kind).items():
        try:
            if (found := rank(value)) is not None:
                ranks[name] = float(found)
        except Exception as error:
            if plugin.distribution == "saddlery":
                raise
            report(plugin, f"had its {kind} {name!r} left out: {error!r}")
    return dict(sorted(ranks.items(), key=lambda item: (-item[1], origin(kind, item[0]) != "saddlery")))


def create_backend(name: str) -> Backend:
    """Start a backend, given as "name" or "name:device"."""
    name, _, device = str(name).partition(":")
    entry: hooks.BackendEntry = find("backend", name)
    return entry.create(device or None)


def create_problem(name: str, *arguments: Any, **options: Any) -> Any:
    """Build a problem that a plugin has registered."""
    return find("problem", name)(*arguments, **options)
