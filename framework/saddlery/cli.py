"""The `saddlery` command: a shell for the commands that plugins register, and the options they share."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from saddlery import hooks, registry
from saddlery.errors import InputError, SaddleryError

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _show_warning(message: Warning | str, *details: object, **named: object) -> None:
    click.echo(f"Warning: {message}", err=True)


class _Shell(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(registry.entries("command"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return registry.entries("command").get(cmd_name)

    def main(self, *arguments: Any, **options: Any) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        token = hooks.single_run.set(True)
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except BrokenPipeError:
            raise
        except (SaddleryError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "out of memory") from error
        finally:
            hooks.single_run.reset(token)


@click.group(cls=_Shell, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="saddlery", prog_name="saddlery")
def main() -> None:
    """Saddle-point problems with true duality gaps, and the image tools built on them."""


def _known(ctx: click.Context, option: click.Parameter, value: str) -> str:
    """Refuse an unknown name before any file is read."""
    if value != "auto":
        try:
            if option.name == "backend":
                registry.find("backend", value.partition(":")[0])
            else:
                registry.find("solver", value)
        except InputError as error:
            raise click.BadParameter(str(error)) from error
    return value


_SHARED = [
    click.option(
        "--backend",
        default="auto",
        callback=_known,
        help="numpy, scipy, opencl or a plugin's. opencl:DEVICE picks a device: gpu, cpu, its number, "
        "or a part of its name.",
    ),
    click.option(
        "--solver", default="auto", callback=_known, help="working-set, halpern, fpd, nesterov or a plugin's."
    ),
    click.option("--tol", type=click.FloatRange(0), help="The relative gap to reach.  [default: 1e-4]"),
    click.option("--time-limit", type=click.FloatRange(0), metavar="SECONDS", help="Stop solving after this."),
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        default="saddlery-out",
        help="The folder for the results.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
]


def shared_options(command: _Command) -> _Command:
    """Adds `backend`, `solver`, `tol`, `time_limit`, `out` and `as_json` to a command."""
    for option in reversed(_SHARED):
        command = option(command)
    return command
