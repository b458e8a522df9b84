"""The covering paper's own method, by float32 FFTs. `xp` and `fft` are NumPy and SciPy's, or CuPy's."""

import time
from collections.abc import Iterator
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
import scipy

from saddlery.operators import TemplateBank


class FFTBank:
    """Every template at every pixel. `paint` is A x, and `score` is Aᵀv."""

    def __init__(self, scene: Any, xp: ModuleType, fft: ModuleType) -> None:
        bank = TemplateBank(scene.templates, scene.foreground.shape)
        self.xp, self._fft, self._inside = xp, fft, (..., *map(slice, bank.output_shape))
        self._frame = [scipy.fft.next_fast_len(n + max(bank.reach), real=True) for n in bank.output_shape]
        frames = (TemplateBank([template], bank.output_shape).wrapped(self._frame) for template in bank.templates)
        self._conjugates = xp.concatenate([fft.rfft2(xp.asarray(frame.astype(np.float32))).conj() for frame in frames])

    @cached_property
    def _spectra(self) -> Any:
        return self._conjugates.conj()

    def paint(self, x: Any) -> Any:
        spectrum = (self._fft.rfft2(x, self._frame) * self._spectra).sum(axis=0)
        return self._fft.irfft2(spectrum, self._frame)[self._inside]

    def scores(self, v: Any, batch: int) -> Iterator[Any]:
        """Aᵀv, for so many templates at a time."""
        spectrum = self._fft.rfft2(v, self._frame)
        for k in range(0, len(self._conjugates), batch):
            yield self._fft.irfft2(spectrum * self._conjugates[k : k + batch], self._frame)[self._inside]

    def score(self, v: Any) -> Any:
        return next(self.scores(v, len(self._conjugates)))


def algorithm_1(scene: Any, bank: FFTBank, limit: float) -> tuple[float, int, float]:
    """With equal steps, to the scene's gap or the limit: seconds, iterations and gap. The set-up is not counted."""
    xp = bank.xp
    f = u = xp.asarray(scene.foreground)
    cost = scene.mu + bank.score(1 - f)
    for _ in range(15):
        u = f * bank.paint(bank.score(u / xp.linalg.norm(u)))
    step = 0.98 / float(xp.linalg.norm(u)) ** 0.5
    x = ahead = xp.zeros_like(cost)
    v, started, iterations = xp.zeros_like(f), time.perf_counter(), 0
    while True:
        for _ in range(25):
            v = xp.clip(v + step * f * (1 - bank.paint(ahead)), 0, 1)
            reduced = cost - bank.score(f * v)
            moved = xp.clip(x - step * reduced, 0, 1)
            x, ahead = moved, 2 * moved - x
        iterations += 25
        primal = (cost * x).sum(dtype=float) + (f * xp.maximum(0, 1 - bank.paint(x))).sum(dtype=float)
        dual = (f * v).sum(dtype=float) + xp.minimum(reduced, 0).sum(dtype=float)
        gap, seconds = float(1 - dual / primal), time.perf_counter() - started  # `float` waits for the device
        if gap <= scene.tol or seconds > limit:
            return seconds, iterations, gap
