"""Runs every kernel on small inputs, and compares the answers with the reference backend's."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from saddlery import Backend, ConvergenceWarning, Lowered, SaddleProblem, solve
from saddlery.arrays import Array, Floats, Namespace
from saddlery.functions import Box, Conjugate, GroupL2, Linear, SquaredL2
from saddlery.operators import Convolution, GridDifferences, Matrix, Stack, TemplateBank, WindowDifferences
from saddlery.solvers.merged_rows import MergedRows
from saddlery_backends.numpy import NumpyBackend

_Answers = Iterator[tuple[str, tuple[Any, ...]]]


def _product(xp: Namespace, first: Array, second: Array) -> Array:
    return first * second


def _operators(backend: Backend, image: Floats, random: np.random.Generator) -> _Answers:
    shape = image.shape
    operators = {
        "window differences": WindowDifferences(shape, [(0, 1), (2, -3)]),
        "a stack": Stack([GridDifferences(shape), Convolution(random.random((3, 5)), shape)]),
        "a dense matrix": Matrix(random.normal(size=(5, image.size)), shape),
        "a sparse matrix": Matrix(sparse.random_array((90, image.size), density=0.01, rng=random), shape),
        "a template bank": TemplateBank([np.ones((3, 4)), np.tri(5)], shape),
    }
    for name, K in operators.items():
        x, v = (backend.asarray(random.normal(size=sides)) for sides in (K.input_shape, K.output_shape))
        lowered = backend.lower_operator(K)
        yield name, (backend.to_host(lowered.apply(x)), backend.to_host(lowered.adjoint(v)))


def _working_sets(backend: Backend, image: Floats, random: np.random.Generator) -> _Answers:
    for name, templates in ("binary", [np.ones((3, 4)), np.tri(5)]), ("soft", [random.random((3, 3))]):
        bank, v = TemplateBank(templates, image.shape), backend.asarray(image - 0.6)
        lowered = Lowered(SaddleProblem(Linear(0.5, 0, 1), bank, Box(-1.0, 1.0)), backend)
        prices = lowered.price(v, np.zeros(1, np.intp))
        yield f"the prices of {name} templates", (prices.conjugate, prices.scores.max())

        columns = random.permutation(bank.input_size)[None, : image.size // 4]
        K, rows = lowered.restricted_K(columns), MergedRows.of(lowered, columns, v)
        assert rows is not None
        x = backend.asarray(random.random(columns.shape))
        found = [K.apply(x), K.adjoint(v), rows.K.adjoint(rows.v), rows.spread(rows.v)]
        found.append(rows.K.adjoint(backend.run(_product, rows.K.apply(x), rows.v)))
        yield f"a working set of {name} templates", tuple(map(backend.to_host, found))


def _answers(backend: Backend, width: int) -> _Answers:
    """No random number depends on the backend."""
    random = np.random.default_rng(0)
    image = random.random((7, width))
    denoising = SaddleProblem(SquaredL2(centre=image), GridDifferences(image.shape), Conjugate(GroupL2(0.1)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        result = solve(denoising, "halpern", backend, max_iterations=3)
    yield "denoising", (result.primal, result.dual, result.x, result.v)
    yield from _operators(backend, image, random)
    yield from _working_sets(backend, image, random)


def disagreement(backend: Backend, width: int = 259) -> str | None:
    """The first thing that it gets wrong. The default width takes a work-group of 64 through several tiles."""
    accuracy = 1e-9 if backend.exact is backend else 1e-4
    for (name, found), (_, expected) in zip(_answers(backend, width), _answers(NumpyBackend(), width), strict=True):
        for ours, theirs in zip(found, expected, strict=True):
            if not np.abs(ours - theirs).max() <= accuracy * max(np.abs(theirs).max(), 1):
                return name
    return None
