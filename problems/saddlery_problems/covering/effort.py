"""How to spend a covering's solve when the templates are very many, or far smaller than what they must cover."""

from scipy import ndimage

from saddlery.arrays import Floats
from saddlery.operators import TemplateBank
from saddlery.solvers import WorkingSet

_TILING_GAP = 0.1
"""About how far above the relaxation any 0/1 covering of an open area lies, since its templates must overlap."""
_CELLS_A_TEMPLATE, _LEAST_CELL = 6, 3
_FULL = 0.6
"""A cell with this share of foreground has only noise in it, and no edge."""
_MANY_RUNS, _LONG_ROUND = 15_000, 100


def tolerance_for(f: Floats, bank: TemplateBank) -> float | None:
    """The gap that is worth closing, or None for the solver's own.

    Where the foreground is further from any edge than a template is long, nothing holds a template in place. The
    relaxed x spreads evenly there, and converges very slowly to a bound that no 0/1 answer comes near.
    """
    length = 2 * max(bank.reach) + 1
    side = max(-(-length // _CELLS_A_TEMPLATE), _LEAST_CELL)
    rows, columns = (n // side for n in f.shape)
    cells = f[: rows * side].reshape(rows, side, f.shape[1]).mean(axis=1)[:, : columns * side]
    is_full = cells.reshape(rows, columns, side).mean(axis=2) > _FULL
    is_open = ndimage.minimum_filter(is_full, 2 * round(length / side) + 1)
    tol = _TILING_GAP * int(is_open.sum()) / max(int(is_full.sum()), 1)
    return tol if tol > WorkingSet.default_tol else None


def solver_for(bank: TemplateBank) -> str | WorkingSet:
    """Each round prices every run of every template. Where that outweighs its iterations, longer rounds take fewer."""
    return WorkingSet(_LONG_ROUND) if len(bank.runs.rows) > _MANY_RUNS else "auto"
