"""The hooks that a plugin may implement. A plugin is a module named in the `saddlery` entry-point group.

Every plugin module is imported on every start, so keep heavy imports inside the hooks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pluggy

if TYPE_CHECKING:
    import click

    from saddlery.backend import Backend
    from saddlery.energy import Problem
    from saddlery.functions import Function
    from saddlery.operators import Operator
    from saddlery.problem import SaddleProblem
    from saddlery.solvers import Method, Solver

hookspec = pluggy.HookspecMarker("saddlery")
hookimpl = pluggy.HookimplMarker("saddlery")


class BackendEntry(NamedTuple):
    """A backend that is not started yet."""

    create: Callable[[str | None], Backend]
    """Takes what follows the colon in "name:device", if anything. It may raise `BackendUnavailableError`."""
    preference: Callable[[SaddleProblem, Solver[Any]], float] = lambda problem, solver: 0.0
    """`auto` takes the highest that can run, and never one at 0. `scipy` is 1, `native` 2 and a GPU 3."""
    devices: Callable[[], Mapping[str, str]] = dict
    """For `saddlery plugins`: what may follow the colon, each with a description."""
    automatic: Callable[[float], Backend] | None = None
    """What `auto` calls in place of `create`, with the run's tolerance, if it should not take just any device."""


@hookspec
def saddlery_backends() -> Mapping[str, BackendEntry]:
    """Backends by name."""
    raise NotImplementedError


@hookspec
def saddlery_solvers() -> Mapping[str, Method[Any]]:
    """Solvers by name, with their default settings."""
    raise NotImplementedError


@hookspec
def saddlery_problems() -> Mapping[str, Callable[..., Problem]]:
    """Functions that build a problem, and the `EnergyProblem` classes that a checkpoint may rebuild, by name."""
    raise NotImplementedError


@hookspec
def saddlery_commands() -> Mapping[str, click.Command]:
    """Subcommands of `saddlery`, by name."""
    raise NotImplementedError


@hookspec
def saddlery_functions() -> Mapping[str, type[Function]]:
    """Function classes that a checkpoint may rebuild, by the name to store."""
    raise NotImplementedError


@hookspec
def saddlery_operators() -> Mapping[str, type[Operator]]:
    """Operator classes that a checkpoint may rebuild, by the name to store."""
    raise NotImplementedError


@hookspec
def saddlery_finishers() -> Mapping[str, Callable[..., Any]]:
    """Functions of (problem, result, **data) that make a tool's answer, by the name that its `Sequel` gives."""
    raise NotImplementedError
