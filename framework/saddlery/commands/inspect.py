"""`saddlery inspect`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from saddlery.commands.options import option
from saddlery.commands.summary import echo_json, values_line

if TYPE_CHECKING:
    from saddlery.checkpoints.reading import Checkpoint
    from saddlery.result import Record

_ROWS, _COLUMNS = 10, 60
_CREATOR = "saddlery inspect --plot"
"""In a plot's metadata, where all three formats keep it as plain text."""


def _text_plot(history: Sequence[Record]) -> list[str]:
    """The gap, on a log scale, against iterations."""
    points = [(record.iteration, math.log10(max(record.gap, 1e-16))) for record in history if record.gap < math.inf]
    if len(points) < 2 or not points[-1][0]:
        return []
    last, top, bottom = points[-1][0], max(level for _, level in points), min(level for _, level in points)
    span = top - bottom or 1.0
    cells = {(round((top - level) / span * (_ROWS - 1)), i * (_COLUMNS - 1) // last) for i, level in points}
    rows = [
        f"{10 ** (top - span * row / (_ROWS - 1)):11.1e} |"
        + "".join("*" if (row, column) in cells else " " for column in range(_COLUMNS)).rstrip()
        for row in range(_ROWS)
    ]
    return ["", f"{'gap':>11}", *rows, f"{'+':>13}{'-' * _COLUMNS}", f"{0:14}{f'{last} iterations':>{_COLUMNS - 1}}"]


def _description(run: Checkpoint) -> list[str]:
    last, shapes = run.history[-1], {name: " x ".join(map(str, shape)) for name, shape in run.shapes.items()}
    going = {True: ", and still going", False: " when it was saved, but not on this machine now"}[run.live]
    lines = [
        f"status       {run.status}{going if run.status == 'running' else ''}",
        f"saved        {run.saved:%Y-%m-%d %H:%M:%S}" + (f", by saddlery {run.command}" if run.command else ""),
        f"problem      {', '.join(f'{name} = {kind}' for name, kind in run.parts.items())}",
        f"sizes        {', '.join(f'{name} is {shape}' for name, shape in shapes.items())}",
        f"run          {last.iteration} iterations of {run.solver} on {run.backend}, {last.seconds:.2f} s",
        f"{values_line(last, 'energy' not in run.parts)}; the tolerance is {run.options['tol']:g}",
    ]
    return lines + [f"kept         {len(run.kept)} iterates"] * bool(run.kept)


def _draw(run: Checkpoint, path: Path) -> None:
    from saddlery import files
    from saddlery.plots import convergence_figure

    figure = convergence_figure(run.history, run.options["tol"], "energy" not in run.parts)
    with files.claimed(target := path.resolve()):
        files.require_replaceable(path, _CREATOR.encode(), "a plot from this command")
        with files.replacing(target) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=130, metadata={"Creator": _CREATOR})


@click.command("inspect", short_help="Describe the run in a checkpoint.")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Also draw the convergence into this .png, .svg or .pdf file. Only an earlier plot is replaced.",
)
@option("json")
def inspect_command(file: Path, plot: Path | None, as_json: bool) -> None:
    """Check FILE, describe its run and plot the gap. The run may still be going."""
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.BadParameter("it must end in .png, .svg or .pdf", param_hint="--plot")
    from saddlery.checkpoints.reading import read_checkpoint

    run = read_checkpoint(file)
    if plot:
        _draw(run, plot)
    if as_json:
        facts = {name: value for name, value in vars(run).items() if name != "history"}
        echo_json(run.history[-1]._asdict() | facts)
    else:
        click.echo("\n".join([*_description(run), *_text_plot(run.history)]))
