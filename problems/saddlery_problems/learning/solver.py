"""Alternates the two convex halves, between moves that add, join, split, shift and drop templates."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from saddlery import SaddleProblem, deadline
from saddlery.arrays import Indices, require_count
from saddlery.energy import Candidate
from saddlery.solvers import EnergySolver
from saddlery.threads import single_threaded
from saddlery.workspace import Workspace
from saddlery_problems.learning.problem import LearningProblem, Mask

_Workspace = Workspace[LearningProblem]


@dataclass(frozen=True)
class AlternationState:
    iteration: int
    idle: int
    """The last steps in a row that left nothing for their kind to gain."""
    templates: Mask
    origins: Indices
    placements: Indices
    """(N, 3): the template, the pose and the flat index on the canvas."""


@dataclass(frozen=True)
class Alternation(EnergySolver[LearningProblem, AlternationState]):
    """Its steps in turn add templates, solve both halves, and drop templates. Only what lowers the energy is kept.

    It finishes when a step of each kind has gained less than `tol` times the energy. That is a local minimum.
    """

    name = "alternation"
    takes = LearningProblem
    default_tol = 2e-3
    patience: int = 8
    """A step stops adding templates after this many seeds in a row gave none."""

    def __post_init__(self) -> None:
        require_count(self.patience, "patience")

    def footprint(self, problem: LearningProblem) -> tuple[int, int]:
        largest = max(problem.canvas.view(problem.canvas.worth, band).size for band in problem.canvas.bands)
        return 25 * largest, largest

    def typical_part(self, problem: LearningProblem) -> SaddleProblem | None:
        from saddlery_problems.learning.halves import placement_problem

        count = len(problem.poses) * max(len(problem.start), 2)
        return placement_problem(problem, [np.ones((problem.size,) * 2)] * count, problem.canvas.bands[0])

    def init(self, workspace: _Workspace) -> AlternationState:
        start = workspace.problem.start
        return AlternationState(0, 0, start, np.arange(len(start)), np.empty((0, 3), np.intp))

    def point(self, state: AlternationState) -> Candidate:
        return {"templates": state.templates, "origins": state.origins, "placements": state.placements}

    @single_threaded()
    def step(self, workspace: _Workspace, state: AlternationState, limit: int) -> AlternationState:
        from saddlery_problems.learning import moves  # every solve of any kind imports this module
        from saddlery_problems.learning.layout import Layout, Placement

        problem, kinds = workspace.problem, [moves.alternate, moves.drop]
        if problem.grow:
            random = np.random.default_rng([problem.seed, state.iteration])
            add = partial(moves.add, random=random, patience=self.patience)
            kinds.insert(2 if len(problem.start) else 0, add)  # only among good placements is a drop judged fairly
        if state.idle >= len(kinds):
            return state
        placements = (Placement(*row) for row in state.placements.tolist())
        before = Layout(problem, state.templates, state.origins.tolist(), placements)
        kind = kinds[state.iteration % len(kinds)]
        with deadline.within(workspace.seconds_left):
            after = kind(workspace, before)
            is_cut_short = deadline.is_overdue()
        point = after.arrays()
        if is_cut_short:  # which says nothing of what is left to gain
            idle = 0
        elif after.energy >= before.energy * (1 - workspace.tol) and len(after.used) == len(before.used):
            idle = state.idle + 1
        else:  # if only the placements changed, both halves are solved already
            idle = int(kind is moves.alternate and np.array_equal(point["templates"], state.templates))
        return AlternationState(state.iteration + 1, idle, **point)
