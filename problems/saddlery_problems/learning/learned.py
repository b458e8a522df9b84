"""`learn_templates`: check the examples, pose the problem for one of three modes, solve it, and make the dictionary."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from saddlery import InputError, Sequel, Status, deadline, solve
from saddlery.arrays import Indices, real_array, require_type
from saddlery.limits import SEED
from saddlery.result import EnergyResult
from saddlery.threads import single_threaded
from saddlery_problems import limits
from saddlery_problems.covering.model import require_unit_range
from saddlery_problems.learning.defaults import prices
from saddlery_problems.learning.matching import denoised
from saddlery_problems.learning.outlined import outlined, whole_objects
from saddlery_problems.learning.problem import LearningProblem, Posed
from saddlery_problems.objects.dictionary import Dictionary
from saddlery_problems.objects.pieces import Mask
from saddlery_problems.objects.shapes import variants

_require_poses = partial(limits.require_poses, each=limits.LEARNED_SCALE, count=limits.LEARNED_POSES)


@dataclass(frozen=True, eq=False, kw_only=True)
class Learned(Dictionary):
    """A dictionary, with the most used template first, and the run that made it."""

    origins: list[int | None]
    """For each template, the index of the one in `start` that it came from."""
    placements: Indices = field(repr=False)
    """(N, 5): the example, template, pose, row and column. After `labels`, the one example holds all objects."""
    explained: float
    """The IoU of all placements with the examples, once those are rid of noise."""
    result: EnergyResult = field(repr=False)


def _listed(given: Any, name: str) -> list[Any]:
    """One 2-D array stands for a list of one."""
    require_type(given, Iterable, name, "a list of arrays")
    if isinstance(given, str):
        raise InputError(f"{name} must be a list of arrays, not a file's name")
    if not (items := [given] if isinstance(given, np.ndarray) and given.ndim == 2 else list(given)):
        raise InputError(f"the list of {name} is empty")
    return items


def _plane(given: ArrayLike, name: str) -> NDArray[Any]:
    values = real_array(given, name)
    if values.ndim != 2 or not values.size:
        raise InputError(f"{name} must be 2-D and not empty, but its shape is {values.shape}")
    require_unit_range(values, name)
    return values.astype(np.float32 if np.any(values % 1) else bool)


def _examples(given: Any) -> list[NDArray[Any]]:
    examples = [_plane(f, f"example {number}") for number, f in enumerate(_listed(given, "examples"))]
    if not any(mask.any() and not mask.all() for mask in map(denoised, examples)):
        raise InputError("the examples are blank: none shows any object against a background")
    return examples


def _start(given: Any) -> list[Mask]:
    listed = given.templates if isinstance(given, Dictionary) else _listed(given, "starting templates")
    templates = [_plane(template, f"starting template {k}") for k, template in enumerate(listed)]
    if blank := [k for k, template in enumerate(templates) if not template.any()]:
        raise InputError(f"starting template {blank[0]} is all zero")
    masks = [template >= template.max() / 2 for template in templates]
    return [mask[tuple(slice(at.min(), at.max() + 1) for at in mask.nonzero())] for mask in masks]


def _frames(templates: list[Mask], size: int) -> Mask:
    frames = np.zeros((len(templates), size, size), bool)
    for k, template in enumerate(templates):
        if max(template.shape) > size:
            raise InputError(f"starting template {k} has the shape {template.shape}, which exceeds the size {size}")
        frames[k][tuple(slice(size // 2 - n // 2, size // 2 - n // 2 + n) for n in template.shape)] = template
    return frames


def _from_labels(images: Any, labels: Any, seed: int, **settings: Any) -> Posed:
    labels = _listed(labels, "labels")
    shapes = [None] * len(labels) if images is None else [np.shape(image)[:2] for image in _listed(images, "examples")]
    if len(shapes) != len(labels):
        raise InputError(f"the labels do not match the images: there are {len(labels)} and {len(shapes)} of them")
    objects = [
        whole_objects(one, f"labels {n}", shape) for n, (one, shape) in enumerate(zip(labels, shapes, strict=True))
    ]
    return outlined(objects, seed=seed, **settings)


@single_threaded()
def pose_learning(
    examples: Iterable[ArrayLike] | None = None,
    size: int | None = None,
    seed: int = 0,
    *,
    start: Iterable[ArrayLike] | Dictionary | None = None,
    labels: Iterable[Any] | None = None,
    grow: bool = False,
    turns: int | None = None,
    scales: Iterable[float] | None = None,
    mirror: bool | None = None,
    mu: float | None = None,
    nu: float | None = None,
) -> Posed:
    """The first half of `learn_templates`."""
    SEED.require(seed, "seed")
    for name, value, allowed in ("size", size, limits.SIZE), ("mu", mu, limits.PRICE), ("nu", nu, limits.PRICE):
        if value is not None:
            allowed.require(value, name)
    factors = None if scales is None else real_array(scales, "scales").ravel().tolist()  # type: ignore[arg-type]
    _require_poses(1 if turns is None else turns, [1] if factors is None else factors, bool(mirror))
    if labels is not None:
        if start is not None or size is not None or grow:
            raise InputError("labels give the shapes and their size, so they go without start, size and grow")
        return _from_labels(examples, labels, seed, turns=turns, scales=factors, mirror=mirror, mu=mu, nu=nu)

    foregrounds, templates = _examples(examples), [] if start is None else _start(start)
    if isinstance(start, Dictionary):
        turns, factors = turns or start.turns, factors or list(start.scales)
        mirror = start.mirror if mirror is None else mirror
    if size is None and not templates:
        raise InputError("give size, an upper bound in pixels on an object's height and width; or start, or labels")
    if size is None:
        size = max(max(template.shape) + 2 for template in templates)
    elif size > (largest := max(max(f.shape) for f in foregrounds)):
        raise InputError(f"a size of {size} pixels is larger than the examples, which are at most {largest} across")
    grow = grow or not templates
    usual_mu, usual_nu = prices(foregrounds, size, grow)
    poses = int(turns or 1), factors or [1.0], bool(mirror)
    _require_poses(*poses)  # those of `start` and the given ones may be mixed
    frames = _frames(templates, int(size))
    problem = LearningProblem(foregrounds, frames, mu or usual_mu, nu or usual_nu, *poses, grow, int(seed))
    return Posed(problem, {})


def finish_learning(
    problem: LearningProblem, result: EnergyResult, family: dict[str, Any] | None = None, zoom: float = 1.0
) -> Learned:
    """The second half of `learn_templates`."""
    templates, placements, origins = result.x
    if not len(templates) and result.status is Status.FINISHED:
        cause = "no shape recurs often enough to pay for a template" if problem.grow else "no starting template pays"
        raise InputError(f"{cause}; give more examples, another size or more turns, or lower mu and nu")
    counts = np.bincount(placements[:, 1], minlength=len(templates))
    order = np.argsort(-counts, kind="stable")
    placements = np.column_stack([placements[:, 0], np.argsort(order)[placements[:, 1]], placements[:, 2:]])
    order = order[counts[order] > 0]  # a run may stop before its starting templates are placed
    covered = (problem.depth(result.point) > 0) & (problem.canvas.worth + problem.canvas.penalty > 0)
    shown = problem.canvas.painted([denoised(f) for f in problem.foregrounds], bool)
    return Learned(
        templates=[variants(templates[k], scales=[zoom])[0] > 0 for k in order],
        counts=counts[order].tolist(),
        **family or {"turns": problem.turns, "scales": problem.scales, "mirror": problem.mirror, "mu": problem.mu},
        origins=[None if family or k < 0 else k for k in origins[order].tolist()],
        placements=placements,
        explained=int((covered & shown).sum()) / max(int((covered | shown).sum()), 1),
        result=result,
    )


@deadline.timed
def learn_templates(
    examples: Iterable[ArrayLike] | None = None,
    size: int | None = None,
    seed: int = 0,
    *,
    start: Iterable[ArrayLike] | Dictionary | None = None,
    labels: Iterable[Any] | None = None,
    grow: bool = False,
    turns: int | None = None,
    scales: Iterable[float] | None = None,
    mirror: bool | None = None,
    mu: float | None = None,
    nu: float | None = None,
    **options: Any,
) -> Learned:
    """Learn a small dictionary of shapes: from nothing, from a starting dictionary, or from outlined objects.

    Args:
        examples: Foregrounds: 2-D arrays in [0, 1], of any sizes. With `labels` they are optional, and any images.
        size: An upper bound in pixels on an object's height and width. By default a little over that of `start`.
        start: Templates to refit and prune. With `grow`, new ones are added too.
        labels: For each image a label image, a stack with one mask an object, or what `read_outlines` gives.
        turns, scales, mirror: A template stands for itself at so many angles, at these scales, and mirrored. By default
            it has one pose, or those of a `Dictionary` in `start`, or after `labels` those that the objects suggest.
        mu: The price of a placement, in pixels. Raise it if objects fall into parts; lower it if small ones are missed.
        nu: The price of a template's pixel. Raise it for fewer templates.
        options: As for `saddlery.solve`, such as `backend`, `progress` or `checkpoint`.
    """
    settings: dict[str, Any] = {"turns": turns, "scales": scales, "mirror": mirror, "mu": mu, "nu": nu}
    problem, data = pose_learning(examples, size, seed, start=start, labels=labels, grow=grow, **settings)
    return finish_learning(problem, solve(problem, **options, sequel=Sequel("learning", data)), **data)
