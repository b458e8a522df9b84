import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize

from reference import Equation13
from saddlery import ConvergenceWarning, InputError, resume
from saddlery.testing.strategies import template_lists
from saddlery_problems import cover
from saddlery_problems.covering.figure4 import figure4
from strategies import scenes, stopping_early

OTHER_MODELS = ["envelope", "additive"]


class Equation12(Equation13):
    def __init__(self, foreground, templates, mu):
        super().__init__(foreground, templates, mu)
        self.mu = mu

    def primal(self, x):
        return self.mu * x.sum() + self.f @ np.maximum(0, 1 - self.A @ x) + (1 - self.f) @ (self.A * x).max(axis=1)

    def optimum(self, placements):
        """Over x, the foreground that is left uncovered, and each pixel's maximum."""
        A = self.A[:, self.x_of(placements) > 0]
        (m, n), (k, j) = A.shape, np.nonzero(A)
        covers = np.c_[-A, -np.eye(m), np.zeros((m, m))]
        maxima = np.c_[np.eye(n)[j] * A[k, j, None], np.zeros((len(k), m)), -np.eye(m)[k]]
        cost, limits = np.r_[np.full(n, self.mu), self.f, 1 - self.f], np.r_[-np.ones(m), np.zeros(len(k))]
        return linprog(cost, np.r_[covers, maxima], limits, bounds=(0, 1)).fun


class Equation3(Equation12):
    def primal(self, x):
        return self.mu * x.sum() + np.sum((self.A @ x - self.f) ** 2)

    def optimum(self):
        def slope(x):
            return self.mu + 2 * self.A.T @ (self.A @ x - self.f)

        n = self.A.shape[1]
        return minimize(self.primal, np.zeros(n), method="SLSQP", jac=slope, bounds=[(0, 1)] * n, tol=1e-12).fun


@given(scene=scenes())
def test_the_envelope_is_equation_12_on_its_candidates(backend, scene):
    covering = cover(*scene, model="envelope", tol=1e-3, atol=1e-3, backend=backend)
    model, relaxed = Equation12(*scene), covering.relaxed
    assert relaxed.dual - 1e-7 <= model.optimum(covering.candidates) <= relaxed.primal + 1e-7
    assert model.primal(model.x_of(relaxed.support, relaxed.x)) <= relaxed.primal + 1e-9
    assert covering.objective == pytest.approx(model.primal(model.x_of(covering.placements)), abs=1e-9)
    assert relaxed.v.shape == scene[0].shape
    assert 0 <= relaxed.v.min() <= relaxed.v.max() <= 1
    union = cover(*scene, solver="working-set", backend=backend)
    assert covering.objective <= model.primal(model.x_of(union.placements)) + 1e-9


@given(scene=scenes())
def test_the_additive_model_is_equation_3(backend, scene):
    covering = cover(*scene, model="additive", tol=1e-3, atol=1e-3, backend=backend)
    model, relaxed = Equation3(*scene), covering.relaxed
    assert relaxed.dual - 1e-6 <= model.optimum() <= relaxed.primal + 1e-6
    assert relaxed.primal == pytest.approx(model.primal(model.x_of(relaxed.support, relaxed.x)), abs=1e-9)
    assert covering.objective == pytest.approx(model.primal(model.x_of(covering.placements)), abs=1e-9)
    assert covering.candidates is None


@pytest.mark.parametrize(("name", "equation"), [("envelope", Equation12), ("additive", Equation3)])
@given(
    scene=scenes(st.sampled_from([(2, 2), (1, 5)]), template_lists(most=2, largest=4)),
    solver=st.sampled_from(["fpd", "halpern", "working-set"]),
    limit=st.sampled_from([0, 5, 500]),
)
def test_no_0_1_answer_among_the_candidates_beats_the_bound(name, equation, scene, solver, limit):
    with stopping_early():
        covering = cover(*scene, model=name, solver=solver, max_iterations=limit)
    model = equation(*scene)
    allowed = np.ones(len(model.c)) if covering.candidates is None else model.x_of(covering.candidates)
    best = min(model.primal(np.array(x)) for x in itertools.product(*({0.0, most} for most in allowed)))
    assert covering.relaxed.dual - 1e-9 <= best <= covering.objective + 1e-9


@pytest.mark.parametrize("apart", [8, 24])
def test_equation_3_fails_just_where_templates_overlap(apart):
    foreground = np.zeros((40, 70))
    foreground[10:30, 10:30] = foreground[10:30, 10 + apart : 30 + apart] = 1
    truth = [[0, 20, 20], [0, 20, 20 + apart]]
    for model in "union", *OTHER_MODELS:
        found = cover(foreground, [np.ones((20, 20))], 30, model=model).placements.tolist()
        assert (found == truth) is (model != "additive" or apart >= 20)


def test_a_hole_under_an_overlap_misleads_equation_13_but_not_12():
    foreground = np.zeros((40, 50))
    foreground[10:30, 10:36] = 1
    foreground[14:26, 18:28] = 0
    union, envelope = (cover(foreground, [np.ones((20, 20))], 10, model=model) for model in ("union", "envelope"))
    assert len(union.placements) == 1
    assert envelope.placements.tolist() == [[0, 20, 20], [0, 20, 26]]
    assert envelope.objective == 2 * 10 + 12 * 10


@pytest.mark.parametrize("model", OTHER_MODELS)
def test_resuming_gives_the_same_covering(model, tmp_path):
    scene, options = figure4()[:3], {"model": model, "tol": 1e-2}
    with pytest.warns(ConvergenceWarning):
        cover(*scene, checkpoint=tmp_path / "run.h5", callback=lambda record: True, **options)
    again, whole = resume(tmp_path / "run.h5"), cover(*scene, **options)
    np.testing.assert_array_equal(again.placements, whole.placements)
    np.testing.assert_array_equal(again.candidates, whole.candidates)
    np.testing.assert_array_equal(again.relaxed.v, whole.relaxed.v)
    assert again.objective == whole.objective


@pytest.mark.parametrize("solver", ["auto", "halpern"])
@pytest.mark.parametrize("model", OTHER_MODELS)
def test_a_blank_image_has_no_objects(model, solver, tmp_path):
    covering = cover(np.zeros((9, 12)), [np.ones((30, 3))], 5, model=model, solver=solver, checkpoint=tmp_path / "r")
    assert covering.placements.shape == resume(tmp_path / "r").placements.shape == (0, 3)
    assert covering.objective == covering.excess == 0


def test_an_unknown_model_is_refused():
    with pytest.raises(InputError, match="union, envelope, additive; got 'lasso'"):
        cover(*figure4()[:3], model="lasso")
