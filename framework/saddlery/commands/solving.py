"""A command that poses one problem, solves it and writes files. Checkpoints and `resume` come with it."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from saddlery import deadline, registry
from saddlery.commands.batch import Batch, run_batch
from saddlery.commands.options import option, shared_options
from saddlery.commands.outputs import Outputs, names_in, staged, try_writing
from saddlery.commands.summary import conclude
from saddlery.errors import InputError
from saddlery.sequel import Sequel
from saddlery.signatures import signature_of

if TYPE_CHECKING:
    from saddlery.energy import Problem
    from saddlery.result import Ending


class Job(NamedTuple):
    """What a solving command's function returns."""

    problem: Problem
    name: str
    """The start of each output file's name."""
    data: Mapping[str, Any] = MappingProxyType({})
    """Keyword arguments for `finish`: arrays, numbers and text, in lists and dictionaries."""
    atol: float = 0.0
    source: str | None = None
    """Text that tells this input from others, such as a hash. With it, files that another source left under `name`
    are kept, and the new ones are named NAME-2, NAME-3, ..."""
    inputs: Collection[str] = ()
    """The resolved paths of files that were read, which are kept even if this source made them."""
    solver: Any = "auto"
    """The solver to take unless the user names one."""
    tol: float | None = None
    """The tolerance to reach unless the user gives one. By default, the solver's own."""


class SolvingCommand(click.Command):
    finisher: Callable[..., object] | str

    @property
    def finish(self) -> Any:
        return pkgutil.resolve_name(self.finisher) if isinstance(self.finisher, str) else self.finisher

    def invoke(self, ctx: click.Context) -> None:
        own = dict(ctx.params)
        shared = {parameter.name: own.pop(parameter.name) for parameter in _shared_parameters()}
        out, as_json, workers, scheduler = map(shared.pop, ("out", "as_json", "workers", "scheduler"))
        assert self.callback is not None
        ctx.with_resource(deadline.within(shared["time_limit"]))
        work = ctx.invoke(self.callback, **own)
        setting = str(ctx.info_name), out, shared
        if isinstance(work, Batch):
            if any(shared[name] is not None for name in ("checkpoint", "checkpoint_every", "keep_every")):
                raise click.UsageError("a checkpoint holds one run, so its options go with a single input file")
            run = partial(self._draft if workers is None and scheduler is None else _draft_by_name, *setting)
            work = work._replace(time_limit=shared["time_limit"])
            run_batch(work, out, as_json, workers, scheduler, [ctx.info_name, sorted((own | shared).items())], run)
        if workers or scheduler:
            click.echo("This input is one task, so it is solved here and not on workers.", err=True)
        result, sequel = self._solve(*setting, work)
        outputs = self.deliver(work.problem, result, sequel)
        conclude(result, as_json, shared["checkpoint"], outputs.lines, outputs.facts, outputs.files)

    def _solve(self, command: str, out: Path, options: dict[str, Any], job: Job) -> tuple[Ending, Sequel]:
        from saddlery.arrays import require_type
        from saddlery.solving import solve

        require_type(job, Job, f"what the command {self.name} returns", "a Job(problem, name)")
        self._require_fit(job.data, "the job's data")
        try_writing(job.name, out)
        # Names alone, since a checkpoint should not tell where its user keeps things.
        inputs = names_in(out, job.inputs)
        data = {"name": job.name, "data": job.data, "source": job.source, "inputs": inputs}
        sequel = Sequel(command, data, "command", out)
        if options["solver"] == "auto":
            options = options | {"solver": job.solver}
        if options["tol"] is None:
            options = options | {"tol": job.tol}
        return solve(job.problem, atol=job.atol, progress=True, sequel=sequel, **options), sequel

    def _draft(
        self, command: str, out: Path, options: dict[str, Any], job: Job, folder: Path
    ) -> tuple[Ending, Outputs]:
        """Solve one job of a batch, which will move its files from `folder` into `out`."""
        result, _ = self._solve(command, out, options, job)
        self.finish(job.problem, result, outputs := Outputs(job.name, folder), **job.data)
        return result, outputs

    def _require_fit(self, data: Mapping[str, Any], what: str) -> None:
        try:
            signature_of(self.finish).bind("problem", "result", "outputs", **data)
        except TypeError as error:
            raise InputError(f"{what} does not fit the finish function of {self.name}: {error}") from error

    def deliver(self, problem: Problem, result: Ending, sequel: Sequel) -> Outputs:
        assert sequel.out is not None
        job = sequel.data
        self._require_fit(job["data"], "the saved data, which another version may have written,")
        with staged(job["name"], sequel.out, job["source"], job["inputs"]) as outputs:
            self.finish(problem, result, outputs, **job["data"])
        return outputs


def _draft_by_name(command: str, *arguments: Any) -> Any:
    """On a worker, which has its own copy of each plugin."""
    return registry.find("command", command)._draft(command, *arguments)


def _shared_parameters() -> list[Any]:
    @click.command
    @shared_options
    @option("max-iterations")
    @option("checkpoint")
    @option("checkpoint-every")
    @option("keep-every")
    @option("workers")
    @option("scheduler")
    def holder() -> None: ...

    return holder.params


def solving_command(
    name: str, finish: Callable[..., object] | str, **settings: Any
) -> Callable[[Callable[..., Job | Batch]], click.Command]:
    """In place of `click.command`, on a function that takes its own options and returns a `Job` or a `Batch`.

    The command gains the shared options and those for checkpoints. After the solve, and again after
    `saddlery resume`, it calls finish(problem, result, outputs, **job.data).
    `finish` may be given as "module:function", to be imported only then.
    """

    def decorate(pose: Callable[..., Job | Batch]) -> click.Command:
        command = click.command(name, SolvingCommand, **settings)(pose)
        command.finisher = finish
        command.params += _shared_parameters()
        return command

    return decorate
