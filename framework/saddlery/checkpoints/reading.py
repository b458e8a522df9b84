"""`read_checkpoint`: what a file says of its run. It needs no plugin, and does not disturb a run that is going."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

import psutil

from saddlery import archive
from saddlery.checkpoints import describing
from saddlery.checkpoints.saving import FORMAT
from saddlery.energy import Candidate
from saddlery.errors import InputError
from saddlery.lowered import Point
from saddlery.result import Record


def records(columns: dict[str, Any]) -> list[Record]:
    names = Record._fields if "violation" in columns else Record._fields[:-1]
    return [Record(*row) for row in zip(*(columns[name].tolist() for name in names), strict=True)]


def verify(tree: Any) -> None:
    """Test the checksums, with one array in memory at a time."""
    archive.map_arrays(lambda stored, path: stored.load().size, tree)


def stored_problem(tree: dict[str, Any], path: Path) -> Any:
    if own := describing.own_parts(tree):
        raise InputError(
            f"the problem in {path} has Python code of your own ({', '.join(own)}), which a checkpoint never holds; "
            "pass the problem again, as in saddlery.resume(path, problem). A plugin can offer its classes "
            "through the hooks saddlery_functions, saddlery_operators and saddlery_problems"
        )
    return describing.rebuilt_problem(tree)


def _outline(tree: Any) -> str:
    """Such as Conjugate(GroupL2)."""
    if isinstance(tree, list):
        return ", ".join(filter(None, map(_outline, tree)))
    if not isinstance(tree, dict):
        return ""
    name = next((str(tree[key]) for key in ("function", "operator", "solver", "problem", "own") if key in tree), "")
    inner = _outline(list(tree.get("arguments", {}).values()))
    return f"{name}({inner})" if inner else name


def _is_alive(process: dict[str, Any]) -> bool:
    try:
        found = psutil.Process(process["id"])
        return bool(abs(found.create_time() - process["started"]) < 2 and found.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


@dataclass(frozen=True, eq=False, kw_only=True)
class Checkpoint:
    """A run as it was last saved. The values are those that the file states."""

    path: Path
    status: str
    """A `Status`, or "running" if the run had not ended."""
    live: bool
    """Whether the run is still going on this machine."""
    saved: datetime
    solver: str
    backend: str
    command: str | None
    parts: dict[str, str]
    """The kinds of g, K and h, or that of a non-convex problem's energy."""
    shapes: dict[str, list[int]]
    options: dict[str, Any]
    history: tuple[Record, ...] = field(repr=False)
    kept: tuple[int, ...] = field(repr=False)
    """The iterations whose iterates were kept."""

    def problem(self) -> Any:
        with archive.opened(self.path, FORMAT) as tree:
            return stored_problem(archive.loaded(tree["problem"]), self.path)

    def iterates(self) -> Iterator[tuple[int, Point | Candidate]]:
        """Each kept iterate with its iteration, read one at a time."""
        with archive.opened(self.path, FORMAT) as tree:
            for iteration, point in tree["iterates"].items():
                arrays = archive.loaded(point)
                yield int(iteration), arrays if "energy" in self.parts else Point(**arrays)


def read_checkpoint(path: str | PathLike[str]) -> Checkpoint:
    """Read a checkpoint's description, after testing every checksum in it."""
    with archive.opened(Path(path), FORMAT) as tree:
        verify(tree)
        sequel = tree["sequel"]
        return Checkpoint(
            path=Path(path),
            status=tree["status"],
            live=tree["status"] == "running" and _is_alive(tree["process"]),
            saved=datetime.fromtimestamp(tree["saved"]).astimezone(),
            solver=_outline(tree["solver"]),
            backend=tree["backend"]["description"],
            command=sequel["name"] if sequel and sequel["kind"] == "command" else None,
            parts={name: _outline(tree["problem"][name]) for name in describing.part_names(tree["problem"])},
            shapes=tree["problem"]["shapes"],
            options=tree["options"],
            history=tuple(records(archive.loaded(tree["history"]))),
            kept=tuple(map(int, tree["iterates"])),
        )
