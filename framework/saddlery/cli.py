"""The `saddlery` command: a shell for the commands that plugins register, and what those are made from."""

import atexit
import gc
import logging
import sys
import warnings
from typing import Any

import click

from saddlery import registry
from saddlery.commands.batch import Batch
from saddlery.commands.options import ranged, shared_options
from saddlery.commands.outputs import Outputs
from saddlery.commands.solving import Job, solving_command
from saddlery.errors import SaddleryError
from saddlery.threads import thread_count

__all__ = ["Batch", "Job", "Outputs", "main", "ranged", "shared_options", "solving_command"]


def _show_warning(message: Warning | str, *details: object, **named: object) -> None:
    click.echo(f"Warning: {message}", err=True)


class _Shell(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(registry.offers("command"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        offer = registry.offers("command").get(cmd_name)
        return offer.value if offer else None

    def main(self, *arguments: Any, **options: Any) -> Any:
        atexit.register(gc.freeze)  # collecting the libraries' objects would take a tenth of a short run
        if sys.stderr.isatty() and not (notices := logging.getLogger("saddlery")).handlers:
            notices.addHandler(logging.StreamHandler())
            notices.setLevel(logging.INFO)
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            thread_count()  # before any library starts its own
            return super().invoke(ctx)
        except KeyboardInterrupt:
            ctx.exit(130)
        except BrokenPipeError:
            raise
        except (SaddleryError, OSError, MemoryError) as error:
            raise click.ClickException(str(error) or "out of memory") from error


@click.group(cls=_Shell, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="saddlery", prog_name="saddlery")
def main() -> None:
    """Saddle-point problems with true duality gaps, and the image tools built on them."""
