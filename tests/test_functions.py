from dataclasses import dataclass

import numpy as np
import pytest

from saddlery.functions import L1, Box, Conjugate, Function, GroupL2, Simplex, SquaredL2
from saddlery.testing import check_function, strategies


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


FUNCTIONS = strategies.FUNCTIONS | {
    "own": Entropy(),
    "untraceable": strategies.arrays().map(lambda centre: Untraceable(2, centre)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_conformance(backend, name):
    check_function(FUNCTIONS[name], backend=backend)


def test_values_outside_the_domain_are_infinite():
    assert Box(0, 1)([0.5, 1 + 1e-15]) == np.inf
    assert Conjugate(L1(1))([1.001]) == np.inf
    assert Conjugate(GroupL2(1))([[0.8], [0.7]]) == np.inf
    assert Simplex()([0.5, 0.6]) == Simplex()([1.5, -0.5]) == np.inf


def test_nan_passes_through_a_projection(backend):
    f = backend.lower_function(Box(0, 1), (2,))
    u = backend.run(lambda xp, f, x: f.prox(xp, x, 1.0), f, backend.asarray(np.array([np.nan, 2.0])))
    np.testing.assert_array_equal(backend.to_host(u), [np.nan, 1])


def test_an_array_is_copied_even_if_it_is_read_only():
    centre = np.zeros(4)
    alias, centre.flags.writeable = centre[:], False
    function = SquaredL2(centre=centre)
    alias[:] = 5
    assert function(np.zeros(4)) == 0
