"""The HTML report: one file, with no script and nothing to fetch."""

from __future__ import annotations

import base64
import io
import math
from importlib import resources
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from saddlery import plots
from saddlery.comparing.results import is_convex

if TYPE_CHECKING:
    from saddlery.comparing.results import Comparison, Standing

_COLOURS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222", "#8b5a2b", "#7b3fe4", "#888888"
_DASHES = (), (5, 2), (1, 1.5), (5, 1.5, 1, 1.5)

type _Styles = dict[tuple[str, str], dict[str, Any]]


def _styles(comparison: Comparison) -> _Styles:
    """A colour for each entrant while the colours last; beyond that, one for each solver and dashes for backends."""
    entrants = list(dict.fromkeys((row["solver"], row["backend"]) for row in comparison.rows))
    solvers, backends = (list(dict.fromkeys(names)) for names in zip(*entrants, strict=True))
    styles = {}
    for place, (solver, backend) in enumerate(entrants):
        colour, dashes = (
            (place, 0) if len(entrants) <= len(_COLOURS) else (solvers.index(solver), backends.index(backend))
        )
        dashes += colour // len(_COLOURS)
        styles[solver, backend] = {"color": _COLOURS[colour % len(_COLOURS)], "dashes": _DASHES[dashes % len(_DASHES)]}
    return styles


def _embedded(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Creator": None, "Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"


def _whole_decades(axes: Axes) -> None:
    """A logarithmic x axis, labelled at the powers of ten alone."""
    axes.set_xscale("log")
    low, high = np.log10(np.maximum(axes.dataLim.intervalx, 1e-9) if axes.dataLim.width >= 0 else [1, 1])
    axes.set_xlim(10 ** np.floor(low), 10 ** (np.floor(high) + 1))
    axes.tick_params("x", which="minor", labelbottom=False)


def _convergence(ranking: list[Standing], styles: _Styles) -> list[tuple[str, str]]:
    """Each picture with its caption. The axes are logarithmic, so the point before the first step is left out."""
    runs = [(one.history[1:], styles[one.entrant]) for one in ranking if len(one.history) > 1]
    if not runs:
        return []
    tol, (figures, rows) = ranking[0].row["tol"], zip(*(plots.panels(1) for _ in range(3)), strict=True)
    if is_convex(ranking):
        plots.draw_gaps(rows[0][0], runs, "seconds", tol)
        plots.draw_gaps(rows[1][0], runs, "iteration", tol)
        plots.draw_values(rows[2][0], [(history, {"color": style["color"]}) for history, style in runs])
        captions = "Gap against time", "Gap against iterations", "Objective values against iterations"
    else:
        plots.draw_column(rows[0][0], runs, "seconds", "energy")
        plots.draw_column(rows[1][0], runs, "seconds", "violation")
        plots.draw_column(rows[2][0], runs, "iteration", "energy")
        captions = "Energy against time", "Constraint violation against time", "Energy against iterations"
    for [axes] in rows:
        _whole_decades(axes)
    return list(zip(captions, map(_embedded, figures), strict=True))


def profile(standings: dict[str, list[Standing]]) -> dict[tuple[str, str], list[float]]:
    """For each entrant, its time over the best time on each problem that it solved."""
    ratios: dict[tuple[str, str], list[float]] = {one.entrant: [] for ranking in standings.values() for one in ranking}
    for ranking in standings.values():
        for one in ranking:
            if one.seconds < math.inf:
                ratios[one.entrant].append(max(one.seconds, 1e-6) / max(ranking[0].seconds, 1e-6))
    return ratios


def _profile_picture(ratios: dict[tuple[str, str], list[float]], problems: int, styles: _Styles) -> str:
    worst = max((ratio for found in ratios.values() for ratio in found), default=1.0)
    end = 0.999 * 10 ** math.ceil(math.log10(1.3 * worst))
    figure, [axes] = plots.panels(1)
    for entrant, found in ratios.items():
        shares = np.arange(len(found) + 1) / problems
        axes.plot([1, *sorted(found), end], [*shares, shares[-1]], drawstyle="steps-post", **styles[entrant])
    _whole_decades(axes)
    axes.set_xlim(left=0.9)
    axes.set(xlabel="time over the best time", ylabel="share of problems solved", ylim=(-0.03, 1.03))
    return _embedded(figure)


def _number(value: float, layout: str = ".3g") -> str:
    return "" if math.isnan(value) else format(value, layout)


def report(comparison: Comparison) -> str:
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.filters["number"] = _number
    standings, styles = comparison.standings(), _styles(comparison)
    ratios = profile(standings)
    return templates.from_string(resources.files(__package__).joinpath("report.html").read_text("utf-8")).render(
        standings=standings,
        styles=styles,
        pictures={problem: _convergence(ranking, styles) for problem, ranking in standings.items()},
        profile=_profile_picture(ratios, len(standings), styles),
        ratios=ratios,
        is_convex=is_convex,
        rows=comparison.rows,
    )
