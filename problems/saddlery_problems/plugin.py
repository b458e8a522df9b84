"""Registers the built-in problems and their commands."""

from collections.abc import Callable
from typing import Any

import click

from saddlery import hookimpl


@hookimpl
def saddlery_problems() -> dict[str, Callable[..., Any]]:
    from saddlery_problems.covering import covering_problem
    from saddlery_problems.covering.figure4 import figure4_problem

    return {"covering": covering_problem, "figure4": figure4_problem}


@hookimpl
def saddlery_finishers() -> dict[str, Callable[..., Any]]:
    from saddlery_problems.covering.solution import finish_covering
    from saddlery_problems.objects.finding import finish_objects

    return {"covering": finish_covering, "objects": finish_objects}


@hookimpl
def saddlery_commands() -> dict[str, click.Command]:
    from saddlery_problems.objects.command import cover_command

    return {"cover": cover_command}
