"""A command that poses one problem, solves it and writes files. Checkpoints and `resume` come with it."""

from __future__ import annotations

import inspect
import pkgutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from saddlery.commands.options import option, shared_options
from saddlery.commands.summary import conclude
from saddlery.errors import InputError
from saddlery.sequel import Sequel

if TYPE_CHECKING:
    from saddlery.problem import SaddleProblem
    from saddlery.result import Result


class Job(NamedTuple):
    """What a solving command's function returns."""

    problem: SaddleProblem
    name: str
    """The start of each output file's name."""
    data: Mapping[str, Any] = MappingProxyType({})
    """Keyword arguments for `finish`: arrays, numbers and text, in lists and dictionaries."""
    atol: float = 0.0


class Outputs:
    """Takes a command's files, the `lines` that it prints, and the `facts` that `--json` adds."""

    def __init__(self, name: str, folder: Path) -> None:
        if Path(name).name != name:
            raise InputError(f"outputs cannot be named after {name!r}, which is not a plain file name")
        self._name, self._folder = name, folder
        self.files: dict[str, Path] = {}
        self.lines: list[str] = []
        self.facts: dict[str, Any] = {}

    def path(self, role: str, suffix: str) -> Path:
        """Where to write NAME + `suffix`. It moves to the output folder once all files are whole."""
        self.files[role] = self._folder / f"{self._name}{suffix}"
        return self.files[role]


@contextmanager
def _staged(name: str, out: Path) -> Iterator[Outputs]:
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as folder:
        outputs = Outputs(name, Path(folder))
        yield outputs
        outputs.files = {role: path.replace(out / path.name) for role, path in outputs.files.items()}


class SolvingCommand(click.Command):
    finisher: Callable[..., object] | str

    @property
    def finish(self) -> Any:
        return pkgutil.resolve_name(self.finisher) if isinstance(self.finisher, str) else self.finisher

    def invoke(self, ctx: click.Context) -> None:
        from saddlery.arrays import require_type
        from saddlery.solving import solve

        own = dict(ctx.params)
        shared = {parameter.name: own.pop(parameter.name) for parameter in _shared_parameters()}
        out, as_json = shared.pop("out"), shared.pop("as_json")
        assert self.callback is not None
        job: Job = ctx.invoke(self.callback, **own)
        require_type(job, Job, f"what the command {self.name} returns", "a Job(problem, name)")
        try:
            inspect.signature(self.finish).bind("problem", "result", "outputs", **job.data)
        except TypeError as error:
            raise InputError(f"the job's data does not fit the finish function of {self.name}: {error}") from error
        with _staged(job.name, out) as trial:  # find out before the work if the files cannot be written
            trial.path("trial", ".a-trial.tmp").touch()
            trial.files.clear()
        sequel = Sequel(str(ctx.info_name), {"name": job.name, "data": job.data}, "command", out)
        result = solve(job.problem, atol=job.atol, progress=True, sequel=sequel, **shared)
        outputs = self.deliver(job.problem, result, sequel)
        conclude(result, as_json, shared["checkpoint"], outputs.lines, outputs.facts, outputs.files)

    def deliver(self, problem: SaddleProblem, result: Result, sequel: Sequel) -> Outputs:
        assert sequel.out is not None
        with _staged(sequel.data["name"], sequel.out) as outputs:
            self.finish(problem, result, outputs, **sequel.data["data"])
        return outputs


def _shared_parameters() -> list[Any]:
    @click.command
    @shared_options
    @option("max-iterations")
    @option("checkpoint")
    @option("checkpoint-every")
    @option("keep-every")
    def holder() -> None: ...

    return holder.params


def solving_command(
    name: str, finish: Callable[..., object] | str, **settings: Any
) -> Callable[[Callable[..., Job]], click.Command]:
    """In place of `click.command`, on a function that takes its own options and returns a `Job`.

    The command gains the shared options and those for checkpoints. After the solve, and again after
    `saddlery resume`, it calls finish(problem, result, outputs, **job.data).
    `finish` may be given as "module:function", to be imported only then.
    """

    def decorate(pose: Callable[..., Job]) -> click.Command:
        command = click.command(name, SolvingCommand, **settings)(pose)
        command.finisher = finish
        command.params += _shared_parameters()
        return command

    return decorate
