"""The two solvers. A step is one call to the library; Saddlery's own certificate then judges its answer."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from saddlery import InputError, Lowered, Point, SaddleProblem, SaddleryError
from saddlery.arrays import Array, Floats, require_count
from saddlery.functions import Conjugate
from saddlery.operators import Matrix, Operator, Scaled, Stack, TemplateBank
from saddlery.solvers import Solver
from saddlery_lp.program import Program, is_piecewise_linear

_MARGIN = 10
"""In units of the library's tolerance."""

_programs: WeakKeyDictionary[Lowered, Program] = WeakKeyDictionary()
"""Built by `init`, so that it counts as set-up. It is no part of the state, since it follows from the problem."""


@dataclass(frozen=True)
class State:
    iteration: int
    x: Array
    v: Array
    w: Floats
    multipliers: Floats
    accuracy: float
    """The library's own tolerance that was last met."""
    outside: tuple[bool, ...] = False, False
    """Whether the primal and the dual answers have broken a constraint."""


class _Answer(NamedTuple):
    iterations: int
    w: Floats
    multipliers: Floats
    finished: bool


def _entries(K: Operator) -> int:
    """About how many non-zeros the matrix has."""
    if isinstance(K, Stack | Scaled):
        return sum(map(_entries, K.operators if isinstance(K, Stack) else [K.operator]))
    if isinstance(K, TemplateBank):
        return K.output_size * sum(map(np.count_nonzero, K.templates))
    return int(K.matrix.size) if isinstance(K, Matrix) else getattr(K, "kernel", np.ones(4)).size * K.output_size


class _LinearProgramSolver(Solver[State]):
    interruptible = False

    def objection(self, problem: SaddleProblem) -> str | None:
        if is_piecewise_linear(problem.g) and is_piecewise_linear(problem.h):
            return None
        return "it needs a linear program: g and h made of Linear, Box, L1 and Simplex"

    def footprint(self, problem: SaddleProblem) -> tuple[int, int]:
        total, largest = super().footprint(problem)
        return total + 16 * _entries(problem.K), largest

    def init(self, lowered: Lowered) -> State:
        program = _programs[lowered] = Program(lowered.problem)
        return State(0, lowered.start_x(), lowered.start_v(), np.zeros(len(program.cost)), 0 * program.b, math.inf)

    @abstractmethod
    def _next_accuracy(self, lowered: Lowered, state: State) -> float | None:
        """What to ask of the library next, or None if it can do no better."""

    @abstractmethod
    def _call(self, lp: Program, state: State, accuracy: float, limit: int, seconds: float) -> _Answer:
        """It raises `SaddleryError` if there is no optimum."""

    def step(self, lowered: Lowered, state: State, limit: int) -> State:
        """A point that breaks a constraint by a rounding error has no finite value. Margins then keep it inside."""
        if (accuracy := self._next_accuracy(lowered, state)) is None:
            return state
        margins = [_MARGIN * accuracy * needed for needed in state.outside]
        try:
            answer = self._call(_programs[lowered].tightened(*margins), state, accuracy, limit, lowered.seconds_left)
        except SaddleryError as error:
            if state.iteration:  # there is no room inside, or no more accuracy to be had
                return state
            raise SaddleryError(f"{error} That is its own verdict, which extreme data can cause.") from None
        if not answer.iterations:
            return state
        x, v = _programs[lowered].points(answer.w, answer.multipliers)
        g, K, h = lowered.problem.g, lowered.problem.K, lowered.problem.h
        values = Conjugate(h)(K.apply(x)), Conjugate(g)(-K.adjoint(v))
        outside = tuple(
            was or (answer.finished and now == math.inf) for was, now in zip(state.outside, values, strict=True)
        )
        return State(
            state.iteration + min(answer.iterations, limit),
            lowered.backend.asarray(x),
            lowered.backend.asarray(v),
            answer.w,
            answer.multipliers,
            accuracy if answer.finished else state.accuracy,
            outside,
        )

    def point(self, state: State) -> Point:
        return Point(state.x, state.v)


@dataclass(frozen=True)
class HiGHS(_LinearProgramSolver):
    """HiGHS, as SciPy ships it. It solves exactly, and has no point to show until then.

    `method` is "highs-ds" for the dual simplex method, "highs-ipm" for interior points, or "highs" for its own choice.
    """

    name = "highs"
    method: str = "highs"

    def __post_init__(self) -> None:
        if self.method not in ("highs", "highs-ds", "highs-ipm"):
            raise InputError(f"method must be highs, highs-ds or highs-ipm; got {self.method!r}")

    def _next_accuracy(self, lowered: Lowered, state: State) -> float | None:
        """It is exact whatever this is, so only the margins grow."""
        if state.accuracy == math.inf:
            return 1e-14
        return 1000 * state.accuracy if any(state.outside) and state.accuracy < 1e-9 else None

    def _call(self, lp: Program, state: State, accuracy: float, limit: int, seconds: float) -> _Answer:
        from scipy.optimize import linprog

        options = {"maxiter": min(limit, 2**31 - 1), "time_limit": seconds}
        bounds = np.c_[lp.lower, lp.upper]
        equal, one_sided, sign = ~(lp.above | lp.below), lp.above ^ lp.below, np.where(lp.above, -1.0, 1.0)
        A, b = sparse.csr_array(lp.A * sign[:, None]), lp.b * sign
        found = linprog(lp.cost, A[one_sided], b[one_sided], A[equal], b[equal], bounds, self.method, options=options)
        if found.status > 1:
            raise SaddleryError(f"HiGHS found no optimum: {found.message.rstrip('.')}.")
        if found.status == 1:
            return _Answer(limit if found.nit >= limit else 0, state.w, state.multipliers, False)
        multipliers = np.zeros(len(b))
        multipliers[equal], multipliers[one_sided] = found.eqlin.marginals, found.ineqlin.marginals
        return _Answer(max(found.nit, 1), found.x, sign * multipliers, True)


@dataclass(frozen=True)
class PDLP(_LinearProgramSolver):
    """OR-Tools' first-order method.

    Its own test of optimality is not a bound. So it first runs to the run's tolerance by that test, and then goes on
    from its last point, ten times tighter each time, until the true gap is closed.
    """

    name = "pdlp"
    threads: int = 1

    def __post_init__(self) -> None:
        require_count(self.threads, "threads")

    def _next_accuracy(self, lowered: Lowered, state: State) -> float | None:
        return min(state.accuracy / 10, lowered.tol or 1e-8) if state.accuracy > 1e-13 else None

    def _call(self, lp: Program, state: State, accuracy: float, limit: int, seconds: float) -> _Answer:
        from ortools.pdlp import solve_log_pb2, solvers_pb2
        from ortools.pdlp.python import pdlp

        program, start = pdlp.QuadraticProgram(), pdlp.PrimalAndDualSolution()
        program.objective_vector, program.constraint_matrix = lp.cost, lp.A
        program.constraint_lower_bounds = np.where(lp.below, -math.inf, lp.b)
        program.constraint_upper_bounds = np.where(lp.above, math.inf, lp.b)
        program.variable_lower_bounds, program.variable_upper_bounds = lp.lower, lp.upper
        start.primal_solution, start.dual_solution = state.w, state.multipliers
        criteria: dict[str, Any] = {
            "simple_optimality_criteria": {"eps_optimal_absolute": accuracy, "eps_optimal_relative": accuracy},
            "iteration_limit": min(limit, 2**31 - 1),
            "time_sec_limit": seconds,
        }
        settings = solvers_pb2.PrimalDualHybridGradientParams(termination_criteria=criteria, num_threads=self.threads)
        found = pdlp.primal_dual_hybrid_gradient(program, settings, start)
        log = found.solve_log
        reason = solve_log_pb2.TerminationReason.Name(log.termination_reason).removeprefix("TERMINATION_REASON_")
        if "INFEASIBLE" in reason or "INVALID" in reason:
            raise SaddleryError(f"PDLP found no optimum: {reason.lower()} {log.termination_string}".strip(" .") + ".")
        point = np.array(found.primal_solution), np.array(found.dual_solution)
        return _Answer(max(log.iteration_count, 1), *point, not reason.endswith("LIMIT"))
