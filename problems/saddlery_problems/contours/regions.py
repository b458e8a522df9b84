"""Regions and their borders as sums over pixels, which add up under merging, and the cues that follow from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import ndimage, sparse

from saddlery.arrays import Floats, Indices
from saddlery_problems.contours.halfdiscs import Planes
from saddlery_problems.contours.textons import TEXTONS
from saddlery_problems.contours.views import View
from saddlery_problems.embedding.mosaics import Mosaic

_BINS = 24
_HISTOGRAMS = "L", "a", "b", "texton"
_USUAL_SIDE = 400
"""Lengths are in pixels of an image of this side squared, whatever its size."""


def adding(groups: Indices, count: int) -> sparse.csc_array:
    """The matrix that sums the rows of each group."""
    return sparse.csc_array((np.ones(len(groups)), groups, np.arange(len(groups) + 1)), (count, len(groups)))


def _histograms(view: View, labels: Indices) -> dict[str, Floats]:
    def counted(bins: Indices, count: int) -> Floats:
        keys = (labels * count + bins).ravel()
        return np.bincount(keys, minlength=(labels.max() + 1) * count).reshape(-1, count).astype(float)

    shares = [view.lab[0] / 100, *np.arcsinh(view.lab[1:] / 10) / 5 + 0.5]  # finer near grey
    colours = [counted(np.clip(share * _BINS, 0, _BINS - 1).astype(np.intp), _BINS) for share in shares]
    blurred = [ndimage.gaussian_filter1d(counts, 0.8, axis=1) for counts in colours]
    return dict(zip(_HISTOGRAMS, [*blurred, counted(view.texture, TEXTONS)], strict=True))


@dataclass(frozen=True, eq=False)
class Regions:
    inside: Mapping[str, Floats]
    """Sums over each region's pixels."""
    along: Mapping[str, Floats]
    """Sums over each border."""
    first: Indices
    second: Indices
    """The two regions of each border."""

    @classmethod
    def of(cls, view: View, labels: Indices, edges: Planes, channels: Floats) -> Self:
        """`edges` are maps of boundary strength, the chief one first, and `channels` has each region's embedding."""
        mosaic, (rows, columns) = Mosaic(labels), labels.shape
        pixels, unit = np.indices(labels.shape), _USUAL_SIDE / np.sqrt(labels.size)
        rim = np.pad(np.zeros(np.maximum(np.subtract(labels.shape, 2), 0)), 1, constant_values=1)[:rows, :columns]
        calm, colour = (1 - view.contrast.astype(float)) ** 4 / labels.size, view.lab / 20
        planes = {
            "calm": calm * np.stack([np.ones(labels.shape), *colour, np.sum(colour**2, axis=0)]),
            "area": np.full(labels.shape, 1 / labels.size),
            "rim": rim / rim.sum(),
            "place": (pixels + 0.5) / np.reshape(labels.shape, (2, 1, 1)) / labels.size,
            "colour": view.lab / (20 * labels.size),
            "squares": colour**2 / labels.size,
            "busy": np.stack([edges[0], view.contrast]) / labels.size,
        }
        by_region = adding(labels.ravel(), len(mosaic.areas))
        inside = {name: by_region @ values.reshape(-1, labels.size).T for name, values in planes.items()}
        one, other, border = mosaic.cracks
        flat = edges.reshape(len(edges), -1)
        strengths, (y, x) = (flat[:, one] + flat[:, other]) / 2, pixels.reshape(2, -1)[:, one] * unit / _USUAL_SIDE
        chief, steps = strengths[0], np.abs(channels[labels.flat[one]] - channels[labels.flat[other]]).sum(axis=1)
        cracks = {
            "length": [np.ones(len(one))],
            "edges": [*strengths, np.log(chief + 0.01), chief**2, chief < 0.1, chief < 0.25, other - one == 1],
            "contrast": [(view.contrast.flat[one] + view.contrast.flat[other]) / 2],
            "steps": [np.sqrt(steps)],
            "place": [y, x, y * y, x * x, x * y],
        }
        first, second, lengths = mosaic.borders
        along = {name: adding(border, len(lengths)) @ np.transpose(values) * unit for name, values in cracks.items()}
        counts = {name: values / labels.size for name, values in _histograms(view, labels).items()}
        return cls(inside | counts | {"channels": channels * inside["area"]}, along, first, second)

    @property
    def areas(self) -> Floats:
        """As shares of the image."""
        return self.inside["area"][:, 0]

    @property
    def lengths(self) -> Floats:
        return self.along["length"][:, 0]

    @property
    def strengths(self) -> Floats:
        """Each border's mean of the chief edge map."""
        return self.along["edges"][:, 0] / self.lengths

    def plainness(self) -> Floats:
        """From 0 to 1: how surely each border is a clear step between two sizeable regions of even colour.

        Pixels on edges hardly count in a region's colour, since the border may be a pixel off. The step is that of
        the colours or that at the border itself, which keeps apart like regions that touch at a corner.
        """
        moments = self.inside["calm"][:, 1:] / self.inside["calm"][:, :1]
        colours, pair = moments[:, :3], np.stack([self.first, self.second])
        spreads = np.sqrt(np.maximum(moments[:, 3] - np.sum(colours**2, axis=1), 0)) + 0.05
        contrast = self.along["contrast"][:, 0] / self.lengths
        between = np.linalg.norm(colours[self.first] - colours[self.second], axis=1)
        clarity = np.maximum(between, 0.4 * contrast / (1 - contrast)) / spreads[pair].max(axis=0)
        sizeable = np.interp(self.areas[pair].min(axis=0), (0.0005, 0.002), (0, 1))
        return np.asarray(np.interp(clarity, (4, 8), (0, 1)) * sizeable)

    def merged(self, groups: Indices) -> Self:
        count, one, other = int(groups.max()) + 1, groups[self.first], groups[self.second]
        kept = one != other
        keys, borders = np.unique((np.minimum(one, other) * count + np.maximum(one, other))[kept], return_inverse=True)
        by_region, by_border = adding(groups, count), adding(borders, len(keys))
        inside = {name: by_region @ sums for name, sums in self.inside.items()}
        return type(self)(
            inside, {name: by_border @ s[kept] for name, s in self.along.items()}, *np.divmod(keys, count)
        )

    def _around(self, values: Floats) -> Any:
        """Each region's sum over its borders."""
        return sum(np.bincount(side, values, len(self.areas)) for side in (self.first, self.second))

    def cues(self) -> Floats:
        """One row a border: the embedding's steps, the border itself, how its regions differ, each, and the image."""
        areas, lengths, weights = self.areas, self.lengths, self.strengths * self.lengths
        mean = {name: sums / areas[:, None] for name, sums in self.inside.items()}
        pair = self.first, self.second
        small, large = np.where(areas[self.first] > areas[self.second], pair[::-1], pair)
        colour, perimeters, fences = mean["colour"], self._around(lengths), self._around(weights)
        spread = np.sqrt(np.maximum(mean["squares"] - colour**2, 0) + 1e-4)
        texture = np.column_stack([mean["busy"], np.log(spread[:, 0]), np.log(spread[:, 1] + spread[:, 2])])
        shape = [np.log(areas), np.sqrt(areas), np.log(perimeters / np.sqrt(areas)), np.sqrt(self.inside["rim"])]
        looks = [np.hypot(*(mean["place"] - 0.5).T), np.hypot(*colour[:, 1:].T), colour[:, 0]]
        own = np.column_stack([*shape, *looks, texture])

        def side(region: Indices) -> list[Floats]:
            rest = (fences[region] - weights + 1) / (perimeters[region] - lengths + 5)
            return [own[region], lengths / perimeters[region], rest]

        def step(values: Floats) -> Floats:
            return np.asarray(np.abs(values[small] - values[large]))

        y, x, yy, xx, xy = self.along["place"].T / lengths
        extent, bias = yy - y * y + xx - x * x + 1e-5, np.hypot(yy - y * y - xx + x * x, 2 * (xy - x * y))
        border = [self.along["edges"] / lengths[:, None], np.log(lengths), np.log((extent - bias) / (extent + bias))]
        hellinger = [np.linalg.norm(step(np.sqrt(mean[name])), axis=1) for name in _HISTOGRAMS]
        hue = np.hypot(*step(colour[:, 1:] / (colour[:, :1] + 0.8)).T)
        embedded = [self.along["steps"] / lengths[:, None], np.sqrt(step(mean["channels"]).sum(axis=1))]
        differences = [*hellinger, np.sqrt(step(colour)), np.sqrt(hue), step(texture)]
        whole = [np.log(len(areas)), weights.sum() / lengths.sum(), areas @ mean["busy"][:, 0]]
        sides = [*side(small), *side(large)]
        return np.column_stack([*embedded, *border, *differences, *sides, np.tile(whole, (len(lengths), 1))])
