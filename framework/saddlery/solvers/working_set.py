"""Iterate on the few columns that matter, and price all the others once a round."""

import math
from dataclasses import dataclass, replace

import numpy as np

from saddlery.arrays import Array, Floats, Indices, require_count
from saddlery.functions import Function, Linear
from saddlery.lowered import Lowered, Point, feasible_start, has_flat_cost
from saddlery.operators import TemplateBank
from saddlery.problem import SaddleProblem
from saddlery.solvers.base import Solver
from saddlery.solvers.halpern import Halpern, HalpernState, Parts, safe_steps
from saddlery.solvers.merged_rows import MergedRows

_LONGEST_EPOCH = 150


@dataclass(frozen=True)
class WorkingSetState:
    iteration: int
    columns: Indices
    """Flat indices into x, shaped (group size, count). The group size is 1 unless g is grouped."""
    x: Array
    """The values on `columns`."""
    v: Array
    omega: float
    margin: float = 0.0
    """See `_discounted`."""


def _nearly_moving(g: Function, KTv: Floats) -> Floats:
    """Not zero where a pull 1% stronger would move a column off zero."""
    return np.asarray(g.prox(np, -1.01 * KTv, 1.0))


def _has_a_price(g: Function) -> bool:
    return isinstance(g, Linear) and has_flat_cost(g) and g.slope > 0 and g.upper > 0


def _discounted(g: Linear, x: Floats, margin: float) -> Linear:
    """A flat cost, less a margin for the columns that are far from their upper bound.

    Noise in v lets some columns in use seem to gain, and the dual value pays for each as if it were at that bound.
    At a lower cost they settle just short of gaining. The margin is the size of that noise, and vanishes with it.
    """
    return Linear(g.slope - min(margin, 0.2 * g.slope) * (1 - x / g.upper), g.lower, g.upper)


def _noise(g: Linear, x: Floats, KTv: Floats) -> float:
    """The largest gain, once as many columns are set aside as could be at their upper bound."""
    gains, rank = np.ravel(-KTv - g.slope), int(x.sum() / g.upper) + 1
    return max(float(-np.partition(-gains, rank)[rank]), 0.0) if rank < len(gains) else 0.0


def _columns_of(problem: SaddleProblem, groups: Indices) -> Indices:
    size = problem.K.input_shape[0] if problem.g.grouped else 1
    return groups + np.arange(size)[:, None] * (problem.K.input_size // size)


def _start(problem: SaddleProblem) -> tuple[Indices, Floats]:
    """The non-zeros of the start, and always column 0, so that the set is not empty."""
    first = _columns_of(problem, np.zeros(1, np.intp))
    if problem.x0 is None and has_flat_cost(problem.g):
        return first, np.zeros(first.shape)
    x = feasible_start(problem.g, problem.x0, problem.K.input_shape).reshape(len(first), -1)
    groups = np.union1d(first[0], np.flatnonzero(x.any(axis=0)))
    return _columns_of(problem, groups), x[:, groups]


@dataclass(frozen=True)
class WorkingSet(Solver[WorkingSetState]):
    """Each round adds the columns that would leave zero, runs `Halpern` on the set, and drops idle columns.

    The gap is always that of the whole problem. It takes any operator that can be restricted to some
    columns, and pays when the solution is sparse. When most columns are in use, `Halpern` alone is better.
    """

    name = "working-set"
    first_round: int = 20
    """Iterations in the first round. Each later one is longer by a sixteenth of the iterations so far."""

    def __post_init__(self) -> None:
        require_count(self.first_round, "first_round")

    def objection(self, problem: SaddleProblem) -> str | None:
        if not problem.K.restrictable:
            return f"it needs an operator that can be restricted to some columns, not {type(problem.K).__name__}"
        return None if problem.separable[0] else "it needs a g that is a sum of terms, one for each element or group"

    def preference(self, problem: SaddleProblem) -> float:
        K = problem.K
        wide = isinstance(K, TemplateBank) or K.input_size >= max(1000, 2 * K.output_size)
        return 2.0 if wide and problem.g.sparsifying else 0.0

    def footprint(self, problem: SaddleProblem) -> tuple[int, int]:
        K = problem.K
        whole = 0 if has_flat_cost(problem.g) else K.input_size
        # A bank's first round may take a column from every cell, and about half of them have one.
        runs = math.prod(K.cells) * len(K.runs.rows) // len(K.templates) // 2 if isinstance(K, TemplateBank) else 0
        return 8 * (K.output_size + runs) + 6 * whole, max(K.output_size, whole)

    def init(self, lowered: Lowered) -> WorkingSetState:
        columns, x = _start(lowered.problem)
        return WorkingSetState(0, columns, lowered.backend.asarray(x), lowered.start_v(), 1.0)

    def step(self, lowered: Lowered, state: WorkingSetState, limit: int) -> WorkingSetState:
        problem, backend = lowered.problem, lowered.backend
        columns, x = self._grown(lowered, state)
        own = problem.g.restrict(columns, problem.K.input_shape)
        cheaper = _discounted(own, x, state.margin) if isinstance(own, Linear) and _has_a_price(problem.g) else None
        g, x = backend.lower_function(cheaper or own, columns.shape), backend.asarray(x)
        if rows := MergedRows.of(lowered, columns, state.v):
            restricted, v, steps = Parts(backend, g, rows.K, rows.h), rows.v, rows.steps(g, x)
        else:
            restricted, v = Parts(backend, g, lowered.restricted_K(columns), lowered.h), state.v
            steps = safe_steps(lowered, lowered.restriction(columns))

        count = min(self.first_round + state.iteration // 16, limit)
        epochs = math.ceil(count / _LONGEST_EPOCH)
        halpern, inner = Halpern(check_every=math.ceil(count / epochs)), HalpernState.at(x, v, steps, state.omega)
        # A round starts from an average, so its anchor counts as some iterations already, and holds it back less.
        inner = replace(inner, k=round(0.4 * halpern.check_every))
        while inner.iteration < count:
            inner = halpern.step(restricted, inner, count - inner.iteration)
        x, v = backend.to_host(inner.Tz[0]), inner.Tz[1]

        KTv = backend.to_host(restricted.K.adjoint(v))
        moving = _nearly_moving(own, KTv)
        kept = np.flatnonzero(x.any(axis=0) | moving.any(axis=0))
        kept = kept if kept.size else np.zeros(1, np.intp)
        # A short round's estimate of the primal weight is noisy, and weights already set the scale.
        noise = 20 if rows else 3
        return WorkingSetState(
            state.iteration + count,
            columns[:, kept],
            backend.asarray(x[:, kept]),
            rows.spread(v) if rows else v,
            inner.omega if abs(math.log(inner.omega / state.omega)) > math.log(noise) else state.omega,
            _noise(cheaper, x, KTv) if cheaper else 0.0,
        )

    def _grown(self, lowered: Lowered, state: WorkingSetState) -> tuple[Indices, Floats]:
        """In the order of the last two axes. Neighbours in the set then read the same rows, which stay in cache."""
        K, prices = lowered.problem.K, lowered.price(state.v, state.columns)
        new = _columns_of(lowered.problem, K.shortlist(prices.columns, prices.scores, state.columns.shape[1]))
        columns = np.hstack([state.columns, new])
        x = np.hstack([lowered.backend.to_host(state.x), np.zeros(new.shape)])
        order = np.argsort(columns[0] % math.prod(K.input_shape[-2:]), kind="stable")
        return columns.take(order, axis=1), x.take(order, axis=1)

    def point(self, state: WorkingSetState) -> Point:
        return Point(state.x, state.v, state.columns)
