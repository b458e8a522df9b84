"""Registers the framework's own solvers, functions, operators and commands."""

from typing import Any

from saddlery import hookimpl


@hookimpl
def saddlery_solvers() -> dict[str, Any]:
    from saddlery.embedding import Bregman, Pursuit
    from saddlery.solvers import FPD, Accelerated, Halpern, Nesterov, WorkingSet

    solvers = FPD(), Nesterov(), Halpern(), Accelerated(), WorkingSet(), Bregman(), Pursuit()
    return {solver.name: solver for solver in solvers}


# Checkpoints store these names, and those of the constructors' parameters.


@hookimpl
def saddlery_problems() -> dict[str, Any]:
    from saddlery.embedding import EmbeddingProblem

    return {"embedding": EmbeddingProblem}


@hookimpl
def saddlery_functions() -> dict[str, Any]:
    from saddlery import functions

    names = "Blocks", "Box", "Conjugate", "GroupL2", "L1", "Linear", "Simplex", "SquaredL2"
    return {name: getattr(functions, name) for name in names}


@hookimpl
def saddlery_operators() -> dict[str, Any]:
    from saddlery import operators

    names = "Convolution", "GraphDifferences", "GridDifferences", "Matrix", "Scaled", "Stack", "TemplateBank"
    return {name: getattr(operators, name) for name in (*names, "WindowDifferences")}


@hookimpl
def saddlery_commands() -> dict[str, Any]:
    from saddlery.commands.compare import compare_command
    from saddlery.commands.inspect import inspect_command
    from saddlery.commands.plugins import plugins_command
    from saddlery.commands.resume import resume_command

    return {
        command.name or "": command for command in (compare_command, inspect_command, plugins_command, resume_command)
    }
