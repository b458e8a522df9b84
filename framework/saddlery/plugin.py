"""Registers the built-in solvers."""

from typing import Any

from saddlery import hookimpl


@hookimpl
def saddlery_solvers() -> dict[str, Any]:
    from saddlery.solvers import FPD, Accelerated, Halpern, Nesterov, WorkingSet

    return {solver.name: solver for solver in (FPD(), Nesterov(), Halpern(), Accelerated(), WorkingSet())}
