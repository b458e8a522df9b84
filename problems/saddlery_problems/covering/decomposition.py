"""`decompose`: a shape as the union of its parts, as in the paper's Figures 7 and 8."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery import InputError, deadline
from saddlery.arrays import Floats, Indices, real_array, require_number, require_type
from saddlery.operators import TemplateBank
from saddlery_problems import limits
from saddlery_problems.covering.model import checked_foreground
from saddlery_problems.covering.solution import Covering, cover


@dataclass(frozen=True, eq=False)
class Decomposition:
    placements: dict[Any, Indices]
    """For each part, (N, 3): the index among that part's own templates, the row and the column."""
    masks: dict[Any, NDArray[np.bool_]] = field(repr=False)
    """For each part, where one of its placed templates is at least one half. Masks may overlap."""
    covering: Covering = field(repr=False)
    """The covering by all parts' templates, in the order given, with its certificate."""


def _template(given: Any, name: Any) -> Floats:
    if isinstance(given, Real):
        require_number(given, f"the diameter of part {name!r}", positive=True)
        limits.TEMPLATE_SIDE.require(given, f"the diameter of part {name!r}")
        reach = int(float(given) // 2)
        offsets = np.arange(-reach, reach + 1)
        return np.asarray(np.hypot(offsets[:, None], offsets) <= float(given) / 2, float)
    template = real_array(given, f"part {name!r}")
    if template.ndim != 2 or not template.size:
        raise InputError(f"part {name!r} must be a diameter, a 2-D array or a list of them; got shape {template.shape}")
    if template.min() < 0 or not 0.5 <= template.max() <= 1:
        raise InputError(
            f"part {name!r} must lie in [0, 1] and reach 0.5, but runs from {template.min():g} to {template.max():g}"
        )
    return template


def _templates(given: Any, name: Any) -> list[Floats]:
    is_list = isinstance(given, list | tuple | range) or np.ndim(given) in (1, 3)
    templates = [_template(one, name) for one in (given if is_list else [given])]
    if not templates:
        raise InputError(f"part {name!r} has no templates")
    return templates


@deadline.timed
def decompose(
    mask: ArrayLike, parts: Mapping[Any, Any] | Iterable[float], mu: float | None = None, **options: Any
) -> Decomposition:
    """Cover a shape with the templates of all parts at once, and say what each part covers.

    Args:
        mask: A 2-D array in [0, 1].
        parts: Diameters of disks, each of which is a part. Or a dictionary from a part's name to a diameter,
            a template, or a list of either. A part may be placed any number of times, or never.
        mu: The price of a placement. By default, a quarter of the smallest template's area.
        options: As for `cover`.
    """
    f = checked_foreground(mask)
    require_type(parts, Iterable, "parts", "a list of diameters or a dictionary of templates")
    if not isinstance(parts, Mapping):
        sizes = list(parts)
        for size in sizes:
            require_type(size, Real, "each of a list of parts", "a diameter (templates go in a dictionary, by name)")
        parts = {size: size for size in sizes}
    groups = {name: _templates(given, name) for name, given in parts.items()}
    if not groups:
        raise InputError("there are no parts")
    templates = [template for group in groups.values() for template in group]
    covering = cover(f, templates, min(t.sum() for t in templates) / 4 if mu is None else mu, **options)

    placements, masks, found = {}, {}, covering.placements
    for name, group in groups.items():
        placements[name] = own = found[(found[:, 0] >= 0) & (found[:, 0] < len(group))]
        masks[name] = _painted(group, own, f.shape)
        found = found - (len(group), 0, 0)
    return Decomposition(placements, masks, covering)


def _painted(templates: list[Floats], placements: Indices, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    bank = TemplateBank([template >= 0.5 for template in templates], shape)
    columns = np.ravel_multi_index(tuple(placements.T), bank.input_shape)
    return bank.restrict(np.asarray(columns)).apply(np.ones(len(placements))) > 0.5
