"""The quick filters and measures of `find_objects`, against the plain ones of SciPy and NumPy."""

import numpy as np
import pytest
from scipy import ndimage

from saddlery_problems.images import strips
from saddlery_problems.objects import seeds
from saddlery_problems.objects.filters import depths, distances, extreme, smoothed
from saddlery_problems.objects.geometry import Runs, geometries
from saddlery_problems.objects.pieces import Piece
from saddlery_problems.objects.sampling import Spots


def noise(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def blob(*shape):
    return ndimage.gaussian_filter(noise(*shape), 2) > 0.47


@pytest.mark.parametrize("shape", [(1, 9), (130, 17), (90, 5, 6)])
def test_strips_leave_no_seams(shape, monkeypatch):
    image, whole = noise(*shape), seeds.Edges.of(noise(*shape)) if min(shape) > 1 else None
    monkeypatch.setattr(strips, "_STRIP", 10)
    np.testing.assert_array_equal(smoothed(image, 0.8), ndimage.gaussian_filter(image, 0.8))
    if whole:
        np.testing.assert_allclose(seeds.Edges.of(image).inflow(), whole.inflow(), atol=1e-5)


@pytest.mark.parametrize("side", [2, 3, 5, 21])
def test_extremes(side):
    for image in noise(30, 7), noise(4, 9, 12):
        np.testing.assert_array_equal(extreme(np.maximum, image, side), ndimage.maximum_filter(image, side))


@pytest.mark.parametrize("sides", [(1, 1), (3, 0.5), (2, 1, 1.5)])
def test_depths(sides):
    shapes = [(1, 1), (20, 31), (21, 30), (20, 31), (140, 150)] if len(sides) == 2 else [(9, 12, 14), (1, 5, 5)]
    masks = [*(blob(*shape) for shape in shapes), np.ones(shapes[1], bool)]
    found = dict(depths(masks, sides))
    for k, mask in enumerate(masks):
        expected = ndimage.distance_transform_edt(np.pad(mask, 1), sides)[(slice(1, -1),) * mask.ndim]
        np.testing.assert_allclose(found[k] * min(sides), expected, rtol=1e-6)


@pytest.mark.parametrize("mask", [blob(900, 20), blob(1, 30), blob(9, 12, 14), noise(150, 150) > 2e-4])
def test_distances(mask, monkeypatch):
    monkeypatch.setattr(strips, "_STRIP", 10)
    np.testing.assert_array_equal(distances(mask), ndimage.distance_transform_edt(mask))


def test_values_between_and_beyond_pixels():
    image, (rows, columns) = noise(7, 11), 16 * noise(2, 50, 3) - 3
    expected = ndimage.map_coordinates(image, [rows, columns], order=1, mode="nearest")
    np.testing.assert_allclose(Spots(rows, columns, image.shape).of(image), expected, atol=1e-5)


@pytest.mark.parametrize(("shape", "margin"), [((90, 75), 1), ((90, 75), 6), ((70, 12, 13), 2)])
def test_peaks_by_tiles_are_those_of_the_whole_image(shape, margin, monkeypatch):
    monkeypatch.setattr(seeds, "_TILE", {2: 1, 3: 1})
    image, templates = noise(*shape) - 0.5, [noise(*sides[: len(shape)]) for sides in ((3, 5, 3), (7, 7, 5), (5, 1, 3))]
    inner = (slice(margin, -margin),) * image.ndim
    scores = np.array([ndimage.correlate(image, template, mode="constant")[inner] for template in templates])
    found = seeds.peaks(image, margin, [templates[:1], templates[1:]], 0.2)
    expected = []
    for first, group in (0, scores[:1]), (1, scores[1:]):
        best, which = group.max(axis=0), first + group.argmax(axis=0)
        is_peak = (best > 0.2) & (best == ndimage.maximum_filter(best, 3))
        expected.append(np.c_[np.argwhere(is_peak), which[is_peak], best[is_peak]])
    np.testing.assert_allclose(np.column_stack(found), np.concatenate(expected), atol=1e-4)


@pytest.mark.parametrize("sides", [(1.0, 1.0), (2.0, 0.5, 1.0)])
def test_geometry_from_runs_is_that_of_the_pixels(sides):
    shapes = [shape[: len(sides)] for shape in ((20, 9, 7), (6, 25, 11))]
    pieces = [
        Piece((-3, 40, 7)[: len(sides)], mask) for shape in shapes for mask in (blob(*shape), noise(*shape) < 0.8)
    ]
    for piece, row in zip(pieces, geometries(pieces, Runs.of(pieces), np.array(sides)), strict=True):
        points = (np.argwhere(piece.mask) + piece.corner) * sides
        extents = np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0) + min(sides) / 2
        expected = [*points.mean(axis=0)[:-3:-1], extents.max(), extents.min(), len(points) * np.prod(sides)]
        found = [*(row[name] for name in ("x", "y", "length", "width")), row.get("area") or row["volume"]]
        np.testing.assert_allclose(found, expected, rtol=1e-6)
