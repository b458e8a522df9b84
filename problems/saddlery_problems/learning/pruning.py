"""Does without one template, by covering its places with the others."""

import numpy as np
from scipy import fft

from saddlery_problems.learning.layout import Layout, Placement

_MOST_PARTS = 4


class Substitutes:
    """All of a layout's templates in all poses, ready to be tried around one place."""

    def __init__(self, layout: Layout) -> None:
        problem = layout.problem
        self._variants, self._reach = np.array(layout.variants()), problem.reach + problem.reach // 2
        self._frame = (fft.next_fast_len(2 * self._reach + 1, real=True),) * 2
        squares = np.array([problem.posed(layout.templates[k], pose) for k, pose in self._variants], np.float32)
        self._spectra = fft.rfft2(squares, self._frame).conj()

    def _best(self, layout: Layout, place: int, allowed: list[int]) -> Placement:
        """Among the placements whose squares lie within the window, the one that gains the most."""
        spectrum = fft.rfft2(layout.gains(layout.canvas.around(place, self._reach)).astype(np.float32), self._frame)
        slack, which = self._reach - layout.problem.reach, np.isin(self._variants[:, 0], allowed)
        halfway = fft.ifft(spectrum * self._spectra[which], axis=1, overwrite_x=True)[:, : 2 * slack + 1]
        gains = fft.irfft(halfway, self._frame[1])[..., : 2 * slack + 1]
        n, row, column = np.unravel_index(gains.round(2).argmax(), gains.shape)
        k, pose = self._variants[which][n].tolist()
        return Placement(k, pose, place + int(layout.canvas.flat(row - slack, column - slack)))

    def without(self, layout: Layout, k: int, most: float) -> Layout | None:
        """None once it is clear that the energy would rise by more than `most`."""
        trial, others = layout.copy(), [other for other in layout.used if other != k]
        while keys := trial.keys_of(k):
            place = trial.remove(keys[0]).place
            for _ in range(_MOST_PARTS if others else 0):
                if not trial.offer(self._best(trial, place, others)):
                    break
            if trial.covering_cost - layout.covering_cost > layout.price(k) + most:
                return None
        return trial
