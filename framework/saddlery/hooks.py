"""The hooks that a plugin may implement. A plugin is a module named in the `saddlery` entry-point group.

Every plugin module is imported on every start, so keep heavy imports inside the hooks.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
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

single_run = ContextVar("single_run", default=False)
"""True under a command with one input, where one solve alone must earn back a backend's start-up."""


class BackendEntry(NamedTuple):
    """A backend that is not started yet."""

    create: Callable[[str | None], Backend]
    """Takes what follows the colon in "name:device", if anything. It may raise `BackendUnavailableError`."""
    preference: Callable[[SaddleProblem, Solver[Any]], float] = lambda problem, solver: 0.0
    """`auto` takes the highest that can run, and never one at 0. `scipy` is 1."""
    devices: Callable[[], Mapping[str, str]] = dict
    """For `saddlery plugins`: what may follow the colon, each with a description."""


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
