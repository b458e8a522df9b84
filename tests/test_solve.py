"""Problems with known answers, and the run loop's promises."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog, nnls
from skimage.restoration import denoise_tv_chambolle

from saddlery import ConvergenceWarning, SaddleProblem, Status, create_problem, solve
from saddlery.functions import L1, Blocks, Conjugate, GroupL2, Linear, Simplex, SquaredL2
from saddlery.operators import Custom, GridDifferences, Matrix, Stack
from saddlery.solvers import FPD


@pytest.fixture
def random():
    return np.random.default_rng(1)


@pytest.mark.parametrize("solver", ["fpd", "halpern", "accelerated"])
def test_total_variation_agrees_with_scikit_image(backend, solver, random):
    image = np.kron(random.random((3, 4)), np.ones((5, 5))) + 0.1 * random.normal(size=(15, 20))
    problem = SaddleProblem(SquaredL2(1, image), GridDifferences(image.shape), Conjugate(GroupL2(0.1)))
    expected = denoise_tv_chambolle(image, 0.1, eps=0, max_num_iter=3000)
    np.testing.assert_allclose(solve(problem, solver, backend, 1e-5).x, expected, atol=3e-3)


def test_a_stack_gives_the_same_optimum(backend, random):
    image = random.random((6, 7))
    grid = GridDifferences(image.shape)
    plain = solve(SaddleProblem(SquaredL2(1, image), grid, Conjugate(GroupL2(0.1))), tol=1e-8)
    K = Stack([Matrix(sparse.eye_array(42), image.shape, image.shape), grid])
    h = Conjugate(Blocks([SquaredL2(1, image), GroupL2(0.1)], K.lengths))
    stacked = solve(SaddleProblem(Linear(0, 0, 1), K, h), backend=backend)
    assert stacked.primal == pytest.approx(plain.primal, rel=1.1e-4)


@pytest.mark.parametrize("size", [4, 17])
@pytest.mark.parametrize("solver", ["halpern", "working-set"])
def test_matrix_game_agrees_with_highs(backend, solver, size, random):
    """Seventeen is more than a traced group may hold."""
    payoff = 1 + random.random((size, size))
    value = 1 / -linprog(-np.ones(size), payoff, np.ones(size)).fun
    result = solve(SaddleProblem(Simplex(), Matrix(payoff), Simplex()), solver, backend, tol=1e-3)
    assert result.dual - 1e-9 <= value <= result.primal + 1e-9


def test_own_operator_on_any_backend(backend, random):
    def running_sum(x):
        return np.cumsum(x, out=x)

    K = Custom(running_sum, lambda v: np.cumsum(v[::-1])[::-1], 10, 10, norm=10)
    b = random.normal(size=10) + np.arange(10)
    result = solve(SaddleProblem(Linear(0, 0, 50), K, Conjugate(SquaredL2(1, b))), backend=backend, tol=1e-3)
    assert result.primal == pytest.approx(nnls(np.tri(10), b)[1] ** 2 / 2, rel=1.1e-3)


@pytest.mark.parametrize("penalty", ["l1", "weighted", "group", "non-negative"])
def test_working_set_serves_sparse_regression(backend, penalty, random):
    g, shape = {
        "l1": (L1(8), (1200,)),
        "weighted": (L1(random.uniform(7, 9, 1200)), (1200,)),
        "group": (GroupL2(random.uniform(9, 11, 400)), (3, 400)),
        "non-negative": (Linear(8, lower=0), (1200,)),
    }[penalty]
    A = random.normal(size=(40, 1200))
    problem = SaddleProblem(g, Matrix(A, shape), Conjugate(SquaredL2(1, A[:, [3, 500, 1100]].sum(axis=1))))
    result = solve(problem, backend=backend)
    assert result.solver == "working-set"
    assert result.working_set.size < 200
    assert result.primal == pytest.approx(solve(problem, "halpern", "numpy").primal, rel=2e-4)
    assert result.primal == pytest.approx(g(result.x) + Conjugate(problem.h)(A @ result.x.ravel()))


def test_halpern_finds_the_scale_when_x_waits_for_v(random):
    A = 1e3 * random.normal(size=(20, 60))
    b = A[:, :3].sum(axis=1)
    problem = SaddleProblem(L1(0.1 * np.abs(A.T @ b).max()), Matrix(A), Conjugate(SquaredL2(1, b)))
    assert solve(problem, "halpern").iterations < 2000


def test_halpern_evens_out_columns_of_different_sizes(random):
    s = np.logspace(-4, 4, 10)
    A, b = random.normal(size=(30, 10)), random.normal(size=30)
    assert solve(SaddleProblem(Linear(0, -1 / s, 1 / s), Matrix(A * s), Linear(b, -1, 1))).iterations < 10_000


@pytest.mark.parametrize(("penalty", "solver"), [(L1, "halpern"), (GroupL2, "accelerated")])
def test_autos_choice_for_a_dense_solution(penalty, solver):
    result = solve(SaddleProblem(SquaredL2(1, np.eye(4)), GridDifferences((4, 4)), Conjugate(penalty(0.1))))
    assert (result.solver, result.backend) == (solver, "scipy")


def test_warm_start_keeps_both_points():
    problem = create_problem("figure4")
    first = solve(problem)
    again = solve(problem, start=first)
    assert again.iterations == 0 < first.iterations
    assert (again.primal, again.dual) == pytest.approx((first.primal, first.dual))


def test_runs_repeat_exactly(backend):
    first, second = (solve(create_problem("figure4"), backend=backend) for _ in range(2))
    np.testing.assert_array_equal(first.v, second.v)


def interrupt(record):
    if record.iteration:
        raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ({"max_iterations": 30}, Status.ITERATION_LIMIT),
        ({"time_limit": 0}, Status.TIME_LIMIT),
        ({"callback": lambda record: record.iteration > 0}, Status.STOPPED),
        ({"callback": interrupt}, Status.INTERRUPTED),
    ],
)
def test_stopping_short_is_never_silent(options, status):
    with pytest.warns(ConvergenceWarning, match=status):
        result = solve(create_problem("figure4"), "fpd", **options)
    assert result.status is status
    assert result.gap == result.history[-1].gap > 1e-4


def test_overflow_stops_the_run_with_the_last_true_bounds(backend):
    class Understated(Matrix):
        def norm_bound(self):
            return 1e-3

    problem = SaddleProblem(SquaredL2(1e-6, 1), Understated(np.eye(2)), SquaredL2(1e-6))
    with pytest.warns(ConvergenceWarning, match="NaN"):
        result = solve(problem, FPD(check_every=200), backend)
    assert result.status is Status.NON_FINITE
    assert np.isfinite([result.primal, result.dual, *result.x]).all()
