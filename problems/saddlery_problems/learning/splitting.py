"""Takes apart a template that stands for two shapes, or that holds several copies of one."""

import numpy as np
from scipy import ndimage

from saddlery.arrays import Floats
from saddlery.workspace import Workspace
from saddlery_problems.learning.halves import fit, place
from saddlery_problems.learning.layout import Layout
from saddlery_problems.learning.problem import LearningProblem, Mask
from saddlery_problems.learning.seeding import are_twins, framed

_ROUNDS = 4


def _gains(layout: Layout, keys: list[int], near: Mask) -> Floats:
    """(placements, pixels in `near`): what each pixel of the template would save there, given all other placements."""
    problem, canvas, rows = layout.problem, layout.canvas, []
    for k, pose, at in (layout.placed[key] for key in keys):
        warp = problem.warps[pose]
        pixels, own = at + warp.offsets, layout.templates[k].ravel()[warp.sources]
        saved = canvas.worth[pixels] * (layout.depth[pixels] == own) - canvas.penalty[pixels]
        rows.append(np.bincount(warp.sources, saved, near.size)[near.ravel()])
    return np.array(rows)


def _two_kinds(gains: Floats, nu: float) -> tuple[Mask, Mask]:
    """Which rows are of the second kind, and the pixels that pay for each kind. The main spread parts them first."""
    centred = gains - gains.mean(axis=0)
    side = centred @ centred[np.square(centred).sum(axis=1).argmax()]
    for _ in range(_ROUNDS):
        side = centred @ (np.sign(side) @ centred)
    for _ in range(_ROUNDS):
        second = side > 0
        shapes = np.array([~second, second]) @ gains > nu
        side = gains @ shapes[1] - gains @ shapes[0]
    return second, shapes


def in_two(workspace: Workspace[LearningProblem], layout: Layout, k: int) -> Layout:
    """With a template for each of two kinds among the placements of template `k`, if that lowers the energy."""
    problem, keys, near = layout.problem, layout.keys_of(k), ndimage.maximum_filter(layout.templates[k], 5)
    gains, shapes = _gains(layout, keys, near), np.zeros((2, *near.shape), bool)
    second, shapes[:, near] = _two_kinds(gains, problem.nu)
    values = [(gains[rows].sum(axis=0) - problem.nu).clip(0).sum() for rows in (~second, second, np.s_[:])]
    if min(second.sum(), (~second).sum()) < 2 or values[0] + values[1] <= values[2]:
        return layout
    if not shapes.any(axis=(1, 2)).all() or are_twins(problem, *shapes):
        return layout
    trial = layout.rebuilt([*layout.templates[:k], shapes[0], *layout.templates[k + 1 :]], [])
    new, moved = trial.append(shapes[1]), set(np.compress(second, keys).tolist())
    for key, placement in layout.placed.items():
        trial.add(placement._replace(template=new) if key in moved else placement)
    trial = fit(workspace, trial, [k, new])
    return trial if trial.beats(layout) else layout


def as_one_part(workspace: Workspace[LearningProblem], layout: Layout, k: int) -> Layout:
    """If template `k` has separate parts that are all alike: with one in its place, if that lowers the energy."""
    problem, (labels, count) = layout.problem, ndimage.label(layout.templates[k], np.ones((3, 3)))
    if count < 2 or not all(are_twins(problem, labels == 1, labels == n) for n in range(2, count + 1)):
        return layout
    templates = [*layout.templates[:k], framed(labels == 1, problem.size)[0], *layout.templates[k + 1 :]]
    trial = place(workspace, layout.rebuilt(templates, (one for one in layout.placed.values() if one.template != k)))
    return trial if trial.beats(layout) else layout
