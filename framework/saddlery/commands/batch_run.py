"""One run of a batch, which keeps the jobs' files and the joint table in agreement. docs/batches.md has the rules."""

import os
import shutil
from collections.abc import Collection
from contextlib import closing, suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

import click

from saddlery import deadline
from saddlery.cluster import Crew
from saddlery.commands.batch import Batch, Run
from saddlery.commands.ledger import Joint, Ledger
from saddlery.commands.outputs import Outputs, changing, names_in, new_folder, publish
from saddlery.commands.reports import Report
from saddlery.commands.summary import FAILED, INTERRUPTED, TO_GO_ON, echo_json, resumable, written_lines
from saddlery.errors import InputError, SaddleryError


def _hash(*facts: object) -> str:
    return sha256(ascii(facts).encode()).hexdigest()[:16]


def _path_hash(file: str) -> str:
    return _hash(os.path.realpath(file))


def _stamp(file: str) -> tuple[str, int, int] | None:
    with suppress(OSError):
        return file, (status := Path(file).stat()).st_size, status.st_mtime_ns
    return None


def folder_for(batch: Batch, out: Path) -> Path:
    """For the records and drafts of all runs of this command on these files, whatever their options."""
    command = click.get_current_context().info_name
    return out / f".batch-{_hash(command, batch.name, batch.source or sorted(map(_path_hash, batch.jobs)))}"


def _timed_report(time_limit: float | None, *arguments: Any) -> Report:
    with deadline.within(time_limit):
        return Report.of_job(*arguments)


class BatchRun:
    """Jobs are known by their place in the batch. The caller sees to it that no other run uses `folder`."""

    def __init__(self, batch: Batch, folder: Path, settings: object, as_json: bool) -> None:
        self._batch, self._folder, self._out, self._as_json = batch, folder, folder.parent, as_json
        self._names = list(batch.jobs)
        self._identity = _hash(settings, Path.cwd(), folder, list(map(_stamp, [*self._names, *sorted(batch.inputs)])))
        self._reports: dict[int, Report] = {}
        self._failures: dict[int, str] = {}
        self._is_stopped = False
        self._holds_back = folder.name in Ledger(self._out).joints
        """Whether the jobs' files wait for the end. They do if there is a joint table, which they would contradict."""

    def go(self, crew: Crew, run: Run | None) -> int:
        """Do the jobs, write the joint outputs and print the summary. It returns the exit status."""
        self._folder.mkdir(exist_ok=True)
        due, repeated = list(range(len(self._names))), set[int]()
        while True:
            try:
                self._do(due, crew, run)
            except KeyboardInterrupt:
                self._is_stopped = True
            with resumable(), changing(self._out):
                due = self._drop_altered(repeated)
                if self._is_stopped or not due:
                    joint = self._conclude()
                    break
            self._holds_back, repeated = True, repeated.union(due)
        self._print(joint)
        if self._is_stopped:
            click.echo(TO_GO_ON, err=True)
            return INTERRUPTED
        return FAILED if self._failures else max((report.status for report in self._reports.values()), default=0)

    def _record(self, place: int) -> Path:
        return self._folder / f"{self._identity}-{place}.json"

    def _do(self, places: list[int], crew: Crew, run: Run | None) -> None:
        for place in places:
            if kept := Report.kept_in(self._record(place)):
                self._take(place, kept)
        due = [place for place in places if place not in self._reports and place not in self._failures]
        report = partial(_timed_report, self._batch.time_limit, run)
        tasks = [partial(report, self._batch.jobs[self._names[k]], self._out, self._folder) for k in due]
        with closing(crew.outcomes(tasks)) as outcomes:
            for index, outcome in outcomes:
                if isinstance(outcome, Exception):
                    self._fail(due[index], outcome)
                    continue
                self._take(due[index], outcome)
                if outcome.status == INTERRUPTED:
                    raise KeyboardInterrupt

    def _fail(self, place: int, error: Exception) -> None:
        self._reports.pop(place, None)
        self._failures[place] = str(error) if isinstance(error, SaddleryError | OSError) else repr(error)
        click.echo(f"Error: {click.format_filename(self._names[place])}: {self._failures[place]}", err=True)

    def _take(self, place: int, report: Report) -> None:
        self._reports[place] = report
        try:
            report.keep_in(self._record(place))
            if report.is_draft and not self._holds_back:
                with changing(self._out):
                    self._publish(place)
        except OSError as error:
            self._fail(place, error)
            return
        if not self._as_json:
            waits = [f"files        wait for the end of this run, to move into {self._out} together"]
            where = waits if report.is_draft else written_lines(report.paths)
            click.echo("\n".join([click.format_filename(self._names[place]), *report.summary, *where, ""]))

    def _publish(self, place: int) -> None:
        """The files of this batch's other jobs are spared, as its inputs are."""
        report = self._reports[place]
        namesakes = (other for other in self._reports.values() if other.name == report.name and not other.is_draft)
        spared = {*report.inputs, *(path.name for other in namesakes for path in other.paths.values())}
        report.paths, report.is_draft = publish(report.paths, self._out, report.name, report.source, spared), False
        report.keep_in(self._record(place))

    def _drop_altered(self, repeated: Collection[int]) -> list[int]:
        """Forget the jobs whose files have changed during this run, and return those that get a second turn."""
        altered = [place for place, report in self._reports.items() if not report.is_intact()]
        for place in altered:
            if place in repeated:
                self._fail(place, InputError("its results were changed twice during this run, by something else"))
            else:
                del self._reports[place]
                click.echo(f"The results of {click.format_filename(self._names[place])} have been changed.", err=True)
        return [place for place in altered if place not in repeated]

    def _lacking(self, earlier: Joint) -> int:
        """How many of this batch's files an earlier joint table covers and this run has not finished."""
        done = {place for place, report in self._reports.items() if report.status != INTERRUPTED}
        left = {_path_hash(name) for place, name in enumerate(self._names) if place not in done}
        return len(left.intersection(earlier.inputs))

    def _joined(self) -> Outputs:
        joint = Outputs(self._batch.name, new_folder(self._folder))
        if done := {self._names[k]: self._reports[k].as_outputs(self._out) for k in sorted(self._reports)}:
            self._batch.finish(done, joint)
        return joint

    def _publish_all(self, ledger: Ledger) -> Outputs:
        for place in sorted(self._reports):
            if self._reports[place].is_draft:
                self._publish(place)
        batch, joint = self._batch, self._joined()
        joint.files = publish(joint.files, self._out, batch.name, batch.source, names_in(self._out, batch.inputs))
        sums = {path: one.checksums[role] for one in self._reports.values() for role, path in one.paths.items()}
        if tables := [path.name for path in joint.files.values()]:
            inputs = sorted(_path_hash(self._names[place]) for place in self._reports)
            ledger.enter(self._folder.name, Joint(tables, inputs, {path.name: sums[path] for path in sorted(sums)}))
        ledger.tell_outdated(sums)
        return joint

    def _conclude(self) -> Outputs:
        """Write the joint outputs. They and the drafts stay where they are if they would replace a fuller table."""
        ledger = Ledger(self._out)
        earlier = ledger.joints.get(self._folder.name)
        if earlier and (lacking := self._lacking(earlier)):
            joint, tables = self._joined(), ledger.tables(earlier)
            message = f"This run lacks {lacking} of the files in {tables}, so the earlier results stay as they are."
            advice = " Mend or leave out what failed, or delete that table, and give the command again."
            click.echo(message + ("" if self._is_stopped else advice), err=True)
        else:
            joint = self._publish_all(ledger)
            if not self._is_stopped:
                shutil.rmtree(self._folder, ignore_errors=True)
        return joint

    def _print(self, joint: Outputs) -> None:
        names, reports, failures = self._names, sorted(self._reports.items()), sorted(self._failures.items())
        if self._as_json:
            runs = [{"file": names[place], **report.run, **report.paths} for place, report in reports]
            failed = [{"file": names[place], "error": error} for place, error in failures]
            echo_json({**joint.facts, **joint.files, "runs": runs, "failed": failed})
        else:
            lines = [f"failed       {click.format_filename(names[place])}" for place, _ in failures]
            click.echo("\n".join([*joint.lines, *lines, *written_lines(joint.files)]))
