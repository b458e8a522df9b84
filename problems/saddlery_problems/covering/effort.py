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
_MANY_ROWS, _LONG_ROUND = 15_000, 100
_LOOSE_GAP = 2e-3
"""A dense crowd has a little open area too, and still converges, so less than this is ignored. A large bank always
takes it: its templates are near copies, and a smaller gap only shares x out among those."""


def _is_large(bank: TemplateBank) -> bool:
    return sum(map(len, bank.templates)) > _MANY_ROWS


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
    is_open = is_full if is_full.all() else ndimage.distance_transform_edt(is_full) > length / side
    tol = _TILING_GAP * int(is_open.sum()) / max(int(is_full.sum()), 1)
    return max(tol, _LOOSE_GAP) if tol > _LOOSE_GAP or _is_large(bank) else None


def working_set_for(bank: TemplateBank) -> WorkingSet:
    """Each round prices every row of every template. Where that outweighs its iterations, longer rounds take fewer."""
    return WorkingSet(_LONG_ROUND) if _is_large(bank) else WorkingSet()


def solver_for(bank: TemplateBank) -> str | WorkingSet:
    """The framework chooses, unless the bank needs settings of its own."""
    return working_set_for(bank) if _is_large(bank) else "auto"
