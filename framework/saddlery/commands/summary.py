"""How commands print a run, and the status that they exit with."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

if TYPE_CHECKING:
    from saddlery.result import Ending, Record

TO_GO_ON = "Stopped. To go on, give the same command again."
FAILED, STOPPED_SHORT, INTERRUPTED = 1, 3, 130
"""The exit statuses besides 0."""


@contextmanager
def resumable() -> Iterator[None]:
    """Around work that keeps what it has finished."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo(TO_GO_ON, err=True)
        raise


def as_json_text(facts: Any) -> str:
    return json.dumps(facts, default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))


def echo_json(facts: Any) -> None:
    """JSON has no infinity, so that becomes null."""
    click.echo(json.dumps(json.loads(as_json_text(facts), parse_constant=lambda constant: None)))


def values_line(record: Record, is_convex: bool) -> str:
    if is_convex:
        return f"certificate  primal {record.primal:.7g}, dual {record.dual:.7g}, gap {record.gap:.1e}"
    return f"energy       {record.energy:.7g}, constraint violation {record.violation:.1e}"


def summary_facts(result: Ending | None, facts: Mapping[str, Any], written: Mapping[str, Path]) -> dict[str, Any]:
    names = "primal", "dual", "gap", "energy", "violation", "status", "iterations", "seconds", "solver", "backend"
    return {**facts, **{name: getattr(result, name) for name in names if hasattr(result, name)}, **written}


def summary_lines(result: Ending | None, lines: Sequence[str], written: Mapping[str, Path]) -> list[str]:
    if result is None:
        return [*lines, *written_lines(written)]
    steps = f"{result.iterations} iteration{'s' * (result.iterations != 1)}"
    run = f"{result.status} after {steps} of {result.solver} on {result.backend}"
    values = values_line(result.history[-1], hasattr(result, "gap"))
    return [*lines, values, f"run          {run}, {result.seconds:.2f} s", *written_lines(written)]


def written_lines(written: Mapping[str, Path]) -> list[str]:
    paths = [click.format_filename(path) for path in written.values()]
    return ["wrote        " + (" and " if len(paths) == 2 else "\n" + 13 * " ").join(paths)] if paths else []


def exit_status(result: Ending | None) -> int:
    statuses = {"converged": 0, "zero-within-rounding": 0, "finished": 0, "interrupted": INTERRUPTED}
    return 0 if result is None else statuses.get(result.status, STOPPED_SHORT)


def conclude(
    result: Ending | None,
    as_json: bool,
    checkpoint: Path | None,
    lines: Sequence[str] = (),
    facts: Mapping[str, Any] | None = None,
    written: Mapping[str, Path] | None = None,
) -> NoReturn:
    """Print the summary. Exit with 0, with 130 after Ctrl-C, or with 3 if the run stopped short."""
    if as_json:
        echo_json(summary_facts(result, facts or {}, written or {}))
    else:
        click.echo("\n".join(summary_lines(result, lines, written or {})))
        if checkpoint and result and result.status in ("interrupted", "time-limit"):
            click.echo(f"to go on     saddlery resume {shlex.quote(str(checkpoint))}")
    raise click.exceptions.Exit(exit_status(result))
