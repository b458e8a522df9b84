"""Parts and plugins whose annotations name what only a type checker imports, as Python 3.14 allows."""

import sys
from dataclasses import dataclass
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import pytest

from saddlery import InputError
from saddlery.functions import L1, Function
from saddlery.signatures import signature_of

if TYPE_CHECKING:
    from saddlery.arrays import Array

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")


def test_a_field_is_a_parameter_though_its_type_is_not_imported():
    @dataclass(frozen=True)
    class Weighted(Function):
        weight: Array

        value, conjugate, prox = L1(2).value, L1(2).conjugate, L1(2).prox

    function = Weighted([2, 2])
    np.testing.assert_array_equal(function.arguments()["weight"], np.full(2, 2.0), strict=True)
    with pytest.raises(InputError, match="Weighted's weight"):
        Weighted("heavy")


def test_every_kind_of_callable_keeps_its_parameters():
    def create(size: Array, scale=2, *, seed=0): ...

    class Factory:
        def __init__(self, size: Array, scale=2, *, seed=0): ...

        def __call__(self, size: Array, scale=2, *, seed=0): ...

    for callee in create, cache(create), partial(create, seed=0), Factory, Factory(1), Factory(1).__call__:
        assert str(signature_of(callee)) == "(size, scale=2, *, seed=0)"
