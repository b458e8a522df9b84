"""Does without one template, by covering its places with the others."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from saddlery import deadline
from saddlery.arrays import parts
from saddlery.threads import in_threads
from saddlery_problems.learning.layout import Layout, Placement

_MOST_PARTS = 4
_AT_ONCE = 150_000
"""Numbers that one thread transforms."""


class Substitutes:
    """All of a layout's templates in all poses, ready to be tried around one place."""

    def __init__(self, layout: Layout) -> None:
        problem = layout.problem
        self._variants, self._reach = np.array(layout.variants()), problem.reach + problem.reach // 2
        self._frame = (fft.next_fast_len(2 * self._reach + 1, real=True),) * 2
        squares = np.array([problem.posed(layout.templates[k], pose) for k, pose in self._variants], np.float32)
        self._spectra = fft.fft(fft.rfft(squares, self._frame[1]), self._frame[0], axis=1).conj()

    def _best(self, layout: Layout, place: int, spectra: NDArray[Any]) -> tuple[int, int]:
        """Of the placements whose squares lie within the window, the one that gains most: its spectrum and place."""
        spectrum = fft.rfft2(layout.gains(layout.canvas.around(place, self._reach)).astype(np.float32), self._frame)
        slack = self._reach - layout.problem.reach

        def correlated(some: slice) -> NDArray[Any]:
            halfway = fft.ifft(spectrum * spectra[some], axis=1, overwrite_x=True)[:, : 2 * slack + 1]
            return np.asarray(fft.irfft(halfway, self._frame[1])[..., : 2 * slack + 1].round(2))

        gains = np.concatenate(in_threads(correlated, parts(len(spectra), 1 + _AT_ONCE // spectrum.size)))
        n, row, column = np.unravel_index(gains.argmax(), gains.shape)
        return int(n), place + int(layout.canvas.flat(row - slack, column - slack))

    def without(self, layout: Layout, k: int, most: float) -> Layout | None:
        """None once it is clear that the energy would rise by more than `most`."""
        trial, allowed = layout.copy(), np.isin(self._variants[:, 0], [other for other in layout.used if other != k])
        variants, spectra = self._variants[allowed].tolist(), self._spectra[allowed]
        # An offer may remove other placements, or put them back under new keys.
        while keys := trial.keys_of(k):
            for key in filter(trial.placed.__contains__, keys):
                deadline.require_time()
                removed = trial.remove(key)
                for _ in range(_MOST_PARTS if variants else 0):
                    n, place = self._best(trial, removed.place, spectra)
                    is_taken = trial.offer(Placement._make((*variants[n], place)))
                    if not is_taken or trial.lack(removed) < trial.problem.mu / 2:
                        break
                if trial.covering_cost - layout.covering_cost > layout.price(k) + most:
                    return None
        return trial
