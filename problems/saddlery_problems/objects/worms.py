"""Long, possibly bent objects: the candidates are tapered tubes along the image's ridges."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, Shape
from saddlery_problems.objects.contours import Points
from saddlery_problems.objects.families import SPINE_POINTS, spines, taper_of, unlikeness
from saddlery_problems.objects.filters import extreme, smoothed
from saddlery_problems.objects.pieces import pieces_inside, zoomed
from saddlery_problems.objects.polygons import footprints_inside, generous
from saddlery_problems.objects.posed import Answer, Grey, Plan, Polarity, Request, resized
from saddlery_problems.objects.selection import quickest_solver, selected, selection_problem
from saddlery_problems.objects.sizes import estimate_widths, typical_area
from saddlery_problems.objects.thresholds import ramp
from saddlery_problems.objects.tracing import STEP, WIDTH, Curves, curves

_ALONG = np.linspace(0, 1, SPINE_POINTS)
_TAPER = (1 - 0.9 * np.abs(2 * _ALONG - 1) ** 3) ** 0.7
_LENGTHS = 0.7, 0.85, 1.0, 1.15, 1.3
_COARSE = 0.6
"""The scale, from that of the working image, at which tubes are compared with the foreground."""


def _height(grey: Grey, polarity: Polarity, window: int) -> Grey:
    """How far thin things stand out. Dark ones are measured as the share of the light that they take."""
    # Without the margin, the strip of a wide thing that the border cuts off would look thin.
    smooth, inner = np.pad(smoothed(grey, 0.7), window, "edge"), np.s_[window:-window, window:-window]
    if polarity == "bright":
        return np.asarray((smooth - extreme(np.maximum, extreme(np.minimum, smooth, window), window))[inner])
    light = extreme(np.minimum, extreme(np.maximum, smooth, window), window)
    return np.asarray(((light - smooth) / (light + 0.02))[inner])


def _polarity(grey: Grey) -> Polarity:
    """Seen from the wrong side, the gaps between objects are the thin things, and they are the ground's level."""
    smooth = ndimage.gaussian_filter(grey, 1.0)
    detail = smooth - ndimage.median_filter(smooth[::4, ::4], 9).repeat(4, 0).repeat(4, 1)[: len(grey), : grey.shape[1]]
    return "bright" if np.mean(detail**3) > 0 else "dark"


def _foreground(request: Request, scale: float, polarity: Polarity, window: float) -> tuple[Grey, Grey]:
    """The height, and the foreground. There is none if nothing stands well out of the noise."""
    shape = request.shape_at(scale)
    if request.foreground is not None:
        return (f := resized(request.foreground, shape).clip(0, 1)), f
    height = _height(resized(request.grey, shape), polarity, 2 * round(window / 2) + 1)
    level, ground = 0.55 * float(threshold_otsu(height)), float(np.median(height))
    if level <= 1.2 * ground or not level:
        return height, np.zeros_like(height)
    return height, ramp(height, level, 2 * (level - ground))


def _first_foreground(request: Request, scale: float, polarity: Polarity) -> Grey:
    """A window narrower than the worms shows only their tips, so it grows while that brings out much more."""
    if request.diameter:
        return _foreground(request, scale, polarity, 0.8 * request.diameter * scale)[1]
    window = max(request.shape_at(scale)) / 24
    height, f = _foreground(request, scale, polarity, window)
    for _ in range(3):
        wider = _foreground(request, scale, polarity, window := 2 * window)
        if np.vdot(*wider) <= 1.8 * np.vdot(height, f):
            break
        height, f = wider
    return f


def _stretches(traced: Curves, steps: float) -> tuple[NDArray[np.complex128], Floats, Floats]:
    """Stretches of about a worm's length, from a curve's ends or around its seed: points, lengths and strengths."""
    points, strengths, firsts, whole = traced
    first, counts = firsts[:, None], np.minimum([round(share * steps) for share in _LENGTHS], whole[:, None])
    last = first + whole[:, None] - counts
    around = np.clip(points.shape[1] // 2 - counts // 2, first, last)
    starts = np.stack(np.broadcast_arrays(first, around, last), axis=2)
    starts, counts = (starts + points.shape[1] * np.arange(len(points))[:, None, None]).ravel(), counts.repeat(3)
    starts, counts = (values[counts >= max(0.4 * steps, 3)] for values in (starts, counts))
    # Stretches are alike if five of their points lie in the same cells.
    along = np.stack([0 * counts, counts // 4, counts // 2, counts - 1 - counts // 4, counts - 1], axis=1)
    cells = np.sort(np.round(points / 3).take(starts[:, None] + along).view(float).reshape(-1, 5, 2) @ [1, 2**24]) + 1
    cells[:, 1:] *= cells[:, 1:] != cells[:, :-1]
    kept = np.sort(np.unique(np.sort(cells).view("V40"), return_index=True)[1])
    starts, counts = starts[kept], counts[kept]
    lines, means = np.empty((len(kept), len(_ALONG)), complex), np.empty(len(kept))
    for count in np.unique(counts):
        places = starts[some := counts == count, None] + np.arange(count)
        lines[some], means[some] = _centre_lines(points.take(places)), strengths.take(places).mean(axis=1)
    return lines, counts * STEP, means


def _centre_lines(lines: Points) -> Points:
    """Smoothed, and half a step longer at each end."""
    longer = np.column_stack([2 * lines[:, 0] - lines[:, 1], lines, 2 * lines[:, -1] - lines[:, -2]])
    longer[:, 1:-1] = (longer[:, :-2] + 2 * longer[:, 1:-1] + longer[:, 2:]) / 4
    share, before = np.modf(0.5 + _ALONG * lines.shape[1])
    return np.asarray(longer[:, before.astype(int)] * (1 - share) + longer[:, before.astype(int) + 1] * share)


def _doubles_back(lines: Points, width: float) -> NDArray[np.bool_]:
    one, other = np.nonzero(_ALONG[:, None] - _ALONG > 0.25)
    return np.asarray(sum(np.abs(lines[:, i] - lines[:, j]) < width / 2 for i, j in zip(one, other, strict=True)) > 2)


def _tubes(lines: Points, widths: Floats) -> Floats:
    """Polygons of (row, column) points."""
    along = np.gradient(lines, axis=1)
    side = 1j * along / (np.abs(along) + 1e-9) * widths / 2
    ring = np.concatenate([lines + side, (lines - side)[:, ::-1]], axis=1)
    return np.stack([ring.imag, ring.real], axis=-1)


def plan(request: Request) -> Plan:
    first = min(1.0, math.sqrt(400_000 / request.grey.size))
    if request.diameter:
        first = min(first, 30 / request.diameter)
    polarity = request.polarity or _polarity(resized(request.grey, request.shape_at(first)))
    widths = estimate_widths(_first_foreground(request, first, polarity))
    scale = min(WIDTH * first / widths.typical, 2.0) if widths else first
    height, f = _foreground(request, scale, polarity, 3.5 * WIDTH)
    width = widths.typical * scale / first if widths else WIDTH
    area = math.pi / 4 * (request.diameter * scale) ** 2 if request.diameter else typical_area(f > 0.5, width)
    taper = taper_of(request.dictionary) if request.dictionary else _TAPER
    length = max(area / (width * taper.mean()), 4 * STEP)

    traced = curves(height, ndimage.binary_dilation(f > 0.25), round(1.3 * length / STEP))
    lines, lengths, strengths = _stretches(traced, length / STEP)
    turns = np.angle(np.diff(lines)[:, 1:] * np.diff(lines)[:, :-1].conj())
    bending = 0.05 * (turns**2).sum(axis=1)
    if request.dictionary:
        known = np.array([spine.line for spine in spines(request.dictionary)])
        bending += 0.2 * unlikeness(lines, np.concatenate([known, known.conj()]))
    doubt = 0.5 * np.log(lengths / length) ** 2 + 0.3 * (1 - strengths).clip(0) + bending
    mu = 0.17 * area if request.mu is None else request.mu * scale**2

    coarse = resized(f, request.shape_at(scale * _COARSE))
    cover = footprints_inside(generous(zoomed(_tubes(lines, width * taper), f.shape, coarse.shape)), coarse.shape)
    costs = (mu + area * doubt) * _COARSE**2 + cover @ (1 - coarse.ravel())
    useful = (costs < cover @ coarse.ravel()) & ~_doubles_back(lines, width)
    diameter = math.sqrt(4 * area / math.pi) / scale
    settings: dict[str, Any] = {
        "polarity": polarity,
        "diameter": diameter,
        "mu": mu / scale**2,
        "scale": scale * _COARSE,
    }
    settings["diameters"] = diameter * math.sqrt(0.4), diameter * math.sqrt(_LENGTHS[-1])
    detail = {"lines": lines[useful], "width": width, "small": f.shape, "scale": scale, "taper": taper}
    problem = selection_problem(cover[useful], coarse, costs[useful])
    return Plan(problem, settings, detail, quickest_solver(problem))


def answer(
    problem: SaddleProblem,
    result: Result,
    shape: Shape,
    lines: Any,
    width: float,
    small: Shape,
    scale: float,
    taper: Floats = _TAPER,
) -> Answer:
    chosen, objective = selected(problem, result)
    pieces = pieces_inside(generous(zoomed(_tubes(lines[chosen], width * taper), small, shape)))
    for k, line in enumerate(lines[chosen]):
        axes = float(np.abs(np.diff(line)).sum()) / scale, width / scale, -float(np.angle(line[-1] - line[0]))
        pieces[k] = pieces[k]._replace(axes=axes)
    return Answer(pieces, objective)
