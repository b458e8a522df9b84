"""What follows a solve, in a form that a checkpoint can hold."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple


class Sequel(NamedTuple):
    """`resume` returns finisher(problem, result, **data), for the finisher that a plugin offers under `name`.

    `data` holds arrays, numbers and text, in lists and dictionaries.
    """

    name: str
    data: Mapping[str, Any]
    kind: Literal["finisher", "command"] = "finisher"
    out: Path | None = None
    """Where a command writes. It is stored as seen from the checkpoint, so that the two can move together."""
