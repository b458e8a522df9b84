"""What a result says of itself is true, in whatever units its problem is posed."""

import math
from typing import Any

import numpy as np

from saddlery.arrays import Floats
from saddlery.backend import Backend
from saddlery.errors import SaddleryError
from saddlery.lowered import Lowered
from saddlery.problem import SaddleProblem
from saddlery.result import Result, Status
from saddlery.solvers import Solver
from saddlery.solving import solve
from saddlery.testing.exact import objectives
from saddlery.testing.planted import Planted

_TOL = 1e-4
_ALLOWANCE = 1e-12
"""For the rounding of a sum, as a share of the magnitudes in it."""
_SHARE = 2e-9
"""Of a value, by which a bound may be off."""

type _Pair = tuple[Floats, Floats]


def _own_answer(solver: Solver[Any], problem: SaddleProblem, backend: Backend, limit: int, last: int) -> _Pair:
    """x and v as the solver leaves them at iteration `last`, with no certificate in between."""
    lowered = Lowered(problem, backend)
    lowered.tol = _TOL
    state, before = solver.init(lowered), -1
    while before < state.iteration < last:
        state, before = solver.step(lowered, state, limit - state.iteration), state.iteration
    point, x = solver.point(state), np.zeros(problem.K.input_shape)
    x.flat[slice(None) if point.support is None else point.support] = backend.to_host(point.x)
    return x, backend.to_host(point.v)


def _rules_of_the_status(result: Result) -> dict[str, bool]:
    primal, dual = result.primal, result.dual
    gap = math.inf if math.isinf(primal - dual) else (primal - dual) / (max(abs(primal), abs(dual)) or 1)
    return {
        "the gap must be that of the two bounds": result.gap == gap >= 0,
        "the last record must be the result's": result.history[-1][2:5] == (primal, dual, result.gap),
        "converged must mean that the gap met tol": result.status is not Status.CONVERGED or result.gap <= _TOL,
        "zero-within-rounding must enclose zero": result.status is not Status.ZERO or dual <= 0 <= primal,
    }


def _rules_of_the_points(planted: Planted, result: Result, own: _Pair) -> dict[str, bool]:
    """Each side is judged as a value to be lowered, which for v is minus the dual one."""
    problem, solution = planted.problem, (planted.x, planted.v)
    witnesses = [value.exact for value in objectives(problem, *solution)]
    best, solvers, kept = (objectives(problem, *pair, _ALLOWANCE) for pair in (solution, own, (result.x, result.v)))
    x, v = (sum(map(abs, side)) for side in zip(solution, own, (result.x, result.v), strict=True))
    coupling, rules = _ALLOWANCE * float(v @ abs(problem.K.to_sparse()) @ x), {}
    for side, (name, bound) in enumerate({"x": result.primal, "v": -result.dual}.items()):
        slack, optimum = _SHARE * abs(bound), best[side].exact
        rules[f"the optimum must lie within the bound at {name}"] = (
            math.inf in witnesses or bound + slack >= -witnesses[1 - side]
        )
        rules[f"a finite bound must be the objective at {name}"] = (
            bound == math.inf or abs(bound - kept[side].exact) <= slack + kept[side].spread + coupling
        )
        rules[f"where the solver's {name} is optimal, the result's must be"] = (
            not math.isclose(solvers[side].exact, optimum, rel_tol=_TOL)
            or kept[side].exact <= optimum + 10 * _TOL * abs(optimum) + kept[side].spread + coupling
        )
    return rules


def _has_no_answer(solver: Solver[Any], problem: SaddleProblem, backend: Backend, limit: int) -> bool:
    """Whether the start overflows the backend's numbers, or the solver refuses with an error of its own."""
    try:
        start, _ = (_own_answer(solver, problem, backend, limit, last) for last in (0, limit))
    except SaddleryError:
        return True
    return not np.isfinite(np.concatenate(start)).all()


def broken_rules(planted: Planted, solver: Solver[Any], backend: Backend, iterations: int) -> list[str]:
    try:
        result = solve(planted.problem, solver, backend, _TOL, max_iterations=iterations)
    except SaddleryError:
        if _has_no_answer(solver, planted.problem, backend, iterations):
            return []
        raise
    last = result.iterations if result.status is not Status.NON_FINITE else 0
    own = _own_answer(solver, planted.problem, backend, iterations, last)
    rules = _rules_of_the_status(result) | _rules_of_the_points(planted, result, own)
    return [rule for rule, holds in rules.items() if not holds]
