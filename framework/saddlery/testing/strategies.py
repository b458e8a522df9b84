"""Hypothesis strategies. Hypothesis draws the structure and a seed, and NumPy fills in the numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

from saddlery.arrays import Floats, Shape
from saddlery.functions import L1, Blocks, Box, Conjugate, Function, GroupL2, Linear, Simplex, SquaredL2
from saddlery.operators import (
    Convolution,
    Custom,
    GraphDifferences,
    GridDifferences,
    Matrix,
    Operator,
    Scaled,
    Stack,
    TemplateBank,
    WindowDifferences,
)
from saddlery.problem import SaddleProblem

SHAPE = 3, 4, 5
"""Of the variable that `FUNCTIONS` fit."""

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def shapes(largest: int) -> st.SearchStrategy[tuple[int, int]]:
    return st.tuples(st.integers(1, largest), st.integers(1, largest))


def arrays(shape: Shape = SHAPE, low: float = -2.0, high: float = 2.0) -> st.SearchStrategy[Floats]:
    """Uniform in [low, high], but about a tenth of the elements are as near to zero as that allows."""
    return generators.map(lambda r: np.clip(r.uniform(low, high, shape) * (r.random(shape) > 0.1), low, high))


_FUNCTIONS: dict[str, Callable[[np.random.Generator], Function]] = {
    "linear": lambda r: Linear(r.normal(size=SHAPE), -r.random(SHAPE[1:]), r.random(), constant=0.5),
    "half-line": lambda r: Linear(r.normal(size=SHAPE), lower=0),
    "box": lambda r: Box(-1, r.random(SHAPE)),
    "l1": lambda r: L1(r.random(SHAPE), r.normal(size=SHAPE[2])),
    "squared": lambda r: SquaredL2(0.1 + r.random(), r.normal(size=SHAPE)),
    "group": lambda r: GroupL2(r.random(SHAPE[1:])),
    "ball": lambda r: Conjugate(GroupL2(r.random())),
    "simplex": lambda r: Simplex(r.normal(size=SHAPE)),
    "blocks": lambda r: Blocks([SquaredL2(2, r.normal(size=SHAPE[1:])), GroupL2(r.random())], (1, 2)),
}
FUNCTIONS = {name: generators.map(make) for name, make in _FUNCTIONS.items()}
"""A strategy for each kind of built-in function."""


@st.composite
def template_lists(draw: st.DrawFn, most: int = 3, largest: int = 9) -> list[Floats]:
    random, soft = draw(generators), draw(st.booleans())
    templates = []
    for shape in draw(st.lists(shapes(largest), min_size=1, max_size=most)):
        template = (random.random(shape) < 0.7) * (random.random(shape) if soft else np.ones(shape))
        template.flat[random.integers(template.size)] = 1
        templates.append(template)
    return templates


@st.composite
def _matrices(draw: st.DrawFn) -> Matrix:
    random, shape = draw(generators), draw(shapes(9))
    matrix = random.normal(size=shape) * (random.random(shape) < 0.6)
    return Matrix(sparse.coo_array(matrix) if draw(st.booleans()) else matrix)


@st.composite
def _grids(draw: st.DrawFn) -> GridDifferences:
    shape = tuple(draw(st.lists(st.integers(1, 5), min_size=1, max_size=3)))
    axes = st.lists(st.integers(0, len(shape) - 1), min_size=1, unique=True)
    return GridDifferences(shape, draw(st.none() | axes))


@st.composite
def _convolutions(draw: st.DrawFn) -> Convolution:
    kernel = draw(shapes(7).flatmap(arrays))
    kernel = kernel[:, :1] * kernel[:1] if draw(st.booleans()) else kernel
    return Convolution(kernel if kernel.any() else kernel + 1, draw(shapes(6) | st.just((2, 3, 70))))


@st.composite
def _banks(draw: st.DrawFn) -> TemplateBank:
    templates = [t * draw(st.sampled_from([1, 1, -2])) for t in draw(template_lists())]
    return TemplateBank(templates, draw(shapes(7)))


@st.composite
def _working_sets(draw: st.DrawFn) -> Any:
    bank = draw(_banks())
    return bank.restrict(draw(generators).permutation(bank.input_size)[None, : draw(st.integers(1, 9))])


@st.composite
def _stacks(draw: st.DrawFn) -> Stack:
    shape = draw(shapes(6))
    matrix = Matrix(TemplateBank(draw(template_lists(most=1)), shape).to_sparse(), shape, shape)
    parts = [matrix, Scaled(GridDifferences(shape), -0.5), Convolution(draw(arrays((2, 3), 0.1)), shape)]
    return Stack(parts * draw(st.sampled_from([1, 1, 3])))


OPERATORS: dict[str, st.SearchStrategy[Operator]] = {
    "matrix": _matrices(),
    "graph": st.integers(2, 7).flatmap(lambda n: arrays((n, n), 0.1)).map(lambda w: GraphDifferences(w + w.T)),
    "grid": _grids(),
    "window": shapes(6).map(lambda shape: WindowDifferences(shape, [(0, 1), (2, -1)])),
    "convolution": _convolutions(),
    "bank": _banks(),
    "runs": _working_sets(),
    "merged": _working_sets().map(lambda runs: runs.merge_rows()[0]),
    "segments": _working_sets().map(lambda runs: runs.merge_rows()[1]),
    "scaled": _matrices().map(lambda matrix: Scaled(matrix, -3)),
    "stack": _stacks(),
    "custom": _matrices().map(lambda K: Custom(K.apply, K.adjoint, K.input_shape, K.output_shape, K.norm_bound())),
}
"""A strategy for each kind of built-in operator."""


@st.composite
def box_problems(draw: st.DrawFn) -> SaddleProblem:
    """Linear g and h, on boxes that need not contain zero."""
    random, (m, n) = draw(generators), draw(shapes(8))

    def on_a_box(size: int) -> Linear:
        lower = random.normal(size=size) * (random.random(size) < 0.6)
        return Linear(random.normal(size=size), lower, lower + random.uniform(0.1, 2, size))

    return SaddleProblem(on_a_box(n), Matrix(random.normal(size=(m, n))), on_a_box(m))


_PROBLEMS: dict[str, Callable[[np.random.Generator], SaddleProblem]] = {
    "lasso": lambda r: SaddleProblem(
        L1(0.3), Matrix(r.normal(size=(6, 15))), Conjugate(SquaredL2(1, r.normal(size=6)))
    ),
    "denoising": lambda r: SaddleProblem(
        SquaredL2(1, r.random((5, 6))), GridDifferences((5, 6)), Conjugate(GroupL2(0.1))
    ),
    "game": lambda r: SaddleProblem(Simplex(), Matrix(1 + r.random((4, 4))), Simplex()),
    "covering": lambda r: SaddleProblem(
        Linear(1.5, 0, 1), TemplateBank([np.ones((3, 3)), np.eye(2)], (6, 7)), Linear(1, -r.random((6, 7)).round(), 0)
    ),
}
PROBLEMS = {"box": box_problems()} | {name: generators.map(make) for name, make in _PROBLEMS.items()}
"""Small problems of several kinds, each with a gap that closes."""
