"""A template bank on the device: painting and correlating (sources/bank.cl), and pricing (sources/price.cl)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from saddlery import PricingMap
from saddlery.arrays import Array, Floats, Indices
from saddlery.backend import Merged, RestrictingMap
from saddlery.operators import TemplateBank
from saddlery_backends.kernels.device import Device, DeviceArray, Grid, kernel_source, lanes
from saddlery_backends.kernels.placements import MergedPlacements, Placements

if TYPE_CHECKING:
    from saddlery_backends.kernels.backend import KernelBackend

_LARGEST_SUM = 16_000
"""Of a template's quantised values, and of the threshold for them. Their difference then fits in 16 bits."""


def _tile_width(device: Device) -> int:
    return 64 if device.group == 1 else 4 * device.group


def _padded_shape(bank: TemplateBank, device: Device) -> tuple[int, int]:
    """The last tile of a row may read beyond the templates' reach."""
    (height, width), (down, across) = bank.output_shape, bank.reach
    return height + 2 * down, width + 2 * across + 1 + _tile_width(device)


class BankKernels(PricingMap, RestrictingMap):
    def __init__(self, backend: KernelBackend, bank: TemplateBank) -> None:
        self.backend, self._device, self.bank = backend, backend.device, bank
        self._padded = _padded_shape(bank, self._device)
        self._rows = Grid(self._padded[0], 1, 2 * self._padded[1])
        upload, runs, pitch, down = self._device.upload, bank.runs, self._padded[1], bank.reach[0]
        offsets, weights = upload(runs.offsets, np.int32), upload(runs.weights)
        origin, rows = down * pitch + bank.reach[1], runs.rows[:, None] * pitch
        self.runs = offsets, upload(origin + rows + runs.spans, np.int64), weights
        self._mirrored = offsets, upload(origin - rows + 1 - runs.spans[:, ::-1], np.int64), weights

        slots, counts = 2 * down + 2, np.diff(runs.offsets)
        keys = np.repeat(np.arange(len(counts)) * slots, counts) + down + runs.rows
        self.by_row = np.searchsorted(keys, np.arange(len(counts) * slots)).reshape(-1, slots)
        """Where each template's runs in each row begin, from the highest row that any reaches."""
        spans = upload(runs.spans, np.int32)
        self.tables = *bank.output_shape, *bank.reach, upload(self.by_row, np.int32), spans, weights
        self.mean_runs = len(runs.rows) // len(counts) + 1
        self._most_runs, self._is_binary = int(counts.max()), bool((runs.weights == 1).all())
        self._heaviest = float(runs.weights.max(initial=1e-30)) if (runs.weights >= 0).all() else None

    @staticmethod
    def elements_needed(bank: TemplateBank, device: Device) -> int:
        return 3 * math.prod(_padded_shape(bank, device))

    def prefix_sums(self, images: Array, plane: int = 0) -> tuple[DeviceArray, DeviceArray]:
        """The padded sums, and some numbers whose largest is the largest magnitude in the image."""
        device, bank = self._device, self.bank
        sums, peaks = device.empty(self._padded), device.empty((self._padded[0], device.group))
        arguments = *bank.output_shape, *bank.reach, self._padded[1], plane, self.backend.stored(images), sums, peaks
        device.launch(kernel_source("bank"), "prefix_sums", self._rows, *arguments)
        return sums, peaks

    def _sweep(self, kernel: str, templates: int, *arguments: DeviceArray | float) -> None:
        """One work-item for each strip of LANES pixels."""
        (height, width), pixels = self.bank.output_shape, lanes(self._device) * self._device.group
        grid = Grid(-(-width // pixels), height, 2 * pixels * templates * self.mean_runs)
        self._device.launch(kernel_source("bank"), kernel, grid, height, width, self._padded[1], *arguments)

    def apply(self, x: Array) -> DeviceArray:
        x, image = self.backend.stored(x), self._device.empty(self.bank.output_shape)
        for k in range(len(self.bank.templates)):
            self._sweep("paint", 1, k, *self._mirrored, self.prefix_sums(x, k)[0], image)
        return image

    def adjoint(self, v: Array) -> DeviceArray:
        scores, count = self._device.empty(self.bank.input_shape), len(self.bank.templates)
        self._sweep("correlate", count, count, *self.runs, self.prefix_sums(v)[0], scores)
        return scores

    def restrict(self, columns: Indices) -> Placements:
        return Placements(self, columns)

    def merge(self, columns: Indices, h: Any) -> Merged | None:
        return None if self._heaviest is None else MergedPlacements(self.restrict(columns)).merged(h)

    def _screen(self, sums: DeviceArray, peaks: DeviceArray, cost: float) -> tuple[int, DeviceArray]:
        """The kernel's `bias` and packed sums. Each end of a run is off by up to 0.5 in them, or 1.5 in float32."""
        slack = (1 if self._device.real is np.float64 else 3) * self._most_runs + 2
        if not self._is_binary or slack > _LARGEST_SUM // 8:
            return 0, sums
        peak = float(self._device.download(peaks).max())
        if not 1e-20 < peak < 1e20:
            return 0, sums
        scale = min((_LARGEST_SUM - slack) / max(float(self.bank.areas.max()), 1), 2**22 / self._padded[1]) / peak
        threshold = math.ceil(min(max(slack - cost * scale, -_LARGEST_SUM), _LARGEST_SUM + 1))
        packed, sizes = self._device.empty(self._padded, np.uint32), (*self._padded, self.bank.cell)
        self._device.launch(kernel_source("price"), "quantise", self._rows, *sizes, scale, sums, packed)
        return 2**15 - threshold, packed

    def price(self, v: Array, cost: float, held: Indices) -> tuple[float, Indices, Floats]:
        device, bank, source = self._device, self.bank, kernel_source("price")
        v, (height, width), (down, across) = self.backend.stored(v), bank.output_shape, bank.cells
        sums, peaks = self.prefix_sums(v)
        keys = device.upload(np.append(np.sort(held, axis=None), 2**62), np.int64)
        bias, packed = self._screen(sums, peaks, cost)
        least = 1.0 if self._heaviest is None else -cost / self._heaviest

        tile = _tile_width(device)
        tiles = Grid(-(-width // tile), -(-down // 2), 4 * tile * bank.cell * len(bank.runs.rows))
        totals = device.empty((tiles.across * tiles.down * device.group,))
        best = device.empty((down, width)), device.empty((down, width), np.int64)
        sizes = height, width, self._padded[1], *bank.reach, bank.cell, len(bank.templates)
        arguments = cost, least, bias, *self.runs, v, sums, packed, keys.shape[0], keys, totals, *best
        device.launch(source, "price", tiles, *sizes, *arguments)

        gains, columns = device.empty(bank.cells), device.empty(bank.cells, np.int64)
        grid = Grid(-(-across // tile), down, tile * bank.cell)
        device.launch(source, "best_in_cells", grid, width, bank.cell, *best, gains, columns)
        scores = self.backend.to_host(gains).ravel()
        helpful = np.flatnonzero(scores > 0)
        total = float(self.backend.to_host(totals).sum())
        return total, device.download(columns, np.int64).ravel()[helpful], scores[helpful]
