"""The properties that make a certificate true, for every solver on every backend."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reference import Equation13, box_optimum
from saddlery import Lowered, SaddleProblem, SaddleryError, Status, solve
from saddlery.functions import L1, Box, Conjugate, GroupL2, Linear, SquaredL2
from saddlery.operators import GridDifferences, Matrix
from saddlery.solvers import FPD, Nesterov
from saddlery.testing import check_endings, check_solver
from saddlery.testing.strategies import box_problems, generators
from saddlery_problems import covering_problem
from strategies import SOLVERS, scenes, stopping_early

each_solver = pytest.mark.parametrize("solver", SOLVERS)
limits = st.sampled_from([0, 1, 7, 60, 300])


def primal_and_dual(problem, x, v):
    K = problem.K.matrix
    return problem.g(x) + Conjugate(problem.h)(K @ x), -Conjugate(problem.g)(-K.T @ v) - problem.h(v)


def assert_brackets(result, optimum):
    for record in [*result.history, result]:
        assert record.dual <= record.primal + 1e-10
        assert record.dual - 1e-7 <= optimum <= record.primal + 1e-7


@pytest.mark.parametrize("solver", [*SOLVERS, "accelerated"])
def test_conformance(backend, solver):
    check_solver(solver, backend=backend)


@pytest.mark.parametrize("solver", [*SOLVERS, "accelerated"])
def test_endings_are_true_in_any_units(backend, solver):
    check_endings(solver, backend, examples=200 if backend.name == "numpy" else 25)


@each_solver
@given(problem=box_problems(), limit=limits)
def test_every_record_brackets_the_optimum_of_a_box_problem(backend, solver, problem, limit):
    with stopping_early():
        result = solve(problem, solver, backend, max_iterations=limit)
    assert result.iterations <= limit
    assert_brackets(result, box_optimum(problem))
    assert (result.primal, result.dual) == pytest.approx(primal_and_dual(problem, result.x, result.v), abs=1e-10)


@each_solver
@given(scene=scenes(), limit=limits)
def test_every_record_brackets_the_optimum_of_a_covering(backend, solver, scene, limit):
    with stopping_early():
        result = solve(covering_problem(*scene), solver, backend, max_iterations=limit)
    assert_brackets(result, Equation13(*scene).optimum())


@each_solver
@given(problem=box_problems())
def test_solvers_converge_and_backends_agree(backend, solver, problem):
    tol = 5e-2 if solver == "nesterov" else 1e-4
    here, there = (solve(problem, solver, where, tol, atol=tol) for where in (backend, "numpy"))
    assert here.status is Status.CONVERGED
    assert here.primal == pytest.approx(there.primal, rel=2 * tol, abs=2 * tol)


@pytest.mark.parametrize("solver", ["fpd", "nesterov", "halpern"])
@given(scene=scenes())
def test_backends_take_the_same_steps(backend, accuracy, solver, scene):
    with stopping_early():
        here, there = (solve(covering_problem(*scene), solver, b, 0, max_iterations=12) for b in (backend, "numpy"))
    assert (here.primal, here.dual) == pytest.approx((there.primal, there.dual), rel=accuracy, abs=10 * accuracy)


def radius(box):
    return np.linalg.norm(box.upper - box.lower) / 2


def on_host(backend, problem, x, v):
    return problem.g.project(np, backend.to_host(x)), problem.h.project(np, backend.to_host(v))


@given(problem=box_problems(), N=st.integers(1, 150))
def test_proposition_4_1(backend, accuracy, problem, N):
    solver, lowered = Nesterov(N=N, check_every=N + 1), Lowered(problem, backend)
    state = solver.step(lowered, solver.init(lowered), N + 1)
    primal, dual = primal_and_dual(problem, *on_host(backend, problem, state.x, state.v_mean))
    bound = 2 * radius(problem.g) * radius(problem.h) * np.linalg.norm(problem.K.matrix, 2) / (N + 1)
    assert -accuracy <= primal - dual <= bound + accuracy


@given(problem=box_problems(), N=st.integers(1, 150), ratio=st.sampled_from([0.2, 1, 5]))
def test_ergodic_bound_of_fpd(backend, accuracy, problem, N, ratio):
    """The mean of N iterates has a gap of at most D / N, where D measures the boxes from the start."""
    solver, lowered = FPD(ratio, check_every=1), Lowered(problem, backend)
    state, iterates = solver.init(lowered), []
    assert state.tau_p * state.tau_d * np.linalg.norm(problem.K.matrix, 2) ** 2 < 1
    starts = on_host(backend, problem, state.y, state.v)
    for _ in range(N):
        state = solver.step(lowered, state, 1)
        iterates.append(on_host(backend, problem, state.y, state.v))
    means = (np.mean(side, axis=0) for side in zip(*iterates, strict=True))
    boxes = problem.g, problem.h
    primal, dual = primal_and_dual(problem, *(f.project(np, z) for f, z in zip(boxes, means, strict=True)))
    far = [np.sum(np.maximum(f.upper - z, z - f.lower) ** 2) for f, z in zip(boxes, starts, strict=True)]
    assert -accuracy <= primal - dual <= (far[0] / state.tau_p + far[1] / state.tau_d) / (2 * N) + accuracy


@pytest.mark.parametrize("solver", ["fpd", "halpern", "working-set"])
@given(random=generators, limit=limits)
def test_lasso_has_a_finite_true_dual_at_any_iterate(backend, solver, random, limit):
    A, b = random.normal(size=(6, 15)), random.normal(size=6)
    problem = SaddleProblem(L1(0.3), Matrix(A), Conjugate(SquaredL2(1, b)))
    with stopping_early():
        result = solve(problem, solver, backend, max_iterations=limit)
    assert np.abs(A.T @ result.v).max() <= 0.3 * (1 + 1e-12)
    assert result.dual == pytest.approx(-result.v @ (result.v / 2 + b))
    assert result.primal == pytest.approx(0.3 * np.abs(result.x).sum() + np.sum((A @ result.x - b) ** 2) / 2)


def test_gap_is_infinite_where_no_dual_value_exists(backend):
    problem = SaddleProblem(Linear(np.array([1.0, -1.0])), Matrix(np.array([[0.3, 0.7]])), Box(-1, 1))
    with stopping_early():
        result = solve(problem, "fpd", backend, max_iterations=50)
    assert (result.dual, result.gap, result.status) == (-np.inf, np.inf, Status.ITERATION_LIMIT)


def denoising(image, weight):
    return SaddleProblem(SquaredL2(1, image), GridDifferences(image.shape), Conjugate(GroupL2(weight)))


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_tolerance_does_not_depend_on_the_scale(scale):
    image = np.random.default_rng(0).random((8, 8))
    expected = solve(denoising(image, 0.2), tol=1e-9).primal
    assert solve(denoising(scale * image, scale * 0.2)).primal == pytest.approx(scale**2 * expected, rel=1.1e-4)


def test_a_large_offset_is_not_mistaken_for_rounding():
    image = np.random.default_rng(0).random((8, 8))
    assert solve(denoising(image + 1e7, 0.2)).primal == pytest.approx(solve(denoising(image, 0.2)).primal, rel=3e-4)


def test_a_wrong_conjugate_is_an_error_and_not_a_certificate():
    class Wrong(SquaredL2):
        def conjugate(self, xp, y):
            return super().conjugate(xp, y) - 1

    problem = replace(denoising(np.eye(4), 0.1), g=Wrong(1, np.eye(4)))
    with pytest.raises(SaddleryError, match="conjugate or the operator's adjoint is wrong"):
        solve(problem)


def test_a_reused_backend_sees_changed_captured_values(backend):
    weights = [1.0]

    class Captured(SquaredL2):
        def value(self, xp, x):
            return super().value(xp, x) + weights[0]

        def conjugate(self, xp, y):
            return super().conjugate(xp, y) - weights[0]

    problem = replace(denoising(np.ones((2, 2)), 0.1), g=Captured(1, np.ones((2, 2))))
    for weights[0] in 1.0, 5.0:
        assert solve(problem, backend=backend).primal == pytest.approx(4 * weights[0], rel=1e-3)


def test_any_bounded_conjugate_domain_gives_a_closing_gap(backend):
    image = 5 * np.random.default_rng(0).random((8, 8))
    problem = replace(denoising(image, 0.5), g=Conjugate(Linear(image, -1, 1)))
    assert solve(problem, backend=backend, tol=1e-3, max_iterations=5000).status is Status.CONVERGED
