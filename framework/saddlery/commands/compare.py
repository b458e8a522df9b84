"""`saddlery compare`."""

from pathlib import Path
from typing import Any

import click

from saddlery import registry
from saddlery.commands.options import known, option, ranged
from saddlery.commands.summary import echo_json, resumable
from saddlery.limits import REPEATS
from saddlery.signatures import signature_of


def _samples() -> list[str]:
    """The registered problems that need no arguments."""

    def needs_nothing(create: Any) -> bool:
        parameters = signature_of(create).parameters.values()
        return all(p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters)

    return [name for name, offer in registry.offers("problem").items() if needs_nothing(offer.value)]


def _split(ctx: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(name.strip() for text in given for name in text.split(","))
    return names if parameter.name == "samples" else known(ctx, parameter, names)


@click.command("compare", short_help="Race solvers and backends, and write a table and a report.")
@click.argument("checkpoints", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--sample", "samples", multiple=True, callback=_split, metavar="NAME", help="A plugin's problem, such as figure4."
)
@click.option(
    "--solver",
    "solvers",
    multiple=True,
    callback=_split,
    metavar="NAME",
    help="Repeat it, or use commas.  [default: all that fit]",
)
@click.option(
    "--backend", "backends", multiple=True, default=["auto"], callback=_split, metavar="NAME", help="Likewise."
)
@option("tol", default=1e-4, help="The relative gap that every entrant must reach.")
@option("time-limit", default=10.0, help="For each run.")
@option("max-iterations", help="For each run.")
@click.option("--repeats", type=ranged(REPEATS), default=3, help="Runs of each entrant.")
@option("out", help="The folder for the results. An unfinished comparison there goes on.")
@option("workers")
@option("scheduler")
@option("json")
def compare_command(checkpoints: tuple[Path, ...], samples: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run each solver on each backend, on samples or on the problems in CHECKPOINTS.

    Writes comparison.csv, comparison.h5 and comparison.html. After an interruption, give the same command again.
    """
    if not (checkpoints or samples) or not set(samples) <= set(_samples()):
        raise click.UsageError(
            f"give checkpoint files, or --sample with a problem that needs no arguments: {', '.join(_samples())}"
        )
    from saddlery.checkpoints.reading import read_checkpoint
    from saddlery.comparing.grid import compare

    problems = {name: registry.create_problem(name) for name in samples}
    problems |= {str(path): read_checkpoint(path).problem() for path in checkpoints}
    goes_on = (options["out"] / "comparison.h5").exists()
    with resumable():
        comparison = compare(problems, options.pop("solvers") or None, progress=True, **options)
    if goes_on:
        click.echo(f"Runs that were in {options['out']} already were not done again.", err=True)
    written = {kind: options["out"] / f"comparison.{kind}" for kind in ("csv", "h5", "html")}
    if as_json:
        echo_json({"rows": comparison.rows, **written})
    else:
        click.echo(f"{comparison}\n\nwrote {', '.join(map(str, written.values()))}")
