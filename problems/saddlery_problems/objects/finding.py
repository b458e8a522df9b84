"""`find_objects`: check the hints, choose a method, solve its covering problem, and measure the answer."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery import InputError, Result, SaddleProblem, Sequel, solve
from saddlery.arrays import Floats, real_array, require_memory, require_number, require_type
from saddlery_problems.objects import outlines, silhouettes, volumes, worms
from saddlery_problems.objects.found import Objects
from saddlery_problems.objects.posed import Polarity, Request

_METHODS = {"outlines": outlines, "silhouettes": silhouettes, "worms": worms, "volumes": volumes}
_SHAPES = {2: ("disk", "ellipse", "rod", "square", "worm"), 3: ("ball", "ellipsoid")}
_SMALLEST = 3


class Posed(NamedTuple):
    problem: SaddleProblem
    data: dict[str, Any]
    """For `finish_objects`."""
    atol: float


def _mean_of_channels(image: ArrayLike, is_volume: bool) -> NDArray[Any]:
    pixels = image if isinstance(image, np.ndarray) and not np.ma.is_masked(image) else real_array(image, "the image")
    if pixels.dtype.kind not in "buif":
        raise InputError(f"the image must hold real numbers, not {pixels.dtype.name}")
    if pixels.ndim not in (2, 3) or not pixels.size or (is_volume and pixels.ndim != 3):
        raise InputError(
            "the image must be (rows, columns), (rows, columns, channels) or (planes, rows, columns), with a spacing "
            f"to match, and not empty; its shape is {pixels.shape}"
        )
    require_memory(24 * pixels.size, "the image")
    if pixels.ndim == 3 and not is_volume and pixels.shape[2] <= 4:
        pixels = pixels[..., : 1 if pixels.shape[2] < 3 else 3].mean(axis=2, dtype=float)  # without alpha
    if not np.isfinite(pixels).all():
        raise InputError(f"the image contains {'NaN' if np.isnan(pixels).any() else 'infinite values'}")
    return np.array(pixels, np.float32 if pixels.itemsize <= 2 else None)


def _stretched(levels: NDArray[Any]) -> NDArray[np.float32]:
    """From 0 to 1, in steps that hide the rounding which tells one picture's file formats apart."""
    low = float(levels.min())
    steps = np.subtract(levels, low, dtype=float)
    steps *= 2**20 / (float(levels.max()) - low or 1)
    return np.asarray(steps.round(out=steps), np.float32) / np.float32(2**20)


def _spacing(given: float | Iterable[float] | None, ndim: int) -> tuple[float, ...] | None:
    if given is None:
        return None
    sides = real_array(given, "spacing")  # type: ignore[arg-type]
    if sides.shape not in ((), (1,), (ndim,)) or sides.min() <= 0 or sides.max() > 50 * sides.min():
        raise InputError(f"spacing must be one size above 0, or {ndim} within a factor of 50; got {given!r}")
    return tuple(np.broadcast_to(sides, ndim).tolist())


def _diameters(given: Any, largest: int) -> tuple[float | None, tuple[float, float] | None]:
    if given is None:
        return None, None
    sizes = real_array(given, "diameter")
    if sizes.shape not in ((), (2,)) or not _SMALLEST <= sizes.flat[0] <= sizes.flat[-1] <= 20 * sizes.flat[0]:
        raise InputError(
            f"diameter must be at least {_SMALLEST} pixels, or a (least, greatest) within a factor of 20; got {given!r}"
        )
    if sizes.min() > 2 * largest:
        raise InputError(f"a diameter of {sizes.min():g} pixels is too large for an image of {largest} pixels across")
    least, greatest = float(sizes.min()), float(sizes.max())
    return (math.sqrt(least * greatest), (least, greatest)) if sizes.ndim else (least, None)


def _foreground(given: ArrayLike | None, shape: tuple[int, ...]) -> Floats | None:
    if given is None:
        return None
    f = real_array(given, "the foreground")
    if f.shape != shape:
        raise InputError(f"the foreground has shape {f.shape}, but the image has {shape}")
    if f.min() < 0 or f.max() > 1:
        raise InputError(f"the foreground must lie in [0, 1], but runs from {f.min():.9g} to {f.max():.9g}")
    return f


def pose(
    image: ArrayLike,
    shape: str | Iterable[ArrayLike] = "disk",
    diameter: float | tuple[float, float] | None = None,
    polarity: Polarity | None = None,
    *,
    foreground: ArrayLike | None = None,
    spacing: float | Iterable[float] | None = None,
    unit: str = "um",
    mu: float | None = None,
) -> Posed:
    """The first half of `find_objects`."""
    levels = _mean_of_channels(image, is_volume=np.shape(spacing) == (3,))  # type: ignore[arg-type]
    sides = _spacing(spacing, levels.ndim)
    require_type(unit, str, "unit", "text, such as 'um'")
    if polarity not in (None, "bright", "dark"):
        raise InputError(f"polarity must be 'bright' or 'dark'; got {polarity!r}")
    if mu is not None:
        require_number(mu, "mu")
    name = shape if isinstance(shape, str) else "template"
    name = {"disk": "ball", "ellipse": "ellipsoid"}.get(name, name) if levels.ndim == 3 else name
    if name not in _SHAPES[levels.ndim] and (isinstance(shape, str) or levels.ndim == 3):
        others = "" if levels.ndim == 3 else ", or a list of templates"
        raise InputError(
            f"in {levels.ndim}-D the shape must be {', '.join(_SHAPES[levels.ndim])}{others}; got {name!r}"
        )
    request = Request(
        _stretched(levels),
        name,
        *_diameters(diameter, max(levels.shape)),
        polarity,
        _foreground(foreground, levels.shape),
        tuple(side / sides[-1] for side in sides) if sides else (1.0,) * levels.ndim,
        mu,
    )
    if not isinstance(shape, str):
        method, plan = "silhouettes", silhouettes.plan_templates(request, shape)
    else:
        method = _method_for(request)
        plan = _METHODS[method].plan(request)
    settings = {"shape": name, **plan.settings, "method": method}
    data = {"image": levels, "spacing": sides, "unit": unit, "settings": settings, "detail": plan.detail}
    return Posed(plan.problem, data, 1e-13 * levels.size)


def _method_for(request: Request) -> str:
    if request.grey.ndim == 3:
        return "volumes"
    if request.shape == "worm":
        return "worms"
    return "silhouettes" if request.foreground is not None or silhouettes.is_flat(request.grey) else "outlines"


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
    pieces, objective = _METHODS[settings["method"]].answer(problem, result, image.shape, **detail)
    pieces = [piece for piece in pieces if piece.within(image.shape)[1].any()]
    pieces.sort(key=lambda piece: (np.argwhere(piece.mask).mean(axis=0) + piece.corner).round(6).tolist())
    above = objective - result.dual
    excess = 0.0 if above <= 1e-13 * image.size else above / result.dual if result.dual > 0 else math.inf
    settings = settings | {"diameters": tuple(settings["diameters"])}
    return Objects(
        pieces, settings, objective, excess, result, image, None if spacing is None else tuple(spacing), unit
    )


def find_objects(
    image: ArrayLike,
    shape: str | Iterable[ArrayLike] = "disk",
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
        shape: "disk", "ellipse", "rod", "square", "worm", in a volume "ball" or "ellipsoid"; or a list of templates.
        diameter: In pixels, of the disc with a typical object's area; or the least and the greatest.
        polarity: Whether objects are "bright" or "dark".
        foreground: A mask or a probability map, to cover in place of what the image shows.
        spacing: The pixel size in `unit`, or one for each axis. The table then has physical sizes too.
        mu: The price of an object, in pixels. Raise it for fewer objects.
        options: As for `saddlery.solve`, such as `backend`, `tol` or `checkpoint`.
    """
    problem, data, atol = pose(
        image, shape, diameter, polarity, foreground=foreground, spacing=spacing, unit=unit, mu=mu
    )
    result = solve(problem, **{"atol": atol, **options, "sequel": Sequel("objects", data)})
    return finish_objects(problem, result, **data)
