"""Compact objects in a real image: the candidates are outlines on its edges, and each costs what it fails to show."""

import math
from typing import Any

import numpy as np

from saddlery import Result, SaddleProblem
from saddlery.arrays import Shape, require_memory
from saddlery_problems.objects.contours import DIAMETER
from saddlery_problems.objects.looks import MOST_ZOOM, Look, oriented, survey
from saddlery_problems.objects.pieces import pieces_inside, zoomed
from saddlery_problems.objects.polygons import footprints_inside, generous
from saddlery_problems.objects.posed import Answer, Plan, Request, resized
from saddlery_problems.objects.selection import quickest_solver, selected, selection_problem

_RANGE = 1.22**3
"""Objects may be this many times as large, or as small, as the typical one."""

_BYTES_A_PIXEL = 120
_LEAST_SCORE = -2.4
_MU_SHARE = 0.066
"""Of a typical object's area. An outline on its own is then worth taking from a score of about -1.4."""


def look_at(request: Request) -> tuple[Look, Shape, dict[str, Any]]:
    """The candidates, the shape of the working image, and the settings."""
    diameter, polarity = request.diameter, request.polarity
    if diameter is None or polarity is None:
        diameter, polarity = survey(request)
    least, greatest = request.diameters or (diameter / _RANGE, diameter * _RANGE)
    scale = min(max(DIAMETER / diameter, 8 / least), MOST_ZOOM)
    shape, unit = request.shape_at(scale), DIAMETER / scale
    require_memory(_BYTES_A_PIXEL * math.prod(shape), "the image")
    spread = math.log(greatest / least) / 2 if request.diameters else 0.0
    image = oriented(resized(request.grey, shape), polarity)
    look = Look.at(
        image, request.noise() * min(scale, 1), request.family, least / unit, greatest / unit, spread, diameter / unit
    )
    return look, shape, {"polarity": polarity, "diameter": diameter, "diameters": (least, greatest), "scale": scale}


def _shows_objects(look: Look) -> bool:
    """Scores compare outlines with one another, so one of the best must also be sharper than shading."""
    m, best = look.measures, look.leaders[:5]
    return bool(np.any(m.support[best] > np.where(m.beyond[best] > 0.2, 0.7, 0.45)))


def plan(request: Request) -> Plan:
    look, shape, settings = look_at(request)
    scale = settings["scale"]
    typical = math.pi / 4 * (settings["diameter"] * scale) ** 2
    mu = round(_MU_SHARE * typical / scale**2, 1) if request.mu is None else request.mu
    # In units of a typical area. It is what a candidate costs less than its pixels, and how far it may overlap others.
    merits = 0.47 * np.tanh((look.scores - _LEAST_SCORE) / 7) - mu * scale**2 / typical
    likely = (merits > 0) & _shows_objects(look)
    if request.diameters:
        likely &= np.abs(look.measures.size) <= math.log(1.1 * request.diameters[1] / settings["diameter"])
    polygons = look._replace(points=look.points[likely]).polygons
    cover = footprints_inside(generous(polygons), shape)
    areas = np.diff(cover.indptr).astype(float)
    # With the root of the area, neither one large outline nor several small ones have the advantage.
    costs = np.maximum(areas - merits[likely] * np.sqrt(areas * typical), 0)
    problem = selection_problem(cover, np.ones(shape), costs)
    return Plan(problem, settings | {"mu": mu}, {"polygons": polygons, "small": shape}, quickest_solver(problem))


def answer(problem: SaddleProblem, result: Result, shape: Shape, polygons: Any, small: Shape) -> Answer:
    chosen, objective = selected(problem, result)
    pieces = pieces_inside(generous(zoomed(polygons[chosen], small, shape)))
    # Beyond the image an outline follows its mirrored margin, which says nothing of the object.
    return Answer([piece.clipped(shape) for piece in pieces], objective)
