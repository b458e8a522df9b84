"""Compact objects in a real image: the candidates are outlines on its edges, and each costs what it fails to show."""

import math
from typing import Any

import numpy as np

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, Shape, require_memory
from saddlery_problems.objects.contours import DIAMETER
from saddlery_problems.objects.looks import MOST_ZOOM, Look, oriented, survey
from saddlery_problems.objects.pieces import Piece, zoomed
from saddlery_problems.objects.posed import Answer, Plan, Request, resized
from saddlery_problems.objects.selection import footprints, selected, selection_problem

_RANGE = 1.22**3
"""Objects may be this many times as large, or as small, as the typical one."""

_BYTES_A_PIXEL = 120
_LEAST_SCORE = -1.4


def _savings(scores: Floats, areas: Floats) -> Floats:
    """What each candidate costs less than the pixels that it covers, which is also how far it may overlap others.

    It grows with the root of the area, so that neither one large outline nor several small ones have the advantage.
    """
    typical = math.pi / 4 * DIAMETER**2
    return np.minimum(0.4 * np.tanh((scores - _LEAST_SCORE) / 6) * np.sqrt(areas * typical), areas)


def plan(request: Request) -> Plan:
    diameter, polarity = request.diameter, request.polarity
    if diameter is None or polarity is None:
        diameter, polarity = survey(request)
    least, greatest = request.diameters or (diameter / _RANGE, diameter * _RANGE)
    scale = min(max(DIAMETER / diameter, 8 / least), MOST_ZOOM)
    shape, unit = request.shape_at(scale), DIAMETER / scale
    require_memory(_BYTES_A_PIXEL * math.prod(shape), "the image")
    spread = math.log(greatest / least) / 2 if request.diameters else 0.0
    image = oriented(resized(request.grey, shape), polarity)
    look = Look.at(image, request.shape, least / unit, greatest / unit, spread)

    likely = np.flatnonzero(look.scores > _LEAST_SCORE)
    points = look.points[likely] - DIAMETER * (1 + 1j)
    polygons = np.stack([points.imag, points.real], axis=-1)
    cover = footprints([Piece.inside(polygon) for polygon in polygons], shape)
    areas, mu = cover.sum(axis=1).astype(float), request.mu or 0.0
    costs = areas - _savings(look.scores[likely], areas) + mu * scale**2
    settings = {"polarity": polarity, "diameter": diameter, "diameters": (least, greatest), "mu": mu, "scale": scale}
    return Plan(selection_problem(cover, np.ones(shape), costs), settings, {"polygons": polygons, "small": shape})


def answer(problem: SaddleProblem, result: Result, shape: Shape, polygons: Any, small: Shape) -> Answer:
    chosen, objective = selected(problem, result)
    return Answer([Piece.inside(zoomed(polygons[j], small, shape)) for j in chosen], objective)
