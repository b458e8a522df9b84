"""The two convex halves: the best placements for fixed templates, and the best templates for fixed placements.

Each starts from the present layout, and returns that unless its rounded answer is better.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse

from saddlery import SaddleProblem
from saddlery.arrays import Floats, Indices
from saddlery.lowered import Lowered
from saddlery.operators import TemplateBank
from saddlery.solvers import WorkingSet
from saddlery.solvers.working_set import WorkingSetState
from saddlery.workspace import Workspace
from saddlery_problems.covering.model import problem_on
from saddlery_problems.covering.rounding import round_covering
from saddlery_problems.covering.solution import sparse_x
from saddlery_problems.learning.layout import Layout, Placement
from saddlery_problems.learning.problem import LearningProblem, Mask
from saddlery_problems.objects.selection import selected, selection_problem
from saddlery_problems.objects.shapes import trimmed

_MOST_ITERATIONS = 120
"""Templates that fit converge well within this. For those that do not, the 0/1 answer has stopped improving."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _WorkingSetFrom(WorkingSet):
    """Starts with x at one on `columns`. A problem's own x0 would be an array of all templates at all pixels."""

    columns: Indices

    def init(self, lowered: Lowered) -> WorkingSetState:
        x = lowered.backend.asarray(np.ones((1, len(self.columns))))
        return WorkingSetState(0, self.columns[None], x, lowered.start_v(), 1.0)


def _dual_point(layout: Layout) -> Floats:
    """The paper's v, if the placements were the best: each spreads its cost over the pixels that it alone covers."""
    v: Floats = np.where(layout.depth == 0, 1.0, 0.0)
    for placement in layout.placed.values():
        (cost, gain), pixels = layout.balance(placement, 1), layout.pixels(placement)
        v[pixels[layout.depth[pixels] == 1]] = cost / max(gain, cost, 1e-9)
    return v


def placement_problem(
    problem: LearningProblem, templates: Collection[Floats], band: tuple[slice, slice]
) -> SaddleProblem:
    worth, penalty = (problem.canvas.view(values, band) for values in (problem.canvas.worth, problem.canvas.penalty))
    return problem_on(worth, templates, problem.mu, penalty)


def place(workspace: Workspace[LearningProblem], layout: Layout) -> Layout:
    problem, canvas, variants = layout.problem, layout.canvas, layout.variants()
    if not variants:
        return layout
    templates = [trimmed(problem.posed(layout.templates[k], pose)) for k, pose in variants]
    number, v, found = {variant: n for n, variant in enumerate(variants)}, _dual_point(layout), []
    held = np.reshape([(number[p[:2]], *divmod(p.place, canvas.shape[1])) for p in layout.placed.values()], (-1, 3))
    for band in canvas.bands:
        part, corner = placement_problem(problem, templates, band), (0, band[0].start, band[1].start)
        worth, penalty, bank = canvas.view(canvas.worth, band), canvas.view(canvas.penalty, band), part.K
        assert isinstance(bank, TemplateBank)
        solver, own = WorkingSet(), held[(held[:, 1] >= band[0].start) & (held[:, 1] < band[0].stop)] - corner
        if len(own):
            part = replace(part, v0=penalty - worth * canvas.view(v, band))
            solver = _WorkingSetFrom(columns=np.unique(np.ravel_multi_index(tuple(own.T), bank.input_shape)))
        result = workspace.solve(part, solver, workspace.tol, max_iterations=_MOST_ITERATIONS)
        # The rounding stops searching once it is close to the bound, and the tolerance says how close is enough.
        chosen, _ = round_covering(
            worth, bank, problem.mu, *sparse_x(result), result.primal * (1 + workspace.tol), penalty
        )
        which, rows, columns = np.add(np.unravel_index(chosen, bank.input_shape), np.reshape(corner, (3, 1)))
        places = canvas.flat(rows, columns).tolist()
        found += [
            Placement._make((*variants[n], at))
            for n, at in zip(which, places, strict=True)
            if canvas.example_at[at] >= 0
        ]
    better = layout.rebuilt(layout.templates, found)
    return better if better.beats(layout) else layout


class TemplateHalf(NamedTuple):
    problem: SaddleProblem
    columns: Indices
    """The flat index among the templates of each of the problem's columns."""
    settled: Indices
    """Those of the pixels that pay by what they alone cover. They are 1 in every solution, and have no column."""


def template_problem(layout: Layout, free: Collection[int]) -> TemplateHalf:
    """Equation 13 with the roles swapped: a column is one pixel of a template, at all of that template's placements.

    A pixel takes part if it could pay, and either lies on or beside its template or is left uncovered at most
    placements. Others would only fit the neighbours' leftovers.
    """
    problem, canvas, rest = layout.problem, layout.canvas, layout.copy()
    moving = [rest.remove(key) for k in free for key in layout.keys_of(k)]
    worth, present = canvas.worth * (rest.depth == 0), np.reshape(layout.templates, (-1, problem.size**2))
    uncovered, sums = worth * (layout.depth == 0), np.zeros((3, *present.shape))
    for k, pose, at in moving:
        warp = problem.warps[pose]
        for total, values in zip(sums, (canvas.penalty, worth, uncovered), strict=True):
            total[k] += np.bincount(warp.sources, values[at + warp.offsets], problem.size**2)
    costs, counts = sums[0] + problem.nu, np.bincount([k for k, _, _ in moving], minlength=len(present))[:, None]
    near = ndimage.maximum_filter(np.array(layout.templates), (1, 5, 5)).reshape(present.shape)
    useful = (sums[1] > costs) & (near | (sums[2] - costs > 0.2 * counts + np.sqrt(counts)))
    entries = [np.empty((2, 0), np.intp)]
    for k, pose, at in moving:
        warp = problem.warps[pose]
        kept = np.flatnonzero(useful[k][warp.sources])
        entries.append(np.stack([k * problem.size**2 + warp.sources[kept], at + warp.offsets[kept]]))
    columns, pixels = np.concatenate(entries, axis=1)

    settled = np.bincount(columns, worth[pixels] * (np.bincount(pixels)[pixels] == 1), costs.size) > costs.ravel()
    worth[pixels[settled[columns]]] = 0
    undecided = np.bincount(columns, worth[pixels], costs.size) > costs.ravel()
    left = undecided[columns] & (worth[pixels] > 0)
    (touched, rows), indices = np.unique_inverse(pixels[left]), np.flatnonzero(undecided)
    ones = np.ones(len(rows), np.float32)
    cover = sparse.csr_array((ones, (np.searchsorted(indices, columns[left]), rows)), (len(indices), len(touched)))
    part = selection_problem(cover, worth[touched], costs.flat[indices])
    return TemplateHalf(replace(part, x0=np.append(present.flat[indices], 0)), indices, np.flatnonzero(settled))


def _tidied(template: Mask) -> Mask:
    """Without the specks and pinholes that noise leaves in a template with few placements."""
    labels, _ = ndimage.label(template, np.ones((3, 3)))
    is_speck = np.bincount(labels.ravel()) < 0.015 * np.count_nonzero(template)
    is_pinhole = ndimage.correlate(template.astype(int), [[0, 1, 0], [1, 0, 1], [0, 1, 0]], mode="constant") == 4
    return np.asarray((template & ~is_speck[labels]) | is_pinhole)


def fit(workspace: Workspace[LearningProblem], layout: Layout, free: Collection[int] | None = None) -> Layout:
    """Only the templates in `free` change; by default, all in use."""
    free = layout.used if free is None else free
    if not free:
        return layout
    part, indices, settled = template_problem(layout, free)
    chosen, _ = selected(part, workspace.solve(part, "halpern", workspace.tol, max_iterations=4 * _MOST_ITERATIONS))
    templates = np.array(layout.templates)
    templates[list(free)] = False
    templates.flat[indices[chosen]] = templates.flat[settled] = True
    for k in free:
        templates[k] = _tidied(templates[k])
    if np.array_equal(templates, layout.templates):
        return layout
    better = layout.rebuilt(templates, [])
    for placement in layout.placed.values():
        if len(better.pixels(placement)):
            better.add(placement)
    return better if better.beats(layout) else layout
