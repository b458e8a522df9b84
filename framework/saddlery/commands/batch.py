"""Several jobs in one call of a command. One that fails is reported, and the rest go on."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Collection, Mapping
from contextlib import closing, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import click

from saddlery.commands.outputs import Outputs, staged, try_writing
from saddlery.commands.summary import (
    TO_GO_ON,
    as_json_text,
    echo_json,
    exit_status,
    summary_facts,
    summary_lines,
    written_lines,
)
from saddlery.errors import SaddleryError

if TYPE_CHECKING:
    from saddlery.cluster import Crew
    from saddlery.commands.solving import Job
    from saddlery.result import Ending

Run = Callable[["Job"], tuple["Ending", Outputs]]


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


def _stamp(file: str) -> tuple[str, int, int] | None:
    with suppress(OSError):
        return file, (status := Path(file).stat()).st_size, status.st_mtime_ns
    return None


def _report(run: Run | None, pose: Callable[[], Any], record: Path) -> Any:
    """The summary of a job. `record` keeps that of a finished one, so that a stopped batch need not repeat it."""
    from saddlery import files

    kept = json.loads(record.read_text()) if record.is_file() else None
    if kept and all(Path(file).is_file() for file in kept["files"].values()):
        return kept
    work = pose()
    result, outputs = (None, work) if run is None or isinstance(work, Outputs) else run(work)
    report = {
        "status": exit_status(result),
        "summary": summary_lines(result, outputs.lines, outputs.files),
        "run": summary_facts(result, outputs.facts, outputs.files),
        **{name: getattr(outputs, name) for name in ("lines", "facts", "files")},
    }
    text = as_json_text(report)
    if not report["status"]:
        with files.replacing(record) as file:
            file.write(text.encode())
    return json.loads(text)


def _outputs(report: Any, out: Path) -> Outputs:
    outputs = Outputs("done", out)
    outputs.lines, outputs.facts = report["lines"], report["facts"]
    outputs.files = {role: Path(path) for role, path in report["files"].items()}
    return outputs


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

    `settings` tells this call from others, whose records are not used. `run` solves a `Job`.
    """
    from saddlery.cluster import crew

    try_writing(batch.name, out)
    with crew(workers, scheduler) as hands:
        _run_all(batch, run, out, as_json, hands, settings)


def _run_all(batch: Batch, run: Run | None, out: Path, as_json: bool, crew: Crew, settings: object) -> NoReturn:
    names, reports, failures, statuses = list(batch.jobs), {}, {}, set()
    identity = ascii([settings, Path.cwd(), list(map(_stamp, [*names, *sorted(batch.inputs)]))])
    (records := out / f".batch-{sha256(identity.encode()).hexdigest()[:16]}").mkdir(exist_ok=True)
    tasks = [partial(_report, run, pose, records / f"{place}.json") for place, pose in enumerate(batch.jobs.values())]
    try:
        with closing(crew.outcomes(tasks)) as outcomes:
            for place, report in outcomes:
                shown = click.format_filename(names[place])
                if isinstance(report, Exception):
                    failures[place] = str(report) if isinstance(report, SaddleryError | OSError) else repr(report)
                    click.echo(f"Error: {shown}: {failures[place]}", err=True)
                    statuses.add(1)
                    continue
                reports[place] = report
                statuses.add(report["status"])
                if not as_json:
                    click.echo("\n".join([shown, *report["summary"], ""]))
                if 130 in statuses:
                    break
    except KeyboardInterrupt:
        statuses.add(130)
    with staged(batch.name, out, batch.source if reports else None) as joint:
        if reports:
            batch.finish({names[place]: _outputs(reports[place], out) for place in sorted(reports)}, joint)
    if 130 in statuses:
        click.echo(TO_GO_ON, err=True)
    else:
        shutil.rmtree(records, ignore_errors=True)
    if as_json:
        runs = [{"file": names[place], **reports[place]["run"]} for place in sorted(reports)]
        failed = [{"file": names[place], "error": failures[place]} for place in sorted(failures)]
        echo_json({**joint.facts, **joint.files, "runs": runs, "failed": failed})
    else:
        lines = [f"failed       {click.format_filename(names[place])}" for place in sorted(failures)]
        click.echo("\n".join([*joint.lines, *lines, *written_lines(joint.files)]))
    raise click.exceptions.Exit(next((status for status in (130, 1, 3) if status in statuses), 0))
