"""`saddlery resume`."""

from pathlib import Path
from typing import Any

import click

from saddlery import deadline, registry
from saddlery.commands.options import option
from saddlery.commands.summary import conclude


@click.command("resume", short_help="Go on with a run from its checkpoint.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@option("backend", default=None, help="Go on with another backend.")
@option("tol", help="Go on to another relative gap.")
@option("time-limit")
@option("max-iterations", default=None, help="A new limit, counted from the start of the whole run.")
@option("out", default=None, help="Another folder for the results.")
@option("json")
@option("checkpoint", help="Save in this new file, and leave FILE as it is.")
@option("checkpoint-every", help="Between saves.")
@deadline.timed
def resume_command(file: Path, out: Path | None, as_json: bool, **options: Any) -> None:
    """Go on with the run in FILE, with its own settings unless others are given.

    A command's run writes that command's files. For a run that began in Python, the result is in FILE.
    """
    from saddlery.checkpoints.resuming import resumed

    problem, result, sequel = resumed(file, progress=True, **options)
    checkpoint = options["checkpoint"] or file
    if sequel is None or sequel.kind != "command":
        conclude(result, as_json, checkpoint, written={"checkpoint": checkpoint})
    outputs = registry.find("command", sequel.name).deliver(problem, result, sequel._replace(out=out or sequel.out))
    conclude(result, as_json, checkpoint, outputs.lines, outputs.facts, outputs.files)
