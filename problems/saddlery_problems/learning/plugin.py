"""Registers template learning."""

from collections.abc import Callable
from typing import Any

import click

from saddlery import hookimpl


@hookimpl
def saddlery_problems() -> dict[str, Callable[..., Any]]:
    from saddlery_problems.learning.problem import LearningProblem

    return {"learning": LearningProblem}


@hookimpl
def saddlery_solvers() -> dict[str, Any]:
    from saddlery_problems.learning.solver import Alternation

    return {"alternation": Alternation()}


@hookimpl
def saddlery_finishers() -> dict[str, Callable[..., Any]]:
    from saddlery_problems.learning.learned import finish_learning

    return {"learning": finish_learning}


@hookimpl
def saddlery_commands() -> dict[str, click.Command]:
    from saddlery_problems.learning.command import learn_command

    return {"learn": learn_command}
