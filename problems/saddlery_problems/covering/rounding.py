"""From the relaxed solution to a 0/1 answer, by a greedy start, local moves and small integer programs."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from saddlery import deadline
from saddlery.arrays import Floats, Indices
from saddlery.operators import Operator, TemplateBank
from saddlery_problems.covering.patches import best_choice, small_patches

_LEAST_GAIN = 1e-9
_SAMPLE_OF_PATCHES = 10


class Pool(NamedTuple):
    """Candidate placements with their costs, on groups of pixels that they cannot tell apart."""

    runs: Operator
    worth: Floats
    cost: Floats

    def objective(self, chosen: NDArray[np.bool_]) -> float:
        lack = np.maximum(1 - self.runs.apply(chosen.astype(float)), 0)
        return float(self.cost[chosen].sum() + (self.worth * lack).sum())


class _Search:
    """Removes a placement, or adds one and removes those that it makes idle, while the objective falls."""

    def __init__(self, pool: Pool, x: Floats) -> None:
        """Start from the largest relaxed values, leaving out those that earlier ones have made near useless.

        An object's weight is often split among near copies, so a threshold would take none of them, or several.
        """
        self._pool, self._matrix, self.chosen = pool, pool.runs.to_sparse(), np.zeros(len(x), bool)
        self._starts = self._matrix.indptr.tolist()
        self._depth, self._depth_seen = np.zeros_like(pool.worth), np.full_like(pool.worth, -1)
        self._order = np.argsort(-x)
        self._add_greedily(self._order[: np.count_nonzero(x > 0.03)])

    @cached_property
    def _by_row(self) -> sparse.csr_array:
        return self._matrix.tocsr()

    def _add_greedily(self, candidates: Indices) -> None:
        pool = self._pool
        lack = pool.worth * (self._depth < 1)
        for j in candidates.tolist():
            rows, _ = self._column(j)
            if lack.take(rows).sum() < 1.5 * pool.cost[j]:  # most are ruled out by this bound
                continue
            if self._flip(j) > -0.5 * pool.cost[j]:
                self._flip(j)
            else:
                lack[rows[self._depth.take(rows) >= 1]] = 0

    def move_to(self, chosen: NDArray[np.bool_]) -> None:
        for j in np.flatnonzero(chosen != self.chosen).tolist():
            self._flip(j)

    def descend(self) -> None:
        while not deadline.is_overdue() and sum(map(self._try, deadline.in_time(self._promising_moves()))):
            pass
        if deadline.is_overdue():  # a solve that was cut short has few large values, so the start may leave wide gaps
            self._add_greedily(self._order[~self.chosen[self._order]])

    def settle_disputes(self, x: Floats, least_gain: float) -> bool:
        """Where the answer and the relaxed x disagree, solve each small enough patch as an integer program.

        They are solved only while all together may gain `least_gain`: by the relaxation at first, and after a sample of
        them by the share of that which the sample has gained. True if the answer has improved.
        """
        disputed = np.flatnonzero(np.abs(self.chosen - x) > 0.01)
        columns = self._matrix[:, disputed]
        lacks = 1 - self._depth + columns @ self.chosen[disputed]
        open_rows = np.flatnonzero((lacks > _LEAST_GAIN) & (self._pool.worth > 0))
        programs, hope = [], 0.0
        for rows, patch, matrix in deadline.in_time(small_patches(columns[open_rows])):
            members = disputed[patch]
            cost, lack, worth = self._pool.cost[members], lacks[open_rows[rows]], self._pool.worth[open_rows[rows]]
            now, relaxed = (
                cost @ z[members] + worth @ np.maximum(lack - matrix @ z[members], 0) for z in (self.chosen, x)
            )
            if now - relaxed > 0.02 * cost.min():
                programs.append((members, now - relaxed, (matrix, cost, lack, worth)))
                hope += now - relaxed
        if hope < least_gain:
            return False
        gained = hoped = 0.0
        for count, (members, own_hope, program) in enumerate(deadline.in_time(programs)):
            if count >= _SAMPLE_OF_PATCHES and hope * gained / hoped < least_gain:
                break
            hoped += own_hope
            if (choice := best_choice(*program)) is not None:
                flips = members[choice != self.chosen[members]]
                if self._keep_if_better(flips, change := sum(map(self._flip, flips))):
                    gained -= change
        return gained > 0

    def _promising_moves(self) -> list[list[int]]:
        """Every move that looks good on its own, best first. Moves interact, so each is then tried exactly."""
        pool, members = self._pool, np.flatnonzero(self.chosen)
        needed = self._matrix[:, members]
        needed.data = pool.worth[needed.indices] * np.clip(
            needed.data + 1 - self._depth[needed.indices], 0, needed.data
        )
        needed.eliminate_zeros()
        change = pool.cost - pool.runs.adjoint(pool.worth * (self._depth < 1 - _LEAST_GAIN))
        change[members] = needed.sum(axis=0) - pool.cost[members]

        relief = (needed.T @ self._by_row).tocoo()  # what each candidate would take over from each member
        is_near = self._near_changes()[relief.col]
        new, old = relief.col[is_near], members[relief.row[is_near]]
        saving = change[old] - relief.data[is_near]
        freed = np.flatnonzero(saving < 0)
        freed = freed[np.argsort(saving[freed])]
        change += np.bincount(new[freed], saving[freed], len(change))
        good = np.argsort(change)[: np.count_nonzero(change < -_LEAST_GAIN)]
        moves = {int(j): [int(j)] for j in good}
        for j, i in zip(new[freed].tolist(), old[freed].tolist(), strict=True):
            if j in moves:
                moves[j].append(i)
        return list(moves.values())

    def _near_changes(self) -> NDArray[np.bool_]:
        """The candidates that touch what changed since the last call, or touch a member that does."""
        runs, changed = self._pool.runs, np.abs(self._depth - self._depth_seen)
        self._depth_seen = self._depth.copy()
        members = self.chosen * (runs.adjoint(changed) > 1e-6)
        return ~self.chosen & (runs.adjoint(changed + runs.apply(members.astype(float))) > 1e-6)

    def _column(self, j: int) -> tuple[Indices, Floats]:
        entries = slice(self._starts[j], self._starts[j + 1])
        return self._matrix.indices[entries], self._matrix.data[entries]

    def _flip(self, j: int) -> float:
        """Add or remove placement j, and return the change in the objective."""
        (rows, values), adding = self._column(j), not self.chosen[j]
        before = self._depth.take(rows)
        self._depth[rows] = after = before + values if adding else before - values
        self.chosen[j] = adding
        uncovered = self._pool.worth.take(rows).dot(np.minimum(before, 1.0) - np.minimum(after, 1.0))
        return float(uncovered + self._pool.cost[j] if adding else uncovered - self._pool.cost[j])

    def _try(self, move: list[int]) -> bool:
        if len(move) > 1 and not self.chosen[move[1]]:
            return False  # a better move has already replaced the member that this one counted on
        change, flipped = self._flip(move[0]), [move[0]]
        for i in move[1:]:
            if self.chosen[i]:
                if (saving := self._flip(i)) < 0:
                    change += saving
                    flipped.append(i)
                else:
                    self._flip(i)
        return self._keep_if_better(flipped, change)

    def _keep_if_better(self, flipped: Iterable[int], change: float) -> bool:
        """Undo the flips unless their `change` lowered the objective."""
        if change < -_LEAST_GAIN:
            return True
        for j in flipped:
            self._flip(j)
        return False


def round_pool(pool: Pool, x: Floats, dual: float) -> tuple[NDArray[np.bool_], float]:
    """The best 0/1 choice found from the relaxed values `x`, and its objective."""
    chosen = x > 0.5
    if (by_threshold := pool.objective(chosen)) > dual * (1 + 1e-4):
        search = _Search(pool, x)
        search.descend()
        if pool.objective(search.chosen) > by_threshold:
            search.move_to(chosen)
            search.descend()
        excess = pool.objective(search.chosen) - dual
        if excess > 1e-3 * dual and search.settle_disputes(x, 0.1 * excess):
            search.descend()
        chosen = search.chosen
    return chosen, pool.objective(chosen)


def round_covering(
    f: Floats, bank: TemplateBank, mu: float, columns: Indices, x: Floats, dual: float, background: Floats | None = None
) -> tuple[Indices, float]:
    """The best 0/1 choice found among `columns`, whose relaxed values are `x`, and its objective."""
    # In a crowd half the columns hold only a trace, and a solver stopped early can leave a little on every column.
    weighty = int(np.count_nonzero(x >= 0.01 * x.max(initial=0)))
    most = min(weighty, max(2000, int(40 * f.size / max(bank.areas.mean(), 1))))
    if len(x) > most:
        largest = np.sort(np.argpartition(-x, most)[:most])
        columns, x = columns[largest], x[largest]
    if not len(x):
        return columns, float(f.sum())
    runs, segments = bank.restrict(columns).merge_rows()
    worth = segments.apply(f)
    penalty = segments.lengths - worth if background is None else segments.apply(background)
    chosen, objective = round_pool(Pool(runs, worth, mu + runs.adjoint(penalty)), x, dual)
    return columns[chosen], objective
