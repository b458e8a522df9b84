"""`find_objects`: check the hints, choose a method, solve its covering problem, and measure the answer."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from numpy.typing import ArrayLike, NDArray

from saddlery import InputError, Result, SaddleProblem, Sequel, deadline, solve
from saddlery.arrays import require_type
from saddlery.solvers import WorkingSet
from saddlery.threads import single_threaded
from saddlery_problems.covering.solution import excess_over, rounding_level
from saddlery_problems.objects import outlines, silhouettes, volumes, worms
from saddlery_problems.objects.arguments import checked
from saddlery_problems.objects.dictionary import Dictionary
from saddlery_problems.objects.families import holds_worms
from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.geometry import from_the_top
from saddlery_problems.objects.posed import Polarity, Request

_METHODS = {"outlines": outlines, "silhouettes": silhouettes, "worms": worms, "volumes": volumes}


class Posed(NamedTuple):
    problem: SaddleProblem
    data: dict[str, Any]
    """For `finish_objects`."""
    atol: float
    solver: str | WorkingSet
    """To take in place of "auto"."""


@single_threaded()
def pose(
    image: ArrayLike,
    shape: str | Iterable[ArrayLike] | Dictionary = "disk",
    diameter: float | tuple[float, float] | None = None,
    polarity: Polarity | None = None,
    *,
    foreground: ArrayLike | None = None,
    spacing: float | Iterable[float] | None = None,
    unit: str = "um",
    mu: float | None = None,
) -> Posed:
    """The first half of `find_objects`."""
    require_type(unit, str, "unit", "text, such as 'um'")
    request, levels, sides = checked(image, shape, diameter, polarity, foreground, spacing, mu)
    if isinstance(shape, Dictionary) and not shape.templates:
        raise InputError("the dictionary has no templates")
    if isinstance(shape, Dictionary) and shape.outlined:
        request = request._replace(shape="learned", dictionary=shape, diameter=request.diameter or shape.diameter)
        method = "worms" if holds_worms(shape) else _method_for(request)
        plan = _METHODS[method].plan(request)
    elif isinstance(shape, Dictionary):
        if request.diameter:
            raise InputError("this dictionary was learned from foregrounds, so its sizes are fixed; give no diameter")
        priced = request._replace(mu=shape.mu if mu is None else mu, dictionary=shape)
        method, plan = "silhouettes", silhouettes.plan_templates(priced, shape.variants())
    elif not isinstance(shape, str):
        method, plan = "silhouettes", silhouettes.plan_templates(request, shape)
    else:
        method = _method_for(request)
        plan = _METHODS[method].plan(request)
    settings = {"shape": request.shape, **plan.settings, "method": method}
    data = {"image": levels, "spacing": sides, "unit": unit, "settings": settings, "detail": plan.detail}
    return Posed(plan.problem, data, rounding_level(levels), plan.solver)


def _method_for(request: Request) -> str:
    if request.grey.ndim == 3:
        return "volumes"
    if request.shape == "worm":
        return "worms"
    return "silhouettes" if request.foreground is not None or silhouettes.is_flat(request.grey) else "outlines"


@single_threaded()
def finish_objects(
    problem: SaddleProblem,
    result: Result,
    image: NDArray[Any],
    spacing: Iterable[float] | None,
    unit: str,
    settings: dict[str, Any],
    detail: dict[str, Any],
) -> Objects:
    """The second half of `find_objects`."""
    with deadline.finishing("the rounding"):
        pieces, objective = _METHODS[settings["method"]].answer(problem, result, image.shape, **detail)
    pieces = from_the_top([piece for piece in pieces if piece.within(image.shape)[1].any()])
    excess = excess_over(result.dual, objective, rounding_level(image))
    settings = settings | {"diameters": tuple(settings["diameters"])}
    return Objects(
        pieces, settings, objective, excess, result, image, None if spacing is None else tuple(spacing), unit
    )


@deadline.timed
def find_objects(
    image: ArrayLike,
    shape: str | Iterable[ArrayLike] | Dictionary = "disk",
    diameter: float | tuple[float, float] | None = None,
    polarity: Polarity | None = None,
    *,
    foreground: ArrayLike | None = None,
    spacing: float | Iterable[float] | None = None,
    unit: str = "um",
    mu: float | None = None,
    **options: Any,
) -> Objects:
    """Find objects that may touch or overlap. Every hint is optional, and `settings` tells what was inferred.

    Args:
        image: (rows, columns), with up to four channels last, or a volume (planes, rows, columns).
        shape: "disk", "ellipse", "rod", "square", "worm", in a volume "ball" or "ellipsoid"; or a list of templates,
            or a `Dictionary`.
        diameter: In pixels, of the disc with a typical object's area; or the least and the greatest.
        polarity: Whether objects are "bright" or "dark".
        foreground: A mask or a probability map, to cover in place of what the image shows.
        spacing: The pixel size in `unit`, or one for each axis. The table then has physical sizes too.
        mu: The price of an object, in pixels. Raise it for fewer objects.
        options: As for `saddlery.solve`, such as `backend`, `tol` or `checkpoint`.
    """
    problem, data, atol, solver = pose(
        image, shape, diameter, polarity, foreground=foreground, spacing=spacing, unit=unit, mu=mu
    )
    if options.get("solver", "auto") == "auto":
        options["solver"] = solver
    if options.get("tol") is None:
        options["tol"] = data["settings"].get("tol")
    result = solve(problem, **{"atol": atol, **options, "sequel": Sequel("objects", data)})
    return finish_objects(problem, result, **data)
