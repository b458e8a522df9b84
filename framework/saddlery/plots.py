"""Convergence plots. They hold no names, so that users' text never meets Matplotlib's markup."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from saddlery.result import Record

type Along = Literal["iteration", "seconds"]


def panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = Figure((4.6 * count, 3.5), layout="constrained")
    row = list(figure.subplots(1, count, squeeze=False)[0])
    for axes in row:
        axes.grid(color="0.92")
        axes.spines[["top", "right"]].set_visible(False)
    return figure, row


def _column(history: Sequence[Record], name: str) -> Any:
    return np.array([getattr(record, name) for record in history], float)


def draw_gaps(axes: Axes, runs: Sequence[tuple[Sequence[Record], dict[str, Any]]], along: Along, tol: float) -> None:
    """Each history in its style, with a dot at its end. A gap of zero lies on the lower edge."""
    gaps = np.concatenate([[tol], *(_column(history, "gap") for history, _ in runs)])
    gaps = gaps[(gaps > 0) & np.isfinite(gaps)]
    floor = max(gaps.min(initial=1.0), tol / 1e3) / 3
    for history, style in runs:
        shown = np.maximum(_column(history, "gap"), floor)
        axes.plot(_column(history, along), shown, marker="o", markevery=[-1], markersize=4, clip_on=False, **style)
    if tol:
        axes.axhline(tol, color="0.4", linewidth=0.8, linestyle=":")
    axes.set(yscale="log", ylim=(floor, 2 * gaps.max(initial=1.0)), ylabel="relative gap")
    axes.set_xlabel("iterations" if along == "iteration" else "seconds")


def draw_values(axes: Axes, runs: Sequence[tuple[Sequence[Record], dict[str, Any]]]) -> None:
    """Primal values solid and dual values dashed. The view leaves out early values that are far off."""
    for history, style in runs:
        for name, dashes in ("primal", "-"), ("dual", "--"):
            axes.plot(_column(history, "iteration"), _column(history, name), linestyle=dashes, **style)
    best = np.array([min(history[-1].primal for history, _ in runs), max(history[-1].dual for history, _ in runs)])
    if (best := best[np.isfinite(best)]).size and (reach := np.abs(best).max() + np.ptp(best)):
        low, high = axes.get_ylim()
        axes.set_ylim(max(low, best.min() - 1.1 * reach), min(high, best.max() + 1.5 * reach))
    axes.set(xlabel="iterations", ylabel="primal (solid), dual (dashed)")


def draw_column(axes: Axes, runs: Sequence[tuple[Sequence[Record], dict[str, Any]]], along: Along, name: str) -> None:
    """The energy or the violation of a non-convex problem."""
    for history, style in runs:
        axes.plot(_column(history, along), _column(history, name), marker="o", markevery=[-1], markersize=4, **style)
    axes.set(xlabel="iterations" if along == "iteration" else "seconds", ylabel=name)


def convergence_figure(history: Sequence[Record], tol: float, is_convex: bool) -> Figure:
    figure, (first, second, third) = panels(3)
    runs = [(history, {"color": "C0"})]
    if is_convex:
        draw_values(first, runs)
        draw_gaps(second, runs, "iteration", tol)
        draw_gaps(third, runs, "seconds", tol)
    else:
        draw_column(first, runs, "iteration", "energy")
        draw_column(second, runs, "iteration", "violation")
        draw_column(third, runs, "seconds", "energy")
    return figure
