"""Registers what this package offers."""

from collections.abc import Callable
from typing import Any

import click

from saddlery import hookimpl


@hookimpl
def saddlery_problems() -> dict[str, Callable[..., Any]]:
    from saddlery_problems.flattening.model import flattening_problem

    return {"flattening": flattening_problem}


@hookimpl
def saddlery_finishers() -> dict[str, Callable[..., Any]]:
    from saddlery_problems.flattening.decomposition import finish_intrinsic
    from saddlery_problems.flattening.transform import finish_flattening

    return {"flattening": finish_flattening, "intrinsic": finish_intrinsic}


@hookimpl
def saddlery_commands() -> dict[str, click.Command]:
    from saddlery_problems.flattening.commands import flatten_command, intrinsic_command

    return {"flatten": flatten_command, "intrinsic": intrinsic_command}
