"""Checks the arguments of `find_objects`, and brings them into one form."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery import InputError
from saddlery.arrays import Floats, real_array, require_memory
from saddlery_problems import limits
from saddlery_problems.covering.model import require_unit_range
from saddlery_problems.images.strips import in_strips
from saddlery_problems.objects.posed import Polarity, Request

_SHAPES = {2: ("disk", "ellipse", "rod", "square", "worm"), 3: ("ball", "ellipsoid")}


def _grey(pixels: NDArray[Any]) -> NDArray[Any]:
    """Without alpha."""
    if pixels.shape[2] < 3:
        return pixels[..., 0]
    return np.asarray((np.add(pixels[..., 0], pixels[..., 1], dtype=float) + pixels[..., 2]) / 3)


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
        levels = in_strips(_grey, pixels, dtype=float, ndim=2)
    else:
        levels = np.array(pixels, np.float32 if pixels.itemsize <= 2 else None, order="C")
    if pixels.dtype.kind == "f" and not np.isfinite(levels).all():
        raise InputError(f"the image contains {'NaN' if np.isnan(levels).any() else 'infinite values'}")
    return levels


def is_label_image(levels: NDArray[Any]) -> bool:
    """Exactly even patches on a ground of zero. Their values may be mere numbers, so only their being there counts."""
    if not (np.mean(levels[..., [0, -1]] == 0) > 0.5 and levels.min() == 0):
        return False
    left, right = levels[..., :-1], levels[..., 1:]
    inside = (left != 0) & (right != 0)
    return bool(np.count_nonzero(inside & (left == right)) > 0.9 * np.count_nonzero(inside))


def _stretched(levels: NDArray[Any]) -> NDArray[np.float32]:
    """From 0 to 1, in steps that hide the rounding which tells one picture's file formats apart."""
    low = float(levels.min())
    gain = 2**20 / (float(levels.max()) - low or 1)

    def stretched(strip: NDArray[Any]) -> NDArray[np.float32]:
        steps = np.subtract(strip, low, dtype=float)
        steps *= gain
        return np.asarray(np.rint(steps, out=steps), np.float32) * np.float32(2**-20)

    return in_strips(stretched, levels)


def _spacing(given: float | Iterable[float] | None, ndim: int) -> tuple[float, ...] | None:
    if given is None:
        return None
    sides = real_array(given, "spacing")  # type: ignore[arg-type]
    if sides.shape not in ((), (1,), (ndim,)) or sides.min() <= 0 or sides.max() > 50 * sides.min():
        raise InputError(f"spacing must be one size above 0, or {ndim} within a factor of 50; got {given!r}")
    for side in sides.ravel().tolist():
        limits.PIXEL_SIZE.require(side, "spacing, the pixel size,")
    return tuple(np.broadcast_to(sides, ndim).tolist())


def _diameters(given: Any, largest: int) -> tuple[float | None, tuple[float, float] | None]:
    if given is None:
        return None, None
    sizes = real_array(given, "diameter")
    if sizes.shape not in ((), (2,)):
        raise InputError(f"diameter must be one size or a (least, greatest); got {given!r}")
    if objection := limits.objection_to_diameters(sizes.item(0), sizes.item(-1)):
        raise InputError(f"diameter {objection}")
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
    require_unit_range(f, "the foreground")
    return f


def checked(
    image: ArrayLike,
    shape: object,
    diameter: object,
    polarity: Polarity | None,
    foreground: ArrayLike | None = None,
    spacing: Any = None,
    mu: float | None = None,
) -> tuple[Request, NDArray[Any], tuple[float, ...] | None]:
    """The request, the mean of the image's channels, and a pixel's size along each axis."""
    levels = _mean_of_channels(image, is_volume=np.shape(spacing) == (3,))
    sides = _spacing(spacing, levels.ndim)
    if polarity not in (None, "bright", "dark"):
        raise InputError(f"polarity must be 'bright' or 'dark'; got {polarity!r}")
    if mu is not None:
        limits.MU.require(mu, "mu")
    name = shape if isinstance(shape, str) else "template"
    name = {"disk": "ball", "ellipse": "ellipsoid"}.get(name, name) if levels.ndim == 3 else name
    if name not in _SHAPES[levels.ndim] and (isinstance(shape, str) or levels.ndim == 3):
        others = "" if levels.ndim == 3 else ", or a list of templates"
        raise InputError(
            f"in {levels.ndim}-D the shape must be {', '.join(_SHAPES[levels.ndim])}{others}; got {name!r}"
        )
    request = Request(
        _stretched(levels > levels.min() if polarity != "dark" and is_label_image(levels) else levels),
        name,
        *_diameters(diameter, max(levels.shape)),
        polarity,
        _foreground(foreground, levels.shape),
        tuple(side / sides[-1] for side in sides) if sides else (1.0,) * levels.ndim,
        mu,
    )
    return request, levels, sides
