"""A template bank by FFTs over overlapping tiles, whose memory does not grow with the image."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy import fft

from saddlery import PricingMap
from saddlery.arrays import Floats, Indices, Shape
from saddlery.operators import TemplateBank
from saddlery.threads import thread_count

_Window = tuple[slice, ...]

_TILE = 384
_BATCH = 400_000
"""Numbers in one batch of transforms: enough to share among threads, few enough to stay in cache."""


def _tiling(bank: TemplateBank) -> tuple[Shape, Shape]:
    """The size of a tile, and that of the periodic frame in which it is transformed."""
    tile, frame = [], []
    for length, reach in zip(bank.output_shape, bank.reach, strict=True):
        count = max(1, round(length / max(_TILE, 10 * reach)))
        tile.append(-(-length // count))
        # The zeros beyond a single tile's two ends can be the same zeros.
        frame.append(fft.next_fast_len(tile[-1] + reach * min(count, 2), real=True))
    return tuple(tile), tuple(frame)


class TiledBank(PricingMap):
    def __init__(self, bank: TemplateBank) -> None:
        self._bank, self.output_shape = bank, bank.output_shape
        self._tile, self._frame = _tiling(bank)
        self._workers = thread_count() if len(bank.templates) * math.prod(self._frame) > _BATCH // 4 else 1
        self._conjugates = fft.rfft2(bank.wrapped(self._frame), workers=self._workers)
        np.conjugate(self._conjugates, out=self._conjugates)
        size = max(2, _BATCH // math.prod(self._frame))
        self._batches = [slice(k, k + size) for k in range(0, len(bank.templates), size)]

    @staticmethod
    def elements_needed(bank: TemplateBank) -> int:
        return (2 * len(bank.templates) + 10) * math.prod(_tiling(bank)[1])

    def _tiles(self) -> Iterator[tuple[_Window, _Window, _Window]]:
        """Each tile: its place in the image, that of all pixels that it reaches, and its place among those."""
        axes = []
        for length, tile, reach in zip(self._bank.output_shape, self._tile, self._bank.reach, strict=True):
            ends = [(start, min(start + tile, length), max(start - reach, 0)) for start in range(0, length, tile)]
            axes.append(
                [(slice(a, b), slice(top, min(b + reach, length)), slice(a - top, b - top)) for a, b, top in ends]
            )
        for rows, columns in itertools.product(*axes):
            yield (rows[0], columns[0]), (rows[1], columns[1]), (rows[2], columns[2])

    def _correlations(self, patch: Floats, inner: _Window) -> Iterator[tuple[slice, Floats]]:
        spectrum = fft.rfft2(patch, self._frame, workers=self._workers)
        for batch in self._batches:
            # One axis at a time, to work in place and to skip the rows that are not wanted.
            halfway = fft.ifft(spectrum * self._conjugates[batch], axis=1, overwrite_x=True, workers=self._workers)
            yield batch, fft.irfft(halfway[:, inner[0]], self._frame[1], workers=self._workers)[:, :, inner[1]]

    def apply(self, x: Floats) -> Floats:
        image = np.zeros(self._bank.output_shape)
        for tile, reached, inner in self._tiles():
            conjugate = np.zeros_like(self._conjugates[0])
            for batch in self._batches:
                framed = np.zeros((len(x[batch]), *self._frame))
                framed[:, *inner] = x[batch, *tile]
                conjugate += (fft.rfft2(framed, workers=self._workers).conj() * self._conjugates[batch]).sum(axis=0)
            height, width = image[reached].shape
            image[reached] += fft.irfft2(conjugate.conj(), self._frame, workers=self._workers)[:height, :width]
        return image

    def adjoint(self, v: Floats) -> Floats:
        scores = np.empty(self._bank.input_shape)
        for tile, reached, inner in self._tiles():
            for batch, block in self._correlations(v[reached], inner):
                scores[batch, *tile] = block
        return scores

    def price(self, v: Floats, cost: float, held: Indices) -> tuple[float, Indices, Floats]:
        bank, total = self._bank, 0.0
        winners = [(np.empty(0, np.intp), np.empty(0))]
        for tile, reached, inner in self._tiles():
            if cost >= 0 and (bank.runs.weights >= 0).all() and v[reached].min() >= 0:
                continue
            for batch, block in self._correlations(v[reached], inner):
                k, row, column = np.unravel_index(np.flatnonzero(block < -cost), block.shape)
                gains = -cost - block[k, row, column]
                total += gains.sum()
                where = k + batch.start, row + tile[0].start, column + tile[1].start
                columns = np.ravel_multi_index(where, bank.input_shape)
                free = np.isin(columns, held, invert=True)
                winners.append(bank.best_in_cells(columns[free], gains[free]))
        best_columns, best_gains = zip(*winners, strict=True)
        return float(total), np.concatenate(best_columns), np.concatenate(best_gains)
