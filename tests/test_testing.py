"""The conformance tests catch the mistakes that they are there for."""

from dataclasses import replace

import numpy as np
import pytest

from saddlery.functions import L1, Box, SquaredL2
from saddlery.operators import GridDifferences
from saddlery.solvers import FPD
from saddlery.testing import check_backend, check_function, check_operator, check_solver, strategies
from saddlery_backends.numpy import NumpyBackend


def with_fault(kind, **methods):
    return type("Faulty", (kind,), methods)


@pytest.mark.parametrize(
    ("function", "rule"),
    [
        (with_fault(SquaredL2, conjugate=lambda self, xp, y: y * y)(), "must be <u, y>"),
        (with_fault(SquaredL2, prox=lambda self, xp, x, step: x / 2)(), "Moreau"),
        (with_fault(Box, value=lambda self, xp, x: 0 * x)(0, 1), "outside its domain"),
        (with_fault(L1, conjugate=lambda self, xp, y: 0 * y)(), "outside its domain"),
        (with_fault(L1, value=lambda self, xp, x: x * x / xp.abs(x))(), "value gives NaN"),
        (with_fault(SquaredL2, strong_convexity=2.0)(), "too large"),
    ],
)
def test_a_faulty_function(function, rule):
    with pytest.raises(AssertionError, match=rule):
        check_function(function, examples=1)


@pytest.mark.parametrize(
    ("methods", "rule"),
    [({"adjoint": lambda self, v: -v.sum(axis=0)}, "transpose"), ({"norm_bound": lambda self: 2.0}, "below the norm")],
)
def test_a_faulty_operator(methods, rule):
    with pytest.raises(AssertionError, match=rule):
        check_operator(with_fault(GridDifferences, **methods)((4, 5)), examples=1)


def in_place(self, lowered, state, limit):
    after = FPD.step(self, lowered, state, limit)
    state.v[...] = after.v
    return after


def remembering(self, lowered, state, limit):
    lowered.calls = getattr(lowered, "calls", 0) + 1
    return FPD.step(self, lowered, replace(state, x=0.9 * state.x) if lowered.calls == 3 else state, min(limit, 3))


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        (lambda self, lowered, state, limit: FPD.step(self, lowered, state, 25), "at most `limit`"),
        (lambda self, lowered, state, limit: state, "ended as stalled"),
        (in_place, "must not change it"),
        (remembering, "resumed run differs"),
    ],
)
def test_a_faulty_solver(step, rule):
    with pytest.raises(AssertionError, match=rule):
        check_solver(with_fault(FPD, step=step)(), strategies.PROBLEMS["denoising"], examples=1)


def test_a_backend_that_passes_off_float32_as_exact():
    with pytest.raises(AssertionError):
        check_backend(with_fault(NumpyBackend, asarray=lambda self, values: np.float32(values))(), examples=1)
