"""Covering a foreground with every template at every pixel. It is for masks, and for clumps with no edges inside."""

import math
from collections.abc import Iterable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.filters import threshold_otsu

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, Shape, require_memory
from saddlery.operators import TemplateBank
from saddlery_problems import limits
from saddlery_problems.covering import covering_problem
from saddlery_problems.covering.effort import solver_for, tolerance_for
from saddlery_problems.covering.model import BYTES_A_PIXEL
from saddlery_problems.covering.solution import finish_covering
from saddlery_problems.objects import families
from saddlery_problems.objects.dictionary import Dictionary
from saddlery_problems.objects.pieces import Piece, pieces_inside, zoomed
from saddlery_problems.objects.posed import Answer, Grey, Plan, Polarity, Request, busiest, resized
from saddlery_problems.objects.poses import Pose
from saddlery_problems.objects.shapes import MOST_SIZES, RING_POINTS, Outline, family, lone_outlines
from saddlery_problems.objects.sizes import Widths, estimate_widths, typical_area
from saddlery_problems.objects.thresholds import Foreground, find_foreground, levelled
from saddlery_problems.objects.twins import are_twins

_FIRST_LOOK = 500_000
"""Pixels in the copy that sizes are first estimated on."""

_WORKING_WIDTHS = 36, 18
"""The image is shrunk until a typical object is this wide; a large image further, as far as the second."""

_MU_SHARE = 0.22
"""By default an object must alone cover this share of a typical one, but at most 0.6 of the smallest."""


def _has_two_levels(smooth: Grey, detail: Grey) -> bool:
    mask = smooth > threshold_otsu(smooth)
    majority = ndimage.uniform_filter(mask.astype(np.float32), 7)
    cores = majority < 0.08, majority > 0.92
    rarer = min(mask.sum(), (~mask).sum())
    if min(map(np.count_nonzero, cores)) <= 0.15 * rarer:
        return False
    contrast = smooth[cores[1]].mean() - smooth[cores[0]].mean()
    steepness, is_even = np.hypot(*np.gradient(smooth)), []
    for core in cores:
        # Smoothing leaves 0.32 times as much of white noise as it takes away. Strays may be a few dim objects.
        noise, deviation = 0.4 * detail[core].std(), smooth[core] - np.median(smooth[core])
        strays = np.count_nonzero(np.abs(deviation) > 3 * noise + 0.07 * contrast)
        is_even.append(deviation.std() < noise + 0.025 * contrast and strays < 0.06 * rarer)
    if all(is_even) or not any(is_even):
        return all(is_even)
    # On an even ground, objects may differ in level, as long as each is flat and far from the threshold.
    ground, objects = cores if is_even[0] else cores[::-1]
    heights = np.abs(smooth[objects] - np.median(smooth[ground]))
    is_solid = np.median(steepness[objects]) < 1.4 * np.median(steepness[ground]) + 0.005 * contrast
    return bool(is_solid and np.quantile(heights, 0.03) > 0.5 * contrast and objects.mean() < 0.5)


def is_flat(grey: Grey) -> bool:
    """Whether the image is two levels under smooth light, and noise, so that a mask says all that it does."""
    if min(grey.shape) < 8 or np.all((grey == 0) | (grey == 1)):
        return True
    window = grey[busiest(grey, (400, 400), 1.0)[0]] if max(grey.shape) > 400 else grey
    smooth = ndimage.gaussian_filter(window, 1.0)
    views = (view(sign * smooth) for view, sign in ((np.asarray, 1), (levelled, 1), (levelled, -1)))
    return any(_has_two_levels(view, window - smooth) for view in views)


def _scale_for(request: Request, width: float) -> float:
    affordable = math.sqrt(1.2e6 / math.prod(request.shape_at(1.0)))
    return min(1.0, _WORKING_WIDTHS[0] / width, max(affordable, _WORKING_WIDTHS[1] / width))


def _foreground_at(request: Request, scale: float, polarity: Polarity | None) -> Foreground:
    shape = request.shape_at(scale)
    require_memory(BYTES_A_PIXEL * math.prod(shape), "the image")
    if request.foreground is not None:
        return Foreground(resized(request.foreground, shape).astype(float).clip(0, 1), polarity or "bright")
    return find_foreground(resized(request.grey, shape), polarity)


class _View(NamedTuple):
    """The image at one scale, and the sizes that it suggests, in the image's own pixels."""

    scale: float
    foreground: Foreground
    widths: Widths | None

    @classmethod
    def of(cls, request: Request, scale: float, polarity: Polarity | None) -> "_View":
        foreground = _foreground_at(request, scale, polarity)
        widths = estimate_widths(foreground.probability)
        return cls(scale, foreground, widths and Widths(*(width / scale for width in widths)))


def _survey(request: Request) -> _View:
    """Look at a small copy first, and then at the scale that suits what was seen there."""
    view = _View.of(request, min(1.0, math.sqrt(_FIRST_LOOK / request.grey.size)), request.polarity)
    for _ in range(3):
        scale = _scale_for(request, view.widths.typical) if view.widths else 1.0
        if 0.7 < scale / view.scale < 1.2:
            break
        closer = _View.of(request, scale, view.foreground.polarity if view.widths else request.polarity)
        if view.widths and not closer.widths:
            break
        view = closer
    return view


def _learned_diameter(request: Request, slimness: list[float]) -> float:
    """That of the smaller components, as far as their width allows it for some learned shape."""
    scale, (f, _), widths = _survey(request)
    if widths is None:
        return _WORKING_WIDTHS[0]
    diameter = math.sqrt(4 / math.pi * typical_area(f > 0.5, widths.typical * scale / 3)) / scale
    return float(np.clip(diameter, widths.least / max(slimness), widths.greatest / min(slimness)))


def _most_sizes(request: Request, unit_rows: float) -> int:
    """So many that a given range keeps to the limit of rows, of which the templates have `unit_rows` per diameter."""
    if request.diameters is None:
        return MOST_SIZES
    rows = {count: unit_rows * np.geomspace(*request.diameters, count).sum() for count in range(2, MOST_SIZES + 1)}
    return max((count for count in rows if rows[count] <= limits.TEMPLATE_ROWS.most), default=2)


def _plan(f: Floats, templates: Iterable[ArrayLike], mu: float, settings: dict[str, Any], **detail: Any) -> Plan:
    problem = covering_problem(f, templates, mu)
    assert isinstance(problem.K, TemplateBank)
    tolerance = {"tol": tol} if (tol := tolerance_for(f, problem.K)) else {}
    return Plan(problem, settings | tolerance, {"f": f, **detail}, solver_for(problem.K))


def _plan_learned(request: Request, dictionary: Dictionary) -> Plan:
    units = [unit for unit, _ in families.silhouettes(dictionary, 0.9)]
    slimness = [unit.width for unit in units]
    diameter = request.diameter or _learned_diameter(request, slimness)
    least, greatest = request.diameters or (diameter * min(dictionary.scales), diameter * max(dictionary.scales))
    scale = min(1.0, _WORKING_WIDTHS[1] / (diameter * float(np.median(slimness))))
    count = min(1 + round(math.log(greatest / least, 1.15)), _most_sizes(request, scale * len(units)))
    diameters = np.geomspace(least, greatest, count).tolist()
    f, polarity = _foreground_at(request, scale, request.polarity)
    mu = math.pi / 4 * min(0.6 * least**2, _MU_SHARE * diameter**2) if request.mu is None else request.mu
    learned = [unit.scaled(size) for size in diameters for unit in units]
    templates = [one.scaled(scale).mask() for one in learned]
    return _plan(f, templates, mu * scale**2, _settings(diameters, polarity, mu, scale), learned=learned)


def plan(request: Request) -> Plan:
    if request.dictionary:
        return _plan_learned(request, request.dictionary)
    if request.diameter is None:
        scale, (f, polarity), widths = _survey(request)
        if widths is None:
            f, widths = np.zeros_like(f), Widths(*[_WORKING_WIDTHS[0] / scale] * 3)
        least, typical, greatest = widths
        outlines = family(request.shape, least, greatest, by_width=True)
    else:
        diameters = request.diameters or (max(0.8 * request.diameter, 3), 1.25 * request.diameter)
        outlines = family(request.shape, *diameters, by_width=False)
        least = min(outline.width for outline in outlines)
        typical = least * math.sqrt(diameters[1] / diameters[0])
        scale = _scale_for(request, min(typical, 2 * least))
        unit_rows = scale * sum(one.length + one.width for one in family(request.shape, 1, 1, by_width=False)) / 2
        outlines = family(request.shape, *diameters, by_width=False, most_sizes=_most_sizes(request, unit_rows))
        f, polarity = _foreground_at(request, scale, request.polarity)
    mu = request.mu
    if mu is None:
        mu = min(outline.area for outline in outlines) * min(0.6, _MU_SHARE * (typical / least) ** 2)
    settings = _settings([outline.diameter for outline in outlines], polarity, mu, scale)
    outlines += [
        one
        for one in lone_outlines(f > 0.5, scale, outlines)
        if request.diameter is None or one.diameter <= diameters[1]
    ]
    templates = [outline.scaled(scale).mask() for outline in outlines]
    return _plan(f, templates, mu * scale**2, settings, outlines=outlines, scale=scale)


def _settings(diameters: list[float], polarity: Polarity, mu: float, scale: float) -> dict[str, Any]:
    ends = min(diameters), max(diameters)
    return {"polarity": polarity, "diameter": math.sqrt(math.prod(ends)), "diameters": ends, "mu": mu, "scale": scale}


def whole_foreground(request: Request) -> Foreground:
    """At the image's own size. An image of two levels is its own foreground."""
    grey = request.grey
    if request.foreground is not None or not np.isin(grey, (0, 1)).all():
        return _foreground_at(request._replace(sides=(1.0, 1.0)), 1.0, request.polarity)
    polarity = request.polarity or _foreground_at(request, 1.0, None).polarity
    return Foreground(np.asarray(grey if polarity == "bright" else 1 - grey, float) * grey.max(), polarity)


def plan_templates(request: Request, templates: Iterable[ArrayLike]) -> Plan:
    """The user's own templates, pixel for pixel."""
    bank = TemplateBank(templates, request.grey.shape)
    if not request.dictionary:  # learning has limits of its own
        limits.require_rows(sum(map(len, bank.templates)))
    f, polarity = whole_foreground(request)
    mu = 0.15 * float(bank.areas.min()) if request.mu is None else request.mu
    settings = _settings(np.sqrt(4 / np.pi * bank.areas).tolist(), polarity, mu, 1.0)
    return _plan(f, bank.templates, mu, settings)


def answer(
    problem: SaddleProblem,
    result: Result,
    shape: Shape,
    f: Floats,
    outlines: Any = None,
    scale: float = 1.0,
    learned: Any = None,
) -> Answer:
    covering, bank = finish_covering(problem, result, f), problem.K
    assert isinstance(bank, TemplateBank)
    placements, objective = covering.placements, covering.objective
    (used, which), centres = np.unique_inverse(placements[:, 0]), zoomed(placements[:, 1:], f.shape, shape)
    if outlines is not None:
        forms = [Outline(*outlines[k]) for k in used]
        rings = np.reshape([scale * form.polygon()[:, ::-1] for form in forms], (-1, RING_POINTS, 2))
        pieces = pieces_inside(rings[which] * np.divide(shape, f.shape) + centres[:, None])
        pieces = [piece._replace(axes=forms[k][1:]) for piece, k in zip(pieces, which, strict=True)]
    else:
        if learned is None:
            masks = [bank.templates[k] >= bank.templates[k].max() / 2 for k in used]
        else:
            masks = [families.Silhouette(learned[k][0], Pose(*learned[k][1])).mask() for k in used]
        pieces = [
            Piece((row - masks[k].shape[0] // 2, column - masks[k].shape[1] // 2), masks[k])
            for k, (row, column) in zip(which, centres.round().astype(int).tolist(), strict=True)
        ]
    if outlines is not None or learned is not None:
        pieces = list(compress(pieces, ~are_twins(pieces, shape)))
    return Answer(pieces, objective)
