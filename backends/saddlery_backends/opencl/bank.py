"""A template bank on the device: painting, correlating and pricing by runs (kernels/bank.cl)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from saddlery import PricingMap
from saddlery.arrays import Array, Floats, Indices
from saddlery.operators import TemplateBank
from saddlery_backends.opencl.device import DeviceArray, kernel_source

if TYPE_CHECKING:
    from saddlery_backends.opencl.backend import OpenCLBackend

_SPARE = 64
"""Columns beyond the padding, which the last work-item of a row may read."""


def _padded_shape(bank: TemplateBank) -> tuple[int, int]:
    (height, width), (down, across) = bank.output_shape, bank.reach
    return height + 2 * down, width + 2 * across + 1 + _SPARE


class BankKernels(PricingMap):
    def __init__(self, backend: OpenCLBackend, bank: TemplateBank) -> None:
        self._backend, self._device, self._bank = backend, backend.device, bank
        self._padded = _padded_shape(bank)
        self._strips = -(-bank.output_shape[1] // self._device.lanes)
        upload, runs, pitch = self._device.upload, bank.runs, self._padded[1]
        offsets, weights = upload(runs.offsets, np.int32), upload(runs.weights)
        origin, rows = bank.reach[0] * pitch + bank.reach[1], runs.rows[:, None] * pitch
        self._runs = offsets, upload(origin + rows + runs.spans, np.int32), weights
        self._mirrored = offsets, upload(origin - rows + 1 - runs.spans[:, ::-1], np.int32), weights

    @staticmethod
    def elements_needed(bank: TemplateBank) -> int:
        height, pitch = _padded_shape(bank)
        return height * pitch + 3 * bank.output_size

    def _prefix_sums(self, images: Array, plane: int = 0) -> DeviceArray:
        sums = self._device.empty(self._padded)
        sizes = *self._bank.output_shape, *self._bank.reach, self._padded[1], plane
        self._device.launch(kernel_source("bank"), "prefix_sums", [self._padded[0]], *sizes, images, sums)
        return sums

    def _sweep(self, kernel: str, *arguments: DeviceArray | float) -> None:
        """One work-item for each strip of LANES pixels."""
        height, width = self._bank.output_shape
        groups = -(-self._strips // self._device.group), height
        self._device.launch(kernel_source("bank"), kernel, groups, height, width, self._padded[1], *arguments)

    def apply(self, x: Array) -> DeviceArray:
        x, image = self._backend.stored(x), self._device.empty(self._bank.output_shape)
        for k in range(len(self._bank.templates)):
            self._sweep("paint", k, *self._mirrored, self._prefix_sums(x, k), image)
        return image

    def adjoint(self, v: Array) -> DeviceArray:
        scores, sums = self._device.empty(self._bank.input_shape), self._prefix_sums(self._backend.stored(v))
        self._sweep("correlate", len(self._bank.templates), *self._runs, sums, scores)
        return scores

    def price(self, v: Array, cost: float, held: Indices) -> tuple[float, Indices, Floats]:
        device, bank, count = self._device, self._bank, len(self._bank.templates)
        # The held columns, in the order in which the kernel meets them, and then a stop.
        k, row, column = np.unravel_index(held.ravel(), bank.input_shape)
        strip, lane = np.divmod(column, device.lanes)
        keys = np.append(np.sort(((row * self._strips + strip) * count + k) * device.lanes + lane), 2**62)

        totals, best = device.empty(bank.output_shape), device.empty(bank.output_shape)
        which, sums = device.empty(bank.output_shape, np.int32), self._prefix_sums(self._backend.stored(v))
        skipped = len(keys), device.upload(keys, np.int64)
        self._sweep("price", count, *self._runs, sums, cost, *skipped, totals, best, which)

        per_cell, winners = device.empty((2, *bank.cells)), device.empty(bank.cells, np.int64)
        groups, sizes = (-(-bank.cells[1] // device.group), bank.cells[0]), (*bank.output_shape, bank.cell)
        device.launch(kernel_source("bank"), "best_in_cells", groups, *sizes, totals, best, which, per_cell, winners)
        total, gains = self._backend.to_host(per_cell)
        return float(total.sum()), device.download(winners, np.int64)[gains > 0], gains[gains > 0]
