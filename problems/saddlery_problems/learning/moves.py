"""The three kinds of step. Each gives a layout whose energy is no higher, and keeps its gains when it is overdue."""

from contextlib import suppress

import numpy as np

from saddlery import deadline
from saddlery.workspace import Workspace
from saddlery_problems.learning import seeding, splitting
from saddlery_problems.learning.halves import fit, place
from saddlery_problems.learning.layout import Layout, Placement
from saddlery_problems.learning.matching import Matcher
from saddlery_problems.learning.problem import LearningProblem
from saddlery_problems.learning.pruning import Substitutes

_Workspace = Workspace[LearningProblem]


def _recentred(workspace: _Workspace, layout: Layout) -> Layout:
    """A template that has reached its frame's edge can grow again from the middle."""
    problem, templates, steps = layout.problem, list(layout.templates), {}
    for k in layout.used:
        if templates[k][[0, -1]].any() or templates[k][:, [0, -1]].any():
            templates[k], centre = seeding.framed(templates[k], problem.size)
            steps[k] = np.subtract(centre, problem.size // 2)
    if not any(step.any() for step in steps.values()):
        return layout
    moved = []
    for k, pose, at in layout.placed.values():
        step = np.rint(problem.poses[pose].to_image @ steps.get(k, np.zeros(2)))
        if layout.canvas.example_at[at := at + int(layout.canvas.flat(*step))] >= 0:
            moved.append(Placement(k, pose, at))
    trial = fit(workspace, layout.rebuilt(templates, moved))
    return trial if trial.beats(layout) else layout


def alternate(workspace: _Workspace, layout: Layout) -> Layout:
    with suppress(deadline.OverdueError):
        for move in place, fit, _recentred:
            layout = move(workspace, layout)
    return layout


def add(workspace: _Workspace, layout: Layout, random: np.random.Generator, patience: int) -> Layout:
    problem, tried, failures = workspace.problem, list[int](), 0
    if "matcher" not in workspace.cache:
        workspace.cache["matcher"] = Matcher(problem)
    matcher = workspace.cache["matcher"]
    with suppress(deadline.OverdueError):
        for union in list(seeding.unions(layout)):
            layout = seeding.inserted(workspace, matcher, layout, union)
        while failures < patience and (at := seeding.troubled_place(matcher, layout, tried, random)) is not None:
            deadline.require_time()
            tried.append(at)
            seeded = seeding.from_pair if len(tried) % 2 else seeding.from_outline
            trial = seeding.inserted(workspace, matcher, layout, seeded(matcher, problem, at))
            layout, failures = trial, failures + 1 if trial is layout else 0
        for split in splitting.as_one_part, splitting.in_two:
            for k in deadline.in_time(layout.used):
                if k in layout.used:
                    layout = split(workspace, layout, k)
    return layout


def drop(workspace: _Workspace, layout: Layout) -> Layout:
    """The rarest templates are tried first."""
    substitutes = None
    with suppress(deadline.OverdueError):
        for k in sorted(layout.used, key=lambda k: len(layout.keys_of(k))):
            substitutes = substitutes or Substitutes(layout)
            trial = substitutes.without(layout, k, layout.price(k))
            if trial is not None and not trial.beats(layout):  # the others may yet adapt to their new work
                trial = fit(workspace, trial)
            if trial is not None and trial.beats(layout):
                layout, substitutes = trial, None
    return layout
