"""Registers `saddlery segment`, and what `resume` returns for `embed` and `segment`."""

from collections.abc import Callable
from typing import Any

from saddlery import hookimpl


@hookimpl
def saddlery_finishers() -> dict[str, Callable[..., Any]]:
    from saddlery_problems.embedding.embedding import Embedding

    return {"embedding": Embedding}
