"""What a worker does: cover a tile, mend a seam, or sum a tile's terms of the certificate.

Tiles are covered alone, so they disagree at their seams. Mending solves a box again with all around it held fixed:
once for x, once for the 0/1 answer and once for v. None of the three objectives gets worse.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlery import Result, SaddleProblem
from saddlery.arrays import Floats, Indices
from saddlery.choosing import Choice, on_backend
from saddlery.functions import Linear
from saddlery.operators import TemplateBank
from saddlery.solvers import WorkingSet
from saddlery.solving import solve_part
from saddlery_problems.covering.effort import tolerance_for, working_set_for
from saddlery_problems.covering.model import paper_dual, problem_on
from saddlery_problems.covering.rounding import Pool, round_pool
from saddlery_problems.covering.solution import finish_covering, rounding_level
from saddlery_problems.tiling.layout import Box
from saddlery_problems.tiling.patches import Patch, State, state_in
from saddlery_problems.tiling.sources import Source

_WALL = 2
"""Pixels so costly that no template crosses them, where a window's edge is not the image's."""
_MOST_SCORES = 8_000_000
_ITERATIONS = 20_000
DEFAULT_TOL = 1e-4


class Terms(NamedTuple):
    primal: float
    dual: float
    objective: float
    tol: float
    state: State
    """Without v."""


class _Window:
    """A part of the image, with its foreground and its template bank."""

    def __init__(self, task: "Tiling", box: Box) -> None:
        self.box, self.mu = box & task.whole, task.mu
        self.f = task.source.foreground(self.box)
        self.problem = problem_on(self.f, task.templates, task.mu)
        assert isinstance(self.problem.K, TemplateBank)
        self.bank, self._corner = self.problem.K, np.array([0, self.box.top, self.box.left])
        self.tol = (tolerance_for(self.f, self.bank) or DEFAULT_TOL) if task.tol is None else task.tol

    def columns(self, placements: Indices) -> Indices:
        return np.asarray(np.ravel_multi_index(tuple((placements - self._corner).T), self.bank.input_shape))

    def placements(self, columns: Indices) -> Indices:
        return np.asarray(np.stack(np.unravel_index(columns, self.bank.input_shape), axis=1) + self._corner)

    def depth(self, placements: Indices, x: Floats) -> Floats:
        return self.bank.restrict(self.columns(placements)).apply(x) if len(x) else np.zeros(self.f.shape)

    def loss(self, placements: Indices, x: Floats, box: Box) -> float:
        """The terms of equation 13 for the pixels and the centres in `box`."""
        depth, f = (array[box.inside(self.box)] for array in (self.depth(placements, x), self.f))
        return float(self.mu * x[box.holds(placements)].sum() + (f * (1 - depth).clip(0) + (1 - f) * depth).sum())

    def outside(self, box: Box) -> NDArray[np.bool_]:
        mask = np.ones(self.f.shape, bool)
        mask[(box & self.box).inside(self.box)] = False
        return mask

    def walled(self, room: Box, slope: Floats | float, lower: Floats, upper: Floats, u: Floats) -> SaddleProblem:
        """The problem with this h inside `room`, which no template can leave."""
        lower, upper = (np.where(self.outside(room), self.bank.areas.max(), bound) for bound in (lower, upper))
        return replace(self.problem, h=Linear(slope, lower, upper, constant=-slope * upper), v0=u)


@dataclass(frozen=True, eq=False)
class Tiling:
    source: Source
    whole: Box
    templates: list[Floats]
    mu: float
    tol: float | None
    """None leaves it to each window's foreground."""
    backend: str

    @cached_property
    def reach(self) -> int:
        return int(np.max([template.shape for template in self.templates])) // 2

    def _solve(self, problem: SaddleProblem, tol: float, atol: float) -> Result:
        assert isinstance(problem.K, TemplateBank)
        return solve_part(problem, working_set_for(problem.K), self.backend, tol, atol, _ITERATIONS)

    def cover(self, patch: Patch) -> None:
        window = _Window(self, patch.box.grown(self.reach))
        share = 0.9 if patch.box == self.whole else 0.5  # the rest is for the seams, and for storing v as float32
        result = self._solve(window.problem, share * window.tol, rounding_level(window.f))
        found, corner = finish_covering(window.problem, result, window.f), [0, *window.box[:2]]
        state = State(found.relaxed.support + corner, found.relaxed.x, found.placements + corner, found.relaxed.v)
        patch.write(state.cropped(patch.box, window.box))

    def _lying_in(self, box: Box, placements: Indices) -> NDArray[np.bool_]:
        """Those that are centred in the box and cover no pixel outside it."""
        sides, centres = np.array([template.shape for template in self.templates])[placements[:, 0]], placements[:, 1:]
        first, last = np.maximum(centres - sides // 2, 0), np.minimum(centres - sides // 2 + sides, self.whole[2:])
        return np.asarray(((first >= box[:2]) & (last <= box[2:])).all(axis=1))

    def _better_x(self, window: _Window, box: Box, old: State, atol: float) -> tuple[State, Indices, Floats]:
        """The state, and the candidates that the solve ended with."""
        free, f = self._lying_in(box, old.support), window.f
        lack = (1 - window.depth(old.support[~free], old.x[~free]).round(12)).clip(0)
        lower = np.where(lack > 0, 1 - 2 * f, 1 - f)
        result = self._solve(window.walled(box, lack, lower, 1 - f, 1 - f - f * old.v), 0, atol)
        assert result.working_set is not None
        found, x = window.placements(result.working_set.ravel()), result.values.ravel()
        found, x = found[inner := self._lying_in(box, found)], x[inner]
        new = np.vstack([old.support[~free], found[x > 0]]), np.concatenate([old.x[~free], x[x > 0]])
        is_better = window.loss(*new, window.box) < window.loss(old.support, old.x, window.box)
        return (old._replace(support=new[0], x=new[1]) if is_better else old), found, x

    def _better_choice(self, window: _Window, box: Box, old: State, candidates: Indices, x: Floats) -> State:
        fixed = old.chosen[~self._lying_in(box, old.chosen)]
        if len(x):
            runs, segments = window.bank.restrict(window.columns(candidates)).merge_rows()
            worth = segments.apply(window.f * (1 - window.depth(fixed, np.ones(len(fixed)))).clip(0))
            pool = Pool(runs, worth, self.mu + runs.adjoint(segments.apply(1 - window.f)))
            relaxed = pool.cost @ x + worth @ (1 - runs.apply(x)).clip(0)
            fixed = np.vstack([fixed, candidates[round_pool(pool, x, relaxed)[0]]])
        new, now = (window.loss(chosen, np.ones(len(chosen)), window.box) for chosen in (fixed, old.chosen))
        return old._replace(chosen=fixed) if new < now else old

    def _better_v(self, box: Box, patches: list[Patch], atol: float) -> Floats:
        """Every template that touches the box lies within the room, whose other pixels keep their v."""
        window = _Window(self, (room := box.grown(2 * self.reach)).grown(_WALL))
        f, held = window.f, window.outside(box)
        u = 1 - f - f * state_in(patches, window.box).v
        lower, upper = np.where(held, u, 1 - 2 * f), np.where(held, u, 1 - f)
        result = self._solve(window.walled(room, 1.0, lower, upper, u), 0, atol)
        return paper_dual(f, result.v)[box.inside(window.box)]

    def mend(self, patch: Patch, earlier: list[Patch]) -> None:
        box, window = patch.box, _Window(self, patch.box.grown(max(self.reach, _WALL)))
        state = state_in(earlier, window.box)
        atol = window.tol / 4 * window.loss(state.support, state.x, box) + rounding_level(window.f)
        state = self._better_choice(window, box, *self._better_x(window, box, state, atol))
        patch.write(state.cropped(box, window.box)._replace(v=self._better_v(box, earlier, atol)))

    def _gains(self, u: Floats, core: tuple[slice, ...], choice: Choice) -> float:
        """Of all columns that are centred in the core."""
        backend, count, total = choice.backend.exact, max(1, _MOST_SCORES // u.size), 0.0
        uploaded = backend.asarray(u)
        for first in range(0, len(self.templates), count):
            bank = backend.lower_operator(TemplateBank(self.templates[first : first + count], u.shape))
            scores = backend.to_host(bank.adjoint(uploaded))[:, *core]
            total -= float((scores[scores < -self.mu] + self.mu).sum())
        return total

    def terms(self, tile: Box, patches: list[Patch]) -> Terms:
        """In float64, from the stored points alone. Each pixel and each centre is in exactly one tile."""
        window = _Window(self, tile.grown(self.reach))
        state, f, core = state_in(patches, window.box), window.f, tile.inside(window.box)
        dual = float((f * state.v)[core].sum())
        if f.any():
            gains = partial(self._gains, 1 - f - f * state.v, core)
            dual -= on_backend(gains, self.backend, window.problem, WorkingSet(), 0.0)
        primal = window.loss(state.support, state.x, tile)
        objective = window.loss(state.chosen, np.ones(len(state.chosen)), tile)
        return Terms(primal, dual, objective, window.tol, state.cropped(tile, window.box)._replace(v=np.zeros(0)))
