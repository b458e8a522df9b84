"""The options that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from saddlery import limits, registry
from saddlery.errors import InputError
from saddlery.limits import Range


class _Ranged:
    """Click's own ranges let NaN through. They are bases only so that `--help` shows the range."""

    def __init__(self, allowed: Range) -> None:
        super().__init__(allowed.least, allowed.most)  # type: ignore[call-arg]
        self._allowed = allowed

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = (click.INT if self._allowed.whole else click.FLOAT).convert(value, param, ctx)
        if objection := self._allowed.objection(number):
            raise click.BadParameter(f"it {objection}", ctx, param)
        return number

    def _describe_range(self) -> str:
        return str(self._allowed)


class _Number(_Ranged, click.FloatRange):
    name = "number"


class _Count(_Ranged, click.IntRange):
    name = "integer"


def ranged(allowed: Range) -> Any:
    """The type of an option that takes one number."""
    return _Count(allowed) if allowed.whole else _Number(allowed)


def known(ctx: click.Context, option: click.Parameter, given: str | tuple[str, ...] | None) -> Any:
    """Refuse an unknown solver or backend before any file is read."""
    for value in given if isinstance(given, tuple) else [given]:
        try:
            if value not in ("auto", None) and str(option.name).startswith("backend"):
                registry.find("backend", str(value).partition(":")[0])
            elif value not in ("auto", None):
                registry.find("solver", value)
        except InputError as error:
            raise click.BadParameter(str(error)) from error
    return given


_FILE = click.Path(dir_okay=False, path_type=Path)
_SETTINGS: dict[str, dict[str, Any]] = {
    "backend": {
        "default": "auto",
        "callback": known,
        "help": "numpy, scipy, native, opencl or a plugin's. opencl:DEVICE picks a device: gpu, cpu, its number, "
        "or a part of its name.",
    },
    "solver": {"default": "auto", "callback": known, "help": "One of those that `saddlery plugins` lists."},
    "tol": {
        "type": ranged(limits.TOLERANCE),
        "help": "The relative gap to reach or, without a gap, the least share of the energy that a step must gain.  "
        "[default: the command's or else the solver's own; for a gap, 1e-4]",
    },
    "time-limit": {
        "type": ranged(limits.SECONDS),
        "metavar": "SECONDS",
        "help": "Stop after this, set-up included, and write the best answer so far.",
    },
    "max-iterations": {
        "type": ranged(limits.ITERATIONS),
        "default": 100_000,
        "metavar": "N",
        "help": "Stop after this many.",
    },
    "out": {
        "type": click.Path(file_okay=False, path_type=Path),
        "default": "saddlery-out",
        "help": "The folder for the results.",
    },
    "json": {"is_flag": True, "help": "Print the summary as JSON."},
    "checkpoint": {"type": _FILE, "help": "Save the run in this new file, for `saddlery resume`."},
    "checkpoint-every": {
        "type": ranged(limits.SECONDS),
        "metavar": "SECONDS",
        "help": "Between saves.  [default: 10, or more if saving is slow]",
    },
    "workers": {
        "type": ranged(limits.WORKERS),
        "metavar": "N",
        "help": "Spread the work over this many local processes.",
    },
    "scheduler": {"metavar": "ADDRESS", "help": "Spread the work over this Dask cluster, which sees the same files."},
    "keep-every": {
        "type": ranged(limits.INTERVAL),
        "metavar": "N",
        "help": "Keep every N-th iterate in the checkpoint.",
    },
}


def option[Command: Callable[..., Any]](name: str, **changes: Any) -> Callable[[Command], Command]:
    """One of the shared options, as a decorator."""
    return click.option(f"--{name}", *["as_json"] * (name == "json"), **_SETTINGS[name] | changes)


def shared_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Adds `backend`, `solver`, `tol`, `time_limit`, `out` and `as_json` to a command."""
    for name in "json", "out", "time-limit", "tol", "solver", "backend":
        command = option(name)(command)
    return command
