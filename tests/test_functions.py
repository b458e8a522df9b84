from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from saddlery.functions import L1, Blocks, Box, Conjugate, Function, GroupL2, Linear, Simplex, SquaredL2
from strategies import generators

SHAPE = 3, 4, 5


@dataclass(frozen=True)
class Entropy(Function):
    """x log x - x, as a user would write it. The prox is by Newton's method on log u."""

    def value(self, xp, x):
        return xp.where(x > 0, x * xp.log(x) - x, xp.where(x < 0, xp.inf, 0.0))

    def conjugate(self, xp, y):
        return xp.exp(y)

    def prox(self, xp, x, step):
        w = xp.minimum(x / step, xp.log(xp.maximum(x, 1.0)))
        for _ in range(8):
            w = w - (xp.exp(w) + step * w - x) / (xp.exp(w) + step)
        return xp.exp(w)


class Untraceable(SquaredL2):
    def prox(self, xp, x, step):
        return super().prox(xp, np.array(x), step)


FUNCTIONS = {
    "linear": lambda r: Linear(r.normal(size=SHAPE), -r.random(SHAPE[1:]), r.random(), constant=0.5),
    "half-line": lambda r: Linear(r.normal(size=SHAPE), lower=0),
    "box": lambda r: Box(-1, r.random(SHAPE)),
    "l1": lambda r: L1(r.random(SHAPE), r.normal(size=SHAPE[2])),
    "squared": lambda r: SquaredL2(0.1 + r.random(), r.normal(size=SHAPE)),
    "group": lambda r: GroupL2(r.random(SHAPE[1:])),
    "ball": lambda r: Conjugate(GroupL2(r.random())),
    "simplex": lambda r: Simplex(r.normal(size=SHAPE)),
    "blocks": lambda r: Blocks([SquaredL2(2, r.normal(size=SHAPE[1:])), GroupL2(r.random())], (1, 2)),
    "own": lambda r: Entropy(),
    "untraceable": lambda r: Untraceable(2, r.normal(size=SHAPE)),
}

each_function = pytest.mark.parametrize("name", FUNCTIONS)
steps = st.floats(0.3, 3)


def moreau_parts(xp, f, x, step):
    return f.prox(xp, x, step), f.conjugate_prox(xp, x / step, 1 / step)


def objectives(xp, f, u, y):
    return f.value(xp, u), f.conjugate(xp, y)


@each_function
@given(random=generators, step=steps)
def test_moreau_identity_and_agreement_with_numpy(backend, accuracy, name, random, step):
    f, x = FUNCTIONS[name](random), 2 * random.normal(size=SHAPE)
    parts = backend.run(moreau_parts, backend.lower_function(f, SHAPE), backend.asarray(x), step)
    u, y = map(backend.to_host, parts)
    np.testing.assert_allclose(u + step * y, x, atol=10 * accuracy)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(u, f.prox(np, x, step), atol=10 * accuracy)


@each_function
@given(random=generators, step=steps)
def test_prox_meets_fenchel_young_with_equality(backend, name, random, step):
    """This ties the value, the conjugate and the prox together. Certificates use the exact backend."""
    exact = backend.exact
    f, x = FUNCTIONS[name](random), 2 * random.normal(size=SHAPE)
    with np.errstate(all="ignore"):
        u, y = moreau_parts(np, f, x, step)
    if name == "half-line":
        y = np.minimum(y, f.slope)  # Moreau's identity can miss the domain by an ulp
    values = exact.sums(objectives, exact.lower_function(f, SHAPE), *map(exact.asarray, (u, y)))
    assert sum(values) == pytest.approx(np.vdot(u, y), abs=1e-8)


@each_function
@given(random=generators)
def test_restriction_keeps_the_terms(name, random):
    f = FUNCTIONS[name](random)
    with np.errstate(all="ignore"):
        x = f.prox(np, random.normal(size=SHAPE), 1.0)
    groups = np.arange(x.size).reshape(SHAPE[0] if f.grouped else 1, -1)
    columns = groups[:, random.permutation(groups.shape[1])]
    halves = np.array_split(columns, 2, axis=1)
    assert sum(f.restrict(half, SHAPE)(x.flat[half]) for half in halves) == pytest.approx(f(x))


def test_values_outside_the_domain_are_infinite():
    assert Box(0, 1)([0.5, 1 + 1e-15]) == np.inf
    assert Conjugate(L1(1))([1.001]) == np.inf
    assert Conjugate(GroupL2(1))([[0.8], [0.7]]) == np.inf
    assert Simplex()([0.5, 0.6]) == Simplex()([1.5, -0.5]) == np.inf


def test_nan_passes_through_a_projection(backend):
    f = backend.lower_function(Box(0, 1), (2,))
    u, _ = backend.run(moreau_parts, f, backend.asarray(np.array([np.nan, 2.0])), 1.0)
    np.testing.assert_array_equal(backend.to_host(u), [np.nan, 1])
