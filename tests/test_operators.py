import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, sparse

from reference import bank_matrix
from saddlery import InputError, Lowered, SaddleProblem
from saddlery.functions import Box, Linear
from saddlery.lowered import scaled
from saddlery.operators import (
    Convolution,
    GridDifferences,
    Matrix,
    Scaled,
    Stack,
    TemplateBank,
    WindowDifferences,
)
from saddlery.solvers.merged_rows import MergedRows
from saddlery.testing import check_operator
from saddlery.testing.strategies import OPERATORS, generators, shapes, template_lists


def product(xp, first, second):
    return first * second


def both_ways(backend, K, x, v):
    lowered = backend.lower_operator(K)
    return backend.to_host(lowered.apply(backend.asarray(x))), backend.to_host(lowered.adjoint(backend.asarray(v)))


@pytest.mark.parametrize("name", OPERATORS)
def test_conformance(backend, name):
    check_operator(OPERATORS[name], backend)


@pytest.mark.parametrize("kernel", [np.arange(12.0).reshape(3, 4), np.outer([1.0, 2, 5, 3], [1, 0, 4]), np.eye(9)])
def test_convolution_follows_the_definition(backend, accuracy, kernel):
    x = np.random.default_rng(0).normal(size=(2, 5, 150))
    expected = signal.convolve(x, kernel[None])[:, len(kernel) // 2 :, kernel.shape[1] // 2 :][:, :5, :150]
    np.testing.assert_allclose(both_ways(backend, Convolution(kernel, x.shape), x, x)[0], expected, atol=accuracy)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("least", [0, -1])
def test_the_steps_of_a_matrix_are_as_long_as_is_safe(form, least):
    random = np.random.default_rng(0)
    entries = random.uniform(least, 1, (30, 50)) * (random.random((30, 50)) < 0.3) * np.geomspace(1e-3, 1e3, 50)
    tau, sigma = Matrix(form(entries)).diagonal_steps()
    assert np.linalg.norm(np.sqrt(sigma)[:, None] * entries * np.sqrt(tau), 2) == pytest.approx(1)


def test_norm_bound_of_a_matrix_too_large_for_the_exact_one():
    matrix = sparse.random_array((600, 700), density=0.01, rng=np.random.default_rng(0))
    assert np.linalg.norm(matrix.toarray(), 2) <= Matrix(matrix).norm_bound() < np.inf


@given(templates=template_lists(largest=16), shape=shapes(6), random=generators)
def test_bank_and_its_restrictions_follow_the_definition(templates, shape, random):
    bank, expected = TemplateBank(templates, shape), bank_matrix(templates, shape)
    np.testing.assert_array_equal(bank.to_sparse().toarray(), expected)
    assert bank.to_sparse().has_canonical_format
    columns = random.permutation(bank.input_size)[:5]
    merged, segments = bank.restrict(columns).merge_rows()
    np.testing.assert_array_equal(np.repeat(merged.to_sparse().toarray(), segments.lengths, 0), expected[:, columns])


def test_a_large_sparse_matrix(backend, accuracy):
    random = np.random.default_rng(0)
    matrix = sparse.random_array((3000, 2000), density=0.08, rng=random)
    x, v = random.normal(size=2000), random.normal(size=3000)
    Kx, KTv = both_ways(backend, Matrix(matrix), x, v)
    np.testing.assert_allclose(np.r_[Kx, KTv], np.r_[matrix @ x, v @ matrix], atol=accuracy)


def test_a_bank_inside_other_operators(backend, accuracy):
    bank = TemplateBank([np.tri(3), np.eye(2)], (4, 5))
    K, random = Stack([Scaled(bank, 2), bank]), np.random.default_rng(0)
    x, v = random.normal(size=K.input_shape), random.normal(size=K.output_shape)
    for found, expected in zip(both_ways(backend, K, x, v), (K.apply(x), K.adjoint(v)), strict=True):
        np.testing.assert_allclose(found, expected, atol=accuracy)


def test_grid_differences_are_forward_differences():
    x = np.array([[1.0, 4, 9], [2, 2, 2]])
    expected = [[[1, -2, -7], [0, 0, 0]], [[3, 5, 0], [0, 0, 0]]]
    np.testing.assert_array_equal(GridDifferences(x.shape).apply(x), expected)


@pytest.mark.parametrize("shape", [(1, 1), (5, 11), (3, 4, 6), (2, 2, 3, 2), (17, 2, 3)])
def test_window_differences_conform(backend, shape):
    K = WindowDifferences(shape, [(0, 1), (1, 0), (2, -3), (-1, 4), (0, -9), (7, 0)])
    check_operator(K, backend, examples=1)
    check_operator(Stack([K, Scaled(K, 2)]), backend, examples=1)


def test_window_differences_follow_the_definition(backend, accuracy):
    random, K = np.random.default_rng(0), WindowDifferences((4, 2500), [(1, -3), (0, 2)])
    x, v = random.normal(size=K.input_shape), random.normal(size=K.output_shape)
    expected = np.zeros((4, 2, 2500))
    expected[:-1, 0, 3:], expected[:, 1, :-2] = x[1:, :-3] - x[:-1, 3:], x[:, 2:] - x[:, :-2]
    Kx, KTv = both_ways(backend, K, x, v)
    np.testing.assert_allclose(Kx, expected, atol=accuracy)
    np.testing.assert_allclose(KTv.ravel(), v.ravel() @ K.to_sparse(), atol=accuracy)


def test_the_norm_bound_of_a_window_is_tight():
    K = WindowDifferences((24, 24), [(0, 1), (1, 0), (1, 1), (1, -1), (0, 2), (2, 0)])
    norm = np.sqrt(np.linalg.eigvalsh((K.to_sparse().T @ K.to_sparse()).toarray())[-1])
    assert norm <= K.norm_bound() <= 1.02 * norm


@pytest.mark.parametrize(("shape", "offsets"), [((5,), [(0, 1)]), ((5, 5), []), ((5, 5), [(0.5, 1)]), ((5, 5), [0, 1])])
def test_a_bad_window_is_refused(shape, offsets):
    with pytest.raises(InputError, match=r"offsets|rows and columns"):
        WindowDifferences(shape, offsets)


def test_bank_across_tiles_and_strips(backend, accuracy):
    random = np.random.default_rng(0)
    templates = [random.random(shape).round() for shape in [(9, 6), (4, 13), (7, 7)]]
    bank = TemplateBank(templates, (610, 645))
    x, v = random.normal(size=bank.input_shape), random.normal(size=bank.output_shape)
    Kx, KTv = both_ways(backend, bank, x, v)
    painted = [
        signal.convolve(plane, t)[t.shape[0] // 2 :, t.shape[1] // 2 :] for plane, t in zip(x, templates, strict=True)
    ]
    np.testing.assert_allclose(Kx, sum(plane[:610, :645] for plane in painted), atol=10 * accuracy)
    np.testing.assert_allclose(KTv, bank.adjoint(v), atol=10 * accuracy)


@given(templates=template_lists(), shape=st.one_of(shapes(80), st.just((600, 590))), random=generators)
def test_pricing_sums_all_gains_and_offers_the_best_free_columns(backend, accuracy, templates, shape, random):
    bank = TemplateBank(templates, shape)
    lowered = Lowered(SaddleProblem(Linear(0.5, 0, 1), bank, Box()), backend)
    v = random.normal(size=shape)
    v[300:] = abs(v[300:])
    gains = np.maximum(0, -0.5 - bank.adjoint(v)).ravel()
    held = np.argsort(-gains)[: 1 + gains.size // 20]
    total, *_, columns, scores = lowered.price(backend.asarray(v), held)
    assert total == pytest.approx(gains.sum(), rel=accuracy, abs=accuracy)
    gains[held] = 0
    np.testing.assert_allclose(scores, gains[columns], atol=accuracy)
    best, offered = np.zeros((2, np.prod(bank.cells)))
    np.maximum.at(best, bank.cell_of(np.arange(gains.size)), gains)
    np.maximum.at(offered, bank.cell_of(columns), scores)
    np.testing.assert_allclose(offered, best, atol=accuracy)


@pytest.mark.parametrize(("size", "cost"), [(1, 9), (1e-9, 9e-9), (1e9, 9e9), (1, 0), (1, -3), (1, -1e9), (1, 1e9)])
def test_pricing_misses_no_column_that_barely_gains(backend, accuracy, size, cost):
    """One large value coarsens a screen's steps, and most of the image is empty enough to be skipped."""
    bank, random = TemplateBank([np.ones((5, 6)), np.tri(9), np.eye(3)], (70, 300)), np.random.default_rng(0)
    v = np.full(bank.output_shape, 0.01)
    v[20:45, 100:170], v[-5:, -6:], v[3, 3] = random.normal(-0.3, 0.002, (25, 70)), -0.301, 40
    gains = np.maximum(0, -cost - bank.adjoint(size * v))
    lowered = Lowered(SaddleProblem(Linear(cost, 0, 1), bank, Box()), backend)
    total = lowered.price(backend.asarray(size * v), np.zeros(1, int)).conjugate
    assert total == pytest.approx(gains.sum(), rel=accuracy)


@given(templates=template_lists(largest=16), shape=shapes(40), random=generators, is_even=st.booleans())
def test_a_working_set_on_a_backend_follows_the_matrix(backend, accuracy, templates, shape, random, is_even):
    bank = TemplateBank(templates, shape)
    h = Linear(1.0, -2.0 if is_even else -1 - random.random(shape), 1 + random.random(shape))
    lowered = Lowered(SaddleProblem(Linear(1.0, 0, 1), bank, h), backend)
    columns = random.permutation(bank.input_size)[None, :30]
    A, x, v = bank.restrict(columns).to_sparse(), random.random(columns.shape), random.uniform(-1, 1, shape)
    K, rows = lowered.restricted_K(columns), MergedRows.of(lowered, columns, backend.asarray(v))

    def check(found, expected):
        np.testing.assert_allclose(backend.to_host(found).ravel(), np.ravel(expected), atol=10 * accuracy)

    check(K.apply(backend.asarray(x)), A @ x[0])
    check(K.adjoint(backend.asarray(v)), v.ravel() @ A)
    check(rows.K.adjoint(rows.v), v.ravel() @ A)
    check(rows.spread(rows.v), v)
    painted = rows.K.apply(backend.asarray(x))
    first = rows.K.adjoint(backend.run(product, painted, rows.v))
    second = rows.K.adjoint(backend.run(product, painted, backend.run(scaled, rows.v, 2.0)))
    check(first, (A @ x[0] * v.ravel()) @ A)
    check(second, (A @ x[0] * v.ravel()) @ A * 2)
    sums = backend.to_host(rows.v) * random.random(rows.v.shape)
    spread = backend.to_host(rows.spread(backend.asarray(sums))).ravel()
    check(rows.K.adjoint(backend.asarray(sums)), spread @ A)
    assert backend.to_host(rows.K.apply(backend.asarray(x))) @ sums == pytest.approx(
        spread @ A @ x[0], abs=100 * accuracy
    )
