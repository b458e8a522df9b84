"""Several jobs in one call of a command. One that fails is reported, and the rest go on."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import click

from saddlery.commands.outputs import Outputs, try_writing

if TYPE_CHECKING:
    from saddlery.commands.solving import Job
    from saddlery.result import Ending

type Run = Callable[[Job, Path], tuple[Ending, Outputs]]


class Batch(NamedTuple):
    """What a solving command's function returns for several input files."""

    jobs: Mapping[str, Callable[[], Job | Outputs]]
    """By file. Each is called when its turn comes, so one job at a time is in a process's memory. One that has no
    single problem to solve does all its work then, and returns its outputs."""
    finish: Callable[[Mapping[str, Outputs], Outputs], object]
    """Gets the outputs of the jobs that succeeded, by file, and writes the joint ones."""
    name: str
    source: str | None = None
    """`name` and `source` are those of the joint outputs, as in `Job`."""
    inputs: Collection[str] = ()
    """Files that the jobs read besides their own. A stopped batch begins anew if one of them has changed."""
    time_limit: float | None = None
    """For each job, from the start of its function. A solving command fills it in."""


def run_batch(
    batch: Batch,
    out: Path,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    settings: object,
    run: Run | None = None,
) -> NoReturn:
    """Exit with 130 after Ctrl-C, else with 1 if a job failed, else with 3 if one stopped short.

    `settings` tells this call from others, whose records are not used. `run` solves a `Job` and writes into a folder.
    """
    from saddlery import files
    from saddlery.cluster import crew
    from saddlery.commands.batch_run import BatchRun, folder_for

    try_writing(batch.name, out)
    folder = folder_for(batch, out)
    tell = partial(click.echo, f"Waiting for another run of these files into {out} to end.", err=True)
    with files.locked(folder.with_name(f"{folder.name}.lock"), tell), crew(workers, scheduler) as hands:
        status = BatchRun(batch, folder, settings, as_json).go(hands, run)
    raise click.exceptions.Exit(status)
