"""Statuses and answers on problems in awkward units, with equalities, and with parts of a user's own."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import isotonic_regression, nnls

from saddlery import ConvergenceWarning, InputError, SaddleProblem, Status, resume, solve
from saddlery.functions import L1, Box, Conjugate, Function, GroupL2, Linear, SquaredL2
from saddlery.operators import Custom, GridDifferences, Matrix, Scaled, Stack
from saddlery.testing.strategies import FUNCTIONS, SHAPE
from strategies import stopping_early

IMAGE = np.random.default_rng(0).random((16, 16))


def denoising(image):
    return SaddleProblem(SquaredL2(1, image), GridDifferences(image.shape), Conjugate(GroupL2(0.2)))


def regression():
    r = np.random.default_rng(1)
    A = r.normal(size=(30, 5))
    return A, A @ r.uniform(-1, 1, 5) + 0.3 * r.normal(size=30)


def assert_converged_to(result, optimum):
    assert result.status is Status.CONVERGED
    assert result.gap == (result.primal - result.dual) / result.primal <= 1e-4
    assert result.primal == pytest.approx(optimum, rel=2e-4)


def test_one_column_in_other_units():
    (A, b), s = regression(), np.array([1e14, 1, 1, 1, 1])
    assert_converged_to(solve(SaddleProblem(Box(-1 / s, 1 / s), Matrix(A * s), Conjugate(L1(1, b)))), 5.750)


def test_a_lasso_with_columns_over_eighteen_orders():
    (A, b), s = regression(), np.logspace(-9, 9, 5)
    even, uneven = (solve(SaddleProblem(L1(u), Matrix(A * u), Conjugate(SquaredL2(1, b)))) for u in (1, s))
    assert_converged_to(uneven, even.primal)


@pytest.mark.parametrize(("function", "weight"), [(SquaredL2, 1e-60), (L1, 0)])
def test_the_value_of_an_ignored_pixel_does_not_matter(function, weight):
    weights, spoiled = np.ones(IMAGE.shape), IMAGE.copy()
    weights[3, 3], spoiled[3, 3] = weight, 1e20
    with stopping_early():
        clean, result = (
            solve(replace(denoising(IMAGE), g=function(weights, image)), max_iterations=10_000)
            for image in (IMAGE, spoiled)
        )
    assert result.primal == pytest.approx(clean.primal, rel=2e-4)
    assert (result.status is Status.CONVERGED) == (result.primal - result.dual <= 1e-4 * result.primal)


@pytest.mark.parametrize("offset", [1e11, 1e12, 1e13, 1e14])
def test_bounds_stay_true_where_rounding_swamps_the_tolerance(offset):
    optimum = solve(denoising(IMAGE + offset - offset), tol=1e-9).primal
    with stopping_early():
        result = solve(denoising(IMAGE + offset))
    assert result.status is (Status.STALLED if result.dual > 0 else Status.ZERO)
    assert all(record.dual <= optimum <= record.primal for record in result.history)
    assert result.gap == (result.primal - result.dual) / result.primal


def problems_with_an_optimum_of_zero():
    A, _ = regression()
    b = A @ np.full(5, 0.3)
    yield replace(denoising(np.full(IMAGE.shape, 0.3)), x0=IMAGE)
    yield SaddleProblem(Box(), Matrix(A), Conjugate(SquaredL2(1, b)))
    yield SaddleProblem(Box(-1, 1), Matrix(A), Conjugate(L1(1, b)))


@pytest.mark.parametrize("solver", ["auto", "fpd"])
@pytest.mark.parametrize("problem", list(problems_with_an_optimum_of_zero()))
def test_an_optimum_of_zero_ends_without_a_warning(problem, solver, tmp_path):
    result = solve(problem, solver, max_iterations=10_000, checkpoint=tmp_path / "run.h5")
    assert result.status is Status.ZERO
    assert -1e-12 < result.dual <= 0 <= result.primal < 1e-12
    assert result.x == pytest.approx(0.3)
    again = resume(tmp_path / "run.h5")
    assert (again.status, again.iterations) == (result.status, result.iterations)


@pytest.mark.parametrize("solver", ["halpern", "fpd", "working-set"])
@pytest.mark.parametrize("room", [0, 1e-18])
def test_an_answer_that_misses_an_equality_by_rounding_is_kept(solver, room, tmp_path):
    A = np.random.default_rng(0).normal(size=(5, 20))
    problem = SaddleProblem(Linear(-1, 0, 1), Matrix(A), Conjugate(Box(-room, room)))
    with pytest.warns(ConvergenceWarning, match="misses a constraint"):
        result = solve(problem, solver, max_iterations=5000, checkpoint=tmp_path / "run.h5")
    assert (-result.x.sum(), result.dual) == pytest.approx((-11.2047, -11.2047), abs=1e-4)
    assert np.abs(A @ result.x).max() < 1e-6
    assert (result.primal, result.gap) == (np.inf, np.inf)
    with stopping_early():
        assert np.array_equal(resume(tmp_path / "run.h5").x, result.x)


def test_a_maximum_flow_is_kept():
    edges = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 4), (3, 2), (3, 5), (4, 3), (4, 5)]
    capacities = np.array([1.6, 1.3, 0.4, 1.2, 1.4, 0.9, 2.0, 0.7, 0.4]) * np.pi
    incidence = np.array([[(node == head) - (node == tail) for tail, head in edges] for node in range(6)], float)
    problem = SaddleProblem(Linear(-incidence[5], 0, capacities), Matrix(incidence[1:5]), Conjugate(Box(0, 0)))
    with stopping_early():
        flow = solve(problem, max_iterations=2000).x
    assert incidence @ flow == pytest.approx(2.3 * np.pi * np.array([-1, 0, 0, 0, 0, 1]), abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_an_isotonic_fit_is_kept(seed):
    y = np.linspace(-1, 2, 40) + np.random.default_rng(seed).normal(size=40)
    problem = SaddleProblem(SquaredL2(1, y), Matrix(np.diff(np.eye(40), axis=0)), Conjugate(Box(0)))
    with stopping_early():
        result = solve(problem, tol=1e-8, max_iterations=3000)
    assert result.x == pytest.approx(isotonic_regression(y).x, abs=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_non_negative_least_squares_keeps_its_multipliers(seed):
    r = np.random.default_rng(seed)
    A, b = r.normal(size=(40, 25)), r.normal(size=40)
    with stopping_early():
        result = solve(SaddleProblem(Box(0), Matrix(A), Conjugate(SquaredL2(1, b))), tol=1e-8, max_iterations=2000)
    assert result.v == pytest.approx(A @ nnls(A, b)[0] - b, abs=1e-3)


def test_a_complex_operator_is_refused():
    with pytest.raises(InputError, match="apply returned complex numbers"):
        Custom(partial(np.fft.fft, norm="ortho"), partial(np.fft.ifft, norm="ortho"), 64, 64, 1)


def test_an_imaginary_part_that_is_only_rounding_is_dropped():
    def blur(x):
        return np.fft.ifft(np.fft.fft(x) * np.cos(np.pi * np.fft.fftfreq(64)) ** 2)

    assert Custom(blur, blur, 64, 64, 1).apply(np.eye(64)[5])[4:7] == pytest.approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize("returned", [np.float32, np.float64])
@pytest.mark.parametrize("wrap", [lambda K: K, lambda K: Stack([Scaled(K, 1)])])
def test_a_float32_pair_is_accepted_and_its_bounds_are_true(returned, wrap):
    r = np.random.default_rng(0)
    A, b = np.float32(r.normal(size=(30, 50))), r.normal(size=30)
    pair = (lambda z, M=M: returned(M @ np.float32(z)) for M in (A, A.T))
    exact = SaddleProblem(L1(1), Matrix(A), Conjugate(SquaredL2(1, b)))
    single = replace(exact, K=wrap(Custom(*pair, 50, 30, float(np.linalg.norm(A, 2)))))
    optimum = solve(exact, tol=1e-10).primal
    assert_converged_to(solve(single), optimum)
    with pytest.warns(ConvergenceWarning, match="stalled"):
        tight = solve(single, tol=1e-9)
    assert tight.dual <= optimum <= tight.primal


@pytest.mark.parametrize(
    ("apply", "adjoint", "cause"),
    [
        (np.float32, lambda v: np.float32(v) * 1.001, "not the adjoint"),
        (np.copy, lambda v: v * (1 + 1e-7), "not the adjoint"),
        (np.float16, np.float16, "less than float32"),
        (np.tanh, np.tanh, "not linear"),
    ],
)
def test_a_pair_that_is_off_by_more_than_its_rounding_is_refused(apply, adjoint, cause):
    with pytest.raises(InputError, match=cause):
        Custom(apply, adjoint, 20, 20, 2)


@dataclass(frozen=True, eq=False)
class Nuclear(Function):
    is_spread: bool
    """Whether it shares its value out among the elements, as if they were terms."""

    def _terms(self, total, x):
        return total / x.size + 0 * x if self.is_spread else total

    def value(self, xp, x):
        return self._terms(xp.sum(xp.linalg.svdvals(x)), x)

    def conjugate(self, xp, y):
        return self._terms(xp.where(xp.linalg.norm(y, 2) > 1 + 1e-12, np.inf, 0.0), y)

    def prox(self, xp, x, step):
        assert np.ndim(step) == 0
        U, d, V = xp.linalg.svd(x, full_matrices=False)
        return (U * xp.maximum(d - step, 0)) @ V


@pytest.mark.parametrize("is_spread", [False, True])
def test_a_function_that_is_no_sum_of_terms_gets_one_step(backend, is_spread):
    r = np.random.default_rng(0)
    K = Matrix(r.normal(size=(20, 25)) * r.uniform(0.1, 3, 25), (5, 5))
    problem = SaddleProblem(Nuclear(is_spread), K, Conjugate(SquaredL2(1, r.normal(size=20))))
    assert_converged_to(solve(problem, backend=backend), solve(problem, "fpd", "numpy", 1e-6).primal)
    with pytest.raises(InputError, match="needs a g that is a sum of terms"):
        solve(problem, "working-set")


@dataclass(frozen=True, eq=False)
class Ball(Function):
    radius: float

    def value(self, xp, x):
        return xp.where(xp.sum(x * x, keepdims=True) > self.radius**2 * (1 + 1e-12), np.inf, 0.0)

    def conjugate(self, xp, y):
        return self.radius * xp.sqrt(xp.sum(y * y, keepdims=True))

    def prox(self, xp, x, step):
        return x * xp.minimum(1, self.radius / xp.sqrt(xp.sum(x * x)))


@pytest.mark.parametrize("radius", [1e-40, 1e-6, 1, 1e4, 1e40])
def test_a_ball_is_no_sum_of_terms_in_any_units(radius):
    assert not Ball(radius).is_separable((8,))


def test_units_in_which_squares_underflow_are_refused():
    with pytest.raises(InputError, match="centre has a magnitude of 1e-170"):
        denoising(1e-170 * IMAGE)


@pytest.mark.parametrize("kind", FUNCTIONS)
@given(data=st.data())
def test_built_in_functions_are_sums_of_terms(kind, data):
    assert data.draw(FUNCTIONS[kind]).is_separable(SHAPE)
