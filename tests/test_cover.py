import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.linalg import block_diag

from reference import Equation13
from saddlery import SaddleProblem, solve
from saddlery.functions import Linear
from saddlery.operators import Matrix
from saddlery.testing.strategies import generators, template_lists
from saddlery_problems import cover
from saddlery_problems.covering.figure4 import figure4
from saddlery_problems.covering.patches import best_choice, small_patches
from saddlery_problems.covering.rounding import Pool, round_pool
from strategies import SOLVERS, scenes, stopping_early


@pytest.mark.parametrize("solver", SOLVERS)
def test_figure_4_gives_exactly_the_five_templates(backend, solver):
    foreground, templates, mu, truth = figure4()
    covering = cover(foreground, templates, mu, solver=solver, backend=backend)
    np.testing.assert_array_equal(covering.placements, truth)
    relaxed = covering.relaxed
    np.testing.assert_array_equal(sorted(relaxed.support[relaxed.x > 0.5].tolist()), truth)


@pytest.mark.parametrize("solver", SOLVERS)
@given(
    scene=scenes(st.sampled_from([(2, 3), (1, 6), (3, 2)]), template_lists(most=2, largest=4)),
    limit=st.sampled_from([0, 5, 500]),
)
def test_no_0_1_answer_beats_the_dual_bound(backend, solver, scene, limit):
    with stopping_early():
        covering = cover(*scene, solver=solver, backend=backend, max_iterations=limit)
    model = Equation13(*scene)
    best = model.primal(np.array(list(itertools.product([0.0, 1.0], repeat=len(model.c))))).min()
    assert covering.relaxed.dual - 1e-10 <= best <= covering.objective + 1e-10


@given(scene=scenes())
def test_what_is_reported_is_equation_13_at_the_reported_points(backend, scene):
    covering, model = cover(*scene, tol=1e-3, atol=1e-3, backend=backend), Equation13(*scene)
    relaxed = covering.relaxed
    assert ((relaxed.x > 0) & (relaxed.x <= 1)).all()
    assert ((relaxed.v >= 0) & (relaxed.v <= 1)).all()
    assert relaxed.primal == pytest.approx(model.primal(model.x_of(relaxed.support, relaxed.x)), abs=1e-10)
    assert relaxed.dual == pytest.approx(model.dual(relaxed.v), abs=1e-10)
    assert covering.objective == pytest.approx(model.primal(model.x_of(covering.placements)), abs=1e-10)
    if relaxed.dual > 1e-6:
        assert covering.excess == pytest.approx(covering.objective / relaxed.dual - 1, abs=1e-5)


@given(scene=scenes(st.just((12, 13))))
def test_no_single_flip_improves_the_0_1_answer(scene):
    covering, model = cover(*scene, tol=1e-3, atol=1e-3), Equation13(*scene)
    x = model.x_of(covering.placements)
    flips = np.eye(len(x))[model.x_of(covering.relaxed.support) > 0]
    assert (model.primal(np.abs(x - flips)) >= covering.objective * (1 - 1e-4) - 1e-8).all()


def disk(radius):
    return np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius


def test_local_moves_close_in_on_the_bound_when_the_relaxation_is_fractional():
    rows, columns = np.ogrid[:70, :90]
    blob = np.hypot((rows - 30) / 28, (columns - 50) / 48) + 0.1 * np.sin(rows / 4 + columns / 5) < 1
    covering = cover(blob, [disk(r) for r in (5, 7, 9)], mu=15, tol=1e-3)
    assert np.count_nonzero(covering.relaxed.x < 0.9) > 2 * len(covering.placements)
    assert 0 < covering.excess < 0.1


@given(random=generators)
def test_a_patch_gets_its_best_0_1_answer(random):
    blocks = [(random.random((9, 5)) < 0.4) | (np.arange(9) == 0)[:, None] for _ in range(2)]
    _, (rows, columns, matrix) = small_patches(sparse.csc_array(block_diag(*blocks), dtype=float))
    assert columns.tolist() == [5, 6, 7, 8, 9]
    np.testing.assert_array_equal(matrix, blocks[1][rows - 9])
    cost, worth, lack = random.uniform(0.5, 2, 5), random.random(len(rows)), np.ones(len(rows))

    def objective(z):
        return cost @ z + worth @ np.maximum(lack - matrix @ z, 0)

    best = min(map(objective, itertools.product([0, 1], repeat=5)))
    assert objective(best_choice(matrix, cost, lack, worth)) == pytest.approx(best, rel=2e-4)


def test_templates_of_very_different_sizes():
    foreground = np.zeros((40, 60))
    foreground[5:25, 10:30] = foreground[15:35, 22:42] = 1
    covering = cover(foreground, [np.ones((200, 200)), np.ones((1, 1))], mu=0.1, max_iterations=2000)
    assert len(covering.placements) == foreground.sum()


def test_a_tight_tolerance_is_reached():
    foreground, templates, mu, _ = figure4()
    soft = 0.8 * foreground + 0.2 * np.random.default_rng(0).random(foreground.shape)
    assert cover(soft, templates, mu, tol=1e-11, atol=0).relaxed.gap <= 1e-11


@pytest.mark.parametrize("mu", [0, 5])
def test_a_blank_image_has_no_objects(backend, mu):
    covering = cover(np.zeros((20, 30)), [disk(3)], mu, backend=backend)
    assert covering.placements.shape == covering.relaxed.support.shape == (0, 3)
    assert covering.objective == covering.excess == covering.relaxed.gap == 0


def test_a_template_larger_than_the_image(backend):
    covering = cover(np.ones((5, 4)), [np.ones((40, 31))], mu=3, backend=backend)
    assert (len(covering.placements), covering.objective) == (1, 3)


def test_the_callers_arrays_are_not_changed(backend):
    foreground, templates, mu, _ = figure4()
    cover(foreground, templates, mu, backend=backend)
    for used, fresh in zip([foreground, *templates], [figure4().foreground, *figure4().templates], strict=True):
        np.testing.assert_array_equal(used, fresh)
        assert used.flags.writeable


@pytest.mark.parametrize("name", ["scipy", "native", "opencl"])
def test_no_array_of_all_columns_is_made_on_the_host(name):
    foreground = np.zeros((1200, 1200))
    foreground[100:121, 700:721] = disk(10)
    templates = [np.ones((h, w)) for h in range(3, 13) for w in range(3, 13)] + [disk(10)]
    tracemalloc.start()
    covering = cover(foreground, templates, mu=20, backend=name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert covering.placements.tolist() == [[100, 110, 710]]
    assert peak < 8 * foreground.size * len(templates) / 2


@given(random=generators)
def test_rounding_is_never_worse_than_a_threshold(random):
    matrix = (random.random((40, 25)) < 0.2).astype(float)
    pool = Pool(Matrix(matrix), random.random(40), random.uniform(0.3, 1.5, 25))
    x = solve(SaddleProblem(Linear(pool.cost, 0, 1), pool.runs, Linear(1, -pool.worth, 0)), tol=0.01).x
    chosen, objective = round_pool(pool, x, 0.0)
    assert objective == pool.objective(chosen) <= pool.objective(x > 0.5) + 1e-9


def test_a_template_that_cannot_land_on_a_thin_image_is_never_placed(backend):
    covering = cover(np.ones((1, 50)), [np.diag([1, 0, 0])], 1, backend=backend)
    assert (len(covering.placements), covering.objective, covering.relaxed.gap) == (0, 50, 0)
