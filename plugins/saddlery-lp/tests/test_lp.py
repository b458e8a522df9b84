import signal

import numpy as np
import pytest
from scipy.optimize import linprog

from saddlery import ConvergenceWarning, InputError, SaddleProblem, SaddleryError, Status, create_problem, solve
from saddlery.functions import L1, Blocks, Box, Conjugate, Linear, Simplex, SquaredL2
from saddlery.operators import GridDifferences, Matrix, Stack
from saddlery.testing import check_endings, check_solver
from saddlery_lp.program import Program

pytestmark = pytest.mark.parametrize("solver", ["highs", "pdlp"])

RANDOM = np.random.default_rng(0)
A, B, IMAGE = RANDOM.normal(size=(12, 7)), RANDOM.normal(size=12), RANDOM.random((5, 6))
STACK = Stack([Matrix(np.eye(30), (5, 6), (5, 6)), GridDifferences((5, 6))])
PROBLEMS = {
    "robust regression": SaddleProblem(L1(0.5), Matrix(A), Conjugate(L1(1, B))),
    "tv-l1": SaddleProblem(Box(0, 1), STACK, Conjugate(Blocks([L1(1, IMAGE), L1(0.4)], STACK.lengths))),
    "labelling": SaddleProblem(Simplex(RANDOM.random((3, 4, 5))), GridDifferences((3, 4, 5), (1, 2)), Box(-0.1, 0.1)),
    "hinges": SaddleProblem(Linear(0.1, -1, 2), Matrix(A), Linear(B, -1.0 * (B > 0), 1.0 * (B < 0.5))),
    "free rows": SaddleProblem(L1(1, 0.5), Matrix(A), Conjugate(L1(1.0 * (B > 0), B))),
    "conjugates": SaddleProblem(Conjugate(Linear(0.3, -2, 3)), Matrix(A), Conjugate(Conjugate(Simplex(B)))),
}


@pytest.mark.parametrize("backend", ["numpy", "opencl"])
def test_conformance(solver, backend):
    check_solver(solver, backend=backend)


@pytest.mark.parametrize("name", PROBLEMS)
def test_each_kind_of_function(solver, name):
    result = solve(PROBLEMS[name], solver, tol=1e-7)
    assert result.primal == pytest.approx(solve(PROBLEMS[name], "halpern", tol=1e-6).primal, rel=2e-6)


@pytest.mark.parametrize("upper", [10, np.inf])
def test_hard_inequalities_get_a_finite_gap(solver, upper):
    for random in map(np.random.default_rng, range(10)):
        cost, rows = random.random(12), random.random((8, 12))
        result = solve(SaddleProblem(Linear(cost, 0, upper), Matrix(rows), Conjugate(Box(lower=1))), solver)
        assert (rows @ result.x >= 1).all()
        assert result.primal == pytest.approx(linprog(cost, -rows, -np.ones(8), bounds=(0, upper)).fun, rel=1.1e-4)


def test_endings_are_true_in_any_units(solver):
    check_endings(solver, examples=100)


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
@pytest.mark.parametrize(("mass", "price"), [(1e-12, 1), (1e-6, 1e9), (1e9, 1), (1, 1e-12)])
def test_transport_in_any_units(solver, mass, price):
    cost, shares = np.random.default_rng(0).random(36), np.full(12, 1 / 6)
    sums = np.vstack([np.kron(np.eye(6), np.ones(6)), np.kron(np.ones(6), np.eye(6))])
    problem = SaddleProblem(Linear(price * cost, 0), Matrix(sums), Conjugate(Box(mass * shares, mass * shares)))
    plan = solve(problem, solver).x / mass
    assert sums @ plan == pytest.approx(shares, rel=1e-4)
    assert cost @ plan == pytest.approx(linprog(cost, A_eq=sums, b_eq=shares).fun, rel=2e-4)


def test_an_optimum_of_zero_ends(solver):
    result = solve(SaddleProblem(Box(-5, 5), Matrix(A), Conjugate(L1(1, A @ B[:7]))), solver)
    assert result.status is Status.ZERO
    assert result.dual <= 0 <= result.primal < 1e-12


def test_an_answer_that_misses_an_equality_by_rounding_is_kept(solver):
    rows = np.random.default_rng(0).normal(size=(5, 20))
    with pytest.warns(ConvergenceWarning, match="x is the solver's own answer"):
        result = solve(SaddleProblem(Linear(-1, 0, 1), Matrix(rows), Conjugate(Box(0, 0))), solver)
    assert (-result.x.sum(), result.dual) == pytest.approx((-11.2047, -11.2047), abs=1e-4)


@pytest.mark.filterwarnings("ignore::saddlery.ConvergenceWarning")
def test_ctrl_c_keeps_the_librarys_answer(solver, tmp_path, monkeypatch):
    points, before = Program.points, signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(Program, "points", lambda *given: signal.raise_signal(signal.SIGINT) or points(*given))
    assert solve(PROBLEMS["robust regression"], solver, tol=1e-2, checkpoint=tmp_path / "run.h5").iterations > 0
    signal.signal(signal.SIGINT, before)


def test_a_quadratic_problem_is_refused(solver):
    with pytest.raises(InputError, match="needs a linear program"):
        solve(SaddleProblem(SquaredL2(), Matrix(A), Box(-1, 1)), solver)


def test_an_infeasible_problem_is_named(solver):
    problem = SaddleProblem(Box(0, 1), Matrix(np.ones((1, 2))), Conjugate(Box(5, 6)))
    with pytest.raises(SaddleryError, match="infeasible"):
        solve(problem, solver)


@pytest.mark.parametrize(
    ("limit", "status"), [({"time_limit": 1e-9}, Status.TIME_LIMIT), ({"max_iterations": 2}, Status.ITERATION_LIMIT)]
)
def test_limits_reach_the_library(solver, limit, status):
    with pytest.warns(ConvergenceWarning):
        result = solve(create_problem("figure4"), solver, tol=1e-9, **limit)
    assert result.status is status
