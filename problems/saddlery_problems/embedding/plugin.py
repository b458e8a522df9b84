"""Registers `saddlery segment`, a sample problem, and what `resume` returns for `embed` and `segment`."""

import pkgutil
from collections.abc import Callable
from typing import Any

import click

from saddlery import hookimpl


def _late(name: str) -> Callable[..., Any]:
    """Listing what is installed should not load scikit-learn and Numba."""
    return lambda *arguments, **options: pkgutil.resolve_name(f"{__package__}.{name}")(*arguments, **options)


@hookimpl
def saddlery_problems() -> dict[str, Callable[..., Any]]:
    return {"small-photo": _late("segmentation:sample_problem")}


@hookimpl
def saddlery_finishers() -> dict[str, Callable[..., Any]]:
    return {"embedding": _late("embedding:Embedding"), "segmentation": _late("segmentation:finish_segmentation")}


@hookimpl
def saddlery_commands() -> dict[str, click.Command]:
    from saddlery_problems.embedding.command import segment_command

    return {"segment": segment_command}
