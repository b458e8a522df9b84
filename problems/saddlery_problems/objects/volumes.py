"""Balls and ellipsoids in a volume: the candidates are templates that fit the edges and stay inside the foreground."""

import itertools
import math
from typing import Any

import numpy as np
from skimage.filters import threshold_otsu

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, Shape, require_memory
from saddlery_problems.objects.filters import smoothed
from saddlery_problems.objects.pieces import Piece, zoomed
from saddlery_problems.objects.posed import Answer, Grey, Plan, Polarity, Request, resized
from saddlery_problems.objects.seeds import Edges, peaks
from saddlery_problems.objects.selection import footprints, selected, selection_problem
from saddlery_problems.objects.sizes import estimate_widths
from saddlery_problems.objects.thresholds import ramp

_DIAMETER = 12
"""Of a typical object in the working volume."""

_BYTES_A_VOXEL = 70
_ASPECT = 1.6


def _forms(shape: str) -> list[Floats]:
    """Matrices that take the unit ball to each shape of that volume: long and flat ones along 13 directions."""
    forms = [np.eye(3)]
    if shape == "ellipsoid":
        directions = [np.array(d) / np.linalg.norm(d) for d in itertools.product((-1, 0, 1), repeat=3) if d > (0, 0, 0)]
        for aspect, axis in itertools.product((_ASPECT, 1 / _ASPECT), directions):
            forms.append((np.eye(3) + (aspect - 1) * np.outer(axis, axis)) / aspect ** (1 / 3))
    return forms


def _gauge(form: Floats, centre: Floats) -> tuple[Floats, Floats]:
    """The corner of a box around an ellipsoid, and on it a value that is 1 on the surface."""
    reach = np.linalg.norm(form, axis=1) + 0.5
    corner, end = np.floor(centre - reach), np.ceil(centre + reach)
    z, y, x = np.ix_(*(np.arange(a, b + 1) - at for a, b, at in zip(corner, end, centre, strict=True)))
    return corner, np.sqrt(sum(np.square(a * z + b * y + c * x) for a, b, c in np.linalg.inv(form)))


def _piece(form: Floats, centre: Floats) -> Piece:
    corner, gauge = _gauge(form, centre)
    return Piece(tuple(corner.astype(int).tolist()), gauge <= 1)


def _weights(form: Floats) -> Grey:
    """The share of each voxel that lies inside, over about the area of the surface."""
    radius = np.linalg.det(form) ** (1 / 3)
    shares = np.clip(0.5 + (1 - _gauge(form, np.zeros(3))[1]) * radius, 0, 1)
    return np.asarray(shares / np.sqrt(sum(np.square(np.gradient(np.pad(shares, 1))))).sum(), np.float32)


def _split(values: Grey) -> tuple[float, float] | None:
    """The threshold and the contrast. None if noise alone would split as well."""
    level = float(threshold_otsu(values))
    low, high = values[values <= level], values[values > level]
    if not len(high):
        return None
    contrast = float(high.mean() - low.mean())
    if contrast > 3.2 * math.sqrt((low.var() * len(low) + high.var() * len(high)) / len(values)):
        return level, contrast
    # Where objects are rare, Otsu's method splits the noise, and they are what lies far outside it.
    ground = float(np.median(values))
    far = values[np.abs(values - ground) > 10 * np.median(np.abs(values - ground))] - ground
    return (ground + (height := float(np.median(far))) / 2, abs(height)) if len(far) >= 20 else None


def _foreground(request: Request, scale: float, polarity: Polarity | None) -> tuple[Grey, Grey, Polarity]:
    """The volume with bright objects, its foreground, and the polarity. Objects are the rarer side at the faces."""
    shape = request.shape_at(scale)
    require_memory(_BYTES_A_VOXEL * math.prod(shape), "the volume")
    image = resized(request.grey, shape)
    smooth = smoothed(image, 0.8)
    sample = smooth.ravel()[:: 1 + 2 * (smooth.size // 1_000_000)]
    level, contrast = _split(sample) or (float(sample.max()), math.inf)
    faces = np.concatenate([np.take(smooth, [0, -1], axis).ravel() for axis in range(3)])
    polarity = polarity or ("bright" if np.mean(faces > level) + np.mean(sample > level) < 1 else "dark")
    sign = 1 if polarity == "bright" else -1
    if request.foreground is not None:
        return sign * image, resized(request.foreground, shape).clip(0, 1), polarity
    return sign * image, ramp(smooth, level, sign * contrast) * (contrast < math.inf), polarity


def plan(request: Request) -> Plan:
    diameter, polarity = request.diameter, request.polarity
    if diameter is None:
        first = min(1.0, (3e6 / math.prod(request.shape_at(1.0))) ** (1 / 3))
        _, f, polarity = _foreground(request, first, polarity)
        widths = estimate_widths(f)
        diameter = (widths.typical / first if widths else _DIAMETER) * (1.2 if request.shape == "ellipsoid" else 1)
    least, greatest = request.diameters or (0.7 * diameter, 1.4 * diameter)
    if request.diameters:  # a template's cost is the cube of its size, and no larger one shows its surface
        greatest = max(least, min(greatest, max(request.shape_at(1.0))))
    scale = min(max(_DIAMETER / diameter, 6 / least), 1.0)
    image, f, polarity = _foreground(request, scale, polarity)

    step = 1.12 if request.shape == "ball" else 1.2
    radii = np.geomspace(least, greatest, 1 + round(math.log(greatest / least, step))) * scale / 2
    groups = [[radius * form for form in _forms(request.shape)] for radius in radii]
    margin = math.ceil(radii[-1] / 2)
    padded = [np.pad(array, margin, "symmetric") for array in (image, f)]
    evidence = Edges.of(padded[0]).inflow() - 1.2 * (1 - padded[1])
    del image, padded
    seeds = peaks(evidence, margin, ([_weights(form) for form in group] for group in groups), 0.1)
    forms = np.concatenate(groups)

    masks = [_piece(form, np.zeros(3)) for form in forms]
    pieces = [
        masks[k]._replace(corner=tuple((place.astype(int) + masks[k].corner).tolist()))
        for place, k in zip(seeds.places, seeds.templates, strict=True)
    ]
    cover = footprints(pieces, f.shape)
    sizes, covered = cover.sum(axis=1), cover @ f.ravel()
    mu = (
        0.06 * math.pi / 6 * (diameter * scale) ** 3
        if request.mu is None
        else request.mu * scale**3 * request.sides[0] * request.sides[1]
    )
    whole = np.array([mask.mask.sum() for mask in masks])[seeds.templates]
    costs = mu * sizes / whole + sizes - covered + 0.3 * sizes * (1 - seeds.scores / seeds.scores.max(initial=0.1))
    useful = costs < covered
    settings = {"polarity": polarity, "diameter": diameter, "diameters": (least, greatest), "scale": scale}
    settings["mu"] = mu / (scale**3 * math.prod(request.sides))
    detail = {"places": seeds.places[useful], "forms": forms[seeds.templates[useful]], "small": f.shape}
    return Plan(selection_problem(cover[useful], f, costs[useful]), settings, detail)


def answer(problem: SaddleProblem, result: Result, shape: Shape, places: Any, forms: Any, small: Shape) -> Answer:
    chosen, objective = selected(problem, result)
    zoom = np.divide(shape, small)[:, None]
    return Answer([_piece(zoom * forms[j], zoomed(places[j], small, shape)) for j in chosen], objective)
