"""A working set of a template bank on the device, on pixels or with equal rows merged (sources/placements.cl).

The host only sorts the columns. Their runs are laid out on the device, line by line, so that the order of every sum
is fixed.
"""

from __future__ import annotations

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from saddlery import TooLargeError
from saddlery.arrays import Array, Indices
from saddlery.backend import Merged
from saddlery_backends.kernels.device import DeviceArray, Grid, kernel_source
from saddlery_backends.kernels.fusion import DeviceFunction, Frame, Inlined

if TYPE_CHECKING:
    from saddlery_backends.kernels.bank import BankKernels

_WAIT = "if (GROUP > 1) barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);"
_PAINT = (
    "local real shared[GROUP]; local int counted[GROUP]; first = {0}[2 * GROUP_ID]; stop = {0}[2 * GROUP_ID + 2];"
    "paint_line(shared, counted, first, stop, {1}, {2}, {3}, {4}, scratch);" + _WAIT
)
_SUM = _WAIT + "sum_from_the_end(shared, first, stop, {result}, scratch);"


@cache
def _source() -> str:
    return kernel_source("segments") + kernel_source("placements")


class Placements:
    """`placed` lists each column's template, row, column and place in x, by pixel. `firsts` says where rows begin."""

    def __init__(self, kernels: BankKernels, columns: Indices) -> None:
        self.kernels, self.shape, bank = kernels, columns.shape, kernels.bank
        self._backend, self._device = kernels.backend, kernels.backend.device
        self.templates, self.rows, across = np.unravel_index(columns.ravel(), bank.input_shape)
        order = np.argsort(self.rows * bank.output_shape[1] + across, kind="stable")
        placed = np.stack([self.templates[order], self.rows[order], across[order], order], axis=1)
        firsts = np.searchsorted(placed[:, 1], np.arange(bank.output_shape[0] + 1))
        self._placed = self._device.upload(placed, np.int32)
        self.tables = *kernels.tables, self._device.upload(firsts, np.int32), self._placed
        (height, width), runs = bank.output_shape, len(order) * kernels.mean_runs
        self.lines = Grid(height, 1, 2 * width + 8 * runs // height)

    def apply(self, x: Array) -> DeviceArray:
        image = self._device.empty(self.kernels.bank.output_shape)
        arguments = *self.tables, self._backend.stored(x), image
        self._device.launch(_source(), "paint_pixels", self.lines, *arguments)
        return image

    def adjoint(self, v: Array) -> DeviceArray:
        (sums, _), scores = self.kernels.prefix_sums(v), self._device.empty(self.shape)
        count = len(self.rows)
        arguments = count, sums.shape[1], self._placed, *self.kernels.runs, sums, scores
        grid = Grid(-(-count // self._device.group), 1, 4 * self._device.group * self.kernels.mean_runs)
        self._device.launch(_source(), "under_placements", grid, *arguments)
        return scores


class _Segments:
    def __init__(self, kernels: BankKernels, edges: DeviceArray, segment_of: DeviceArray) -> None:
        self._backend, self._pixels = kernels.backend, kernels.bank.output_shape
        self._edges, self._segment_of, self._shape = edges, segment_of, (edges.shape[0] - 1,)
        self._mean = 2 + math.prod(self._pixels) // self._shape[0]

    def apply(self, x: Array) -> Inlined:
        """A number stands for an image of that value."""
        if isinstance(x, float):
            return Inlined(self._shape, ("{1} * ({0}[i + 1] - {0}[i])",), ("IN(int)", "const real"), (self._edges, x))
        inputs = self._edges, self._backend.stored(x)
        return Inlined(
            self._shape, ("range_sum({1}, {0}[i], {0}[i + 1])",), ("IN(int)", "IN(real)"), inputs, work=self._mean
        )

    def adjoint(self, v: Array) -> Inlined:
        inputs = self._segment_of, self._backend.stored(v)
        return Inlined(self._pixels, ("{1}[{0}[i + row]]",), ("IN(int)", "IN(real)"), inputs, self._pixels[1])


class MergedPlacements:
    """The columns on segments of lines, as jumps and a running sum along each line."""

    def __init__(self, placements: Placements) -> None:
        kernels, source = placements.kernels, _source()
        self._backend, self._columns = kernels.backend, placements.shape
        device, (height, width), down = self._backend.device, kernels.bank.output_shape, kernels.bank.reach[0]

        segment_of, counts = device.empty((height, width + 1), np.int32), device.empty((height, 2), np.int64)
        device.launch(source, "count_jumps", placements.lines, *placements.tables, segment_of, counts)
        # A column's runs on the image are consecutive among its template's, and among all that are listed.
        limits = np.maximum(down - placements.rows, 0), np.minimum(down + height - placements.rows, 2 * down + 1)
        first, last = (kernels.by_row[placements.templates, limit] for limit in limits)
        starts = np.cumulative_sum(last - first, include_initial=True)
        lines = np.cumulative_sum(device.download(counts, np.int64), axis=0, include_initial=True)
        segments, jumps = map(int, lines[-1])
        if jumps >= 2**31:
            raise TooLargeError(f"the working set is too large: its runs have {jumps:,} ends, and the limit is 2**31")

        self._lines, shifts = device.upload(lines, np.int32), device.upload(starts[:-1] - first, np.int32)
        edges, offsets = (device.empty((segments + 1,), np.int32) for _ in range(2))
        self._by_segment = offsets, device.empty((jumps,), np.int32), device.empty((jumps,))
        ends = device.empty((2 * int(starts[-1]),), np.int32)
        arguments = *placements.tables, self._lines, shifts, segment_of, edges, *self._by_segment, ends
        device.launch(source, "list_jumps", placements.lines, *arguments)
        self._by_column = device.upload(starts, np.int32), shifts, ends, kernels.runs[2]
        self._rows, self._height, self._segments = (segments,), height, _Segments(kernels, edges, segment_of)
        self._work = 3 * jumps // segments, 4 * kernels.mean_runs
        """For a row, and for a column."""
        self._summed: tuple[DeviceArray, DeviceArray] | None = None

    def apply(self, x: Array) -> Inlined:
        """The formula that reads it runs line by line, and leaves the suffix sums of its result for `adjoint`."""
        inputs = self._lines, *self._by_segment, self._backend.stored(x)
        types = "IN(int)", "IN(int)", "IN(int)", "IN(real)", "IN(real)"
        frame = Frame(self._height, kernel_source("segments"), _PAINT, _SUM, self._keep_sums)
        return Inlined(self._rows, ("scratch[i]",), types, inputs, frame=frame, work=self._work[0])

    def _keep_sums(self, v: DeviceArray, sums: DeviceArray) -> None:
        self._summed = v, sums

    def adjoint(self, v: Array) -> Inlined:
        v, device = self._backend.stored(v), self._backend.device
        if self._summed is not None and self._summed[0] is v:
            sums = self._summed[1]
        else:
            grid = Grid(self._height, 1, 2 * self._rows[0] // self._height)
            device.launch(_source(), "suffix_sums", grid, self._lines, v, sums := device.empty(self._rows))
        types = "IN(int)", "IN(int)", "IN(int)", "IN(real)", "IN(real)"
        expression, inputs = "under_runs({0}, {1}, {2}, {3}, {4}, i)", (*self._by_column, sums)
        return Inlined(self._columns, (expression,), types, inputs, work=self._work[1])

    def merged(self, h: DeviceFunction) -> Merged:
        """For templates that are nowhere negative, and a `Linear` h with one slope."""
        (slope, *bounds, _), stored = h.parameters, self._backend.stored
        lower, upper = (stored(self._segments.apply(bound)) for bound in bounds)
        h = DeviceFunction.of(h.function, (slope, lower, upper, 0.0))
        return Merged(self, h, self._segments, lambda rows, columns: (stored(self.apply(columns)), self.adjoint(rows)))
