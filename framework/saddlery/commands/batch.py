"""Several jobs in one call of a command. One that fails is reported, and the rest go on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import click

from saddlery.commands.outputs import Outputs, staged
from saddlery.commands.summary import echo_json, exit_status, summary_facts, summary_lines, written_lines
from saddlery.errors import SaddleryError

if TYPE_CHECKING:
    from saddlery.commands.solving import Job
    from saddlery.result import Ending


class Batch(NamedTuple):
    """What a solving command's function returns for several input files."""

    jobs: Mapping[str, Callable[[], Job]]
    """By file. Each is called when its turn comes, so one job at a time is in memory."""
    finish: Callable[[Mapping[str, Outputs], Outputs], object]
    """Gets the outputs of the jobs that succeeded, by file, and writes the joint ones."""
    name: str
    source: str | None = None
    """`name` and `source` are those of the joint outputs, as in `Job`."""


def run_batch(batch: Batch, run: Callable[[Job], tuple[Ending, Outputs]], out: Path, as_json: bool) -> NoReturn:
    """Exit with 130 after Ctrl-C, else with 1 if a job failed, else with 3 if one stopped short."""
    done, runs, failed, statuses = {}, [], [], set()
    for file, pose in batch.jobs.items():
        try:
            result, outputs = run(pose())
        except KeyboardInterrupt:
            statuses.add(130)
        except Exception as error:  # whatever one file sets off, the others still get their turn
            reason = str(error) if isinstance(error, SaddleryError | OSError) else repr(error)
            click.echo(f"Error: {click.format_filename(file)}: {reason}", err=True)
            failed.append({"file": file, "error": reason})
            statuses.add(1)
        else:
            done[file] = outputs
            runs.append({"file": file, **summary_facts(result, outputs.facts, outputs.files)})
            statuses.add(exit_status(result))
            if not as_json:
                lines = summary_lines(result, outputs.lines, outputs.files)
                click.echo("\n".join([click.format_filename(file), *lines, ""]))
            del result
        if 130 in statuses:
            break
    with staged(batch.name, out, batch.source if done else None) as joint:
        if done:
            batch.finish(done, joint)
    if as_json:
        echo_json({**joint.facts, **joint.files, "runs": runs, "failed": failed})
    else:
        failures = [f"failed       {click.format_filename(failure['file'])}" for failure in failed]
        click.echo("\n".join([*joint.lines, *failures, *written_lines(joint.files)]))
    raise click.exceptions.Exit(next((status for status in (130, 1, 3) if status in statuses), 0))
