"""A 0/1 answer for any data term that is a sum over atoms. `rounding` is far faster, but only fits equation 13."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

from saddlery import deadline
from saddlery.arrays import Floats, Indices
from saddlery_problems.covering.atoms import Atoms

type Loss = Callable[[Floats, Floats, Floats], float]
"""The data term of some atoms, from their foreground, their background, and a row each of the values over them."""

_LEAST_GAIN = 1e-9


class _Pile:
    """The chosen placements. Each atom has slots for those that lie over it, and an empty slot's owner is -1."""

    def __init__(self, atoms: Atoms, mu: float, loss: Loss, start: Iterable[int]) -> None:
        self._atoms, self._mu, self._loss = atoms, mu, loss
        self.chosen = np.zeros(atoms.A.shape[1], bool)
        self._owners, self._values = np.full((atoms.A.shape[0], 1), -1), np.zeros((atoms.A.shape[0], 1))
        for j in start:
            self._flip(j)

    def objective(self) -> float:
        return self._mu * int(self.chosen.sum()) + self._loss_on(slice(None))

    def descend(self, order: Indices) -> None:
        while len(order):
            changed = np.zeros(len(self._owners))
            for j in deadline.in_time(order):
                for i in self._try(j):
                    changed[self._column(i)[0]] = 1
            order = np.flatnonzero(self._atoms.A.T @ changed)

    def _try(self, j: int) -> list[int]:
        """Remove j, or add it and remove those that it makes idle, if the objective falls. Gives what changed."""
        change, flipped = self._flip(j), [j]
        if self.chosen[j]:
            for i in np.setdiff1d(self._owners[self._column(j)[0]], (-1, j)):
                if (saving := self._flip(i)) < 0:
                    change += saving
                    flipped.append(i)
                else:
                    self._flip(i)
        if change < -_LEAST_GAIN:
            return flipped
        for i in flipped:
            self._flip(i)
        return []

    def _column(self, j: int) -> tuple[Indices, Floats]:
        A = self._atoms.A
        entries = slice(*A.indptr[j : j + 2])
        return A.indices[entries], A.data[entries]

    def _loss_on(self, rows: Indices | slice) -> float:
        return self._loss(self._atoms.foreground[rows], self._atoms.background[rows], self._values[rows])

    def _flip(self, j: int) -> float:
        """Add or remove placement j, and return the change in the objective."""
        rows, values = self._column(j)
        before = self._loss_on(rows)
        self.chosen[j] = adding = not self.chosen[j]
        if adding and (self._owners[rows] >= 0).all(axis=1).any():
            self._owners = np.pad(self._owners, ((0, 0), (0, 1)), constant_values=-1)
            self._values = np.pad(self._values, ((0, 0), (0, 1)))
        slots = rows, np.argmax(self._owners[rows] == (-1 if adding else j), axis=1)
        self._owners[slots], self._values[slots] = (j, values) if adding else (-1, 0.0)
        return (self._mu if adding else -self._mu) + self._loss_on(rows) - before


def round_by_flips(
    atoms: Atoms, mu: float, loss: Loss, x: Floats, *starts: Iterable[int]
) -> tuple[NDArray[np.bool_], float]:
    """The best local minimum of mu sum(x) + loss, from the relaxed x above one half and from other `starts`."""
    piles = [_Pile(atoms, mu, loss, start) for start in (np.flatnonzero(x > 0.5), *starts)]
    for pile in piles:
        pile.descend(np.argsort(-x, kind="stable"))
    best = min(piles, key=_Pile.objective)
    return best.chosen, best.objective()
