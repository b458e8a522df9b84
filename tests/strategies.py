"""Hypothesis draws the structure and a seed, and NumPy fills in the numbers."""

import warnings

import numpy as np
from hypothesis import strategies as st

from saddlery import ConvergenceWarning, SaddleProblem
from saddlery.functions import Linear
from saddlery.operators import Matrix

SOLVERS = ["fpd", "nesterov", "halpern", "working-set"]

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)


def stopping_early():
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


def shapes(largest):
    return st.tuples(st.integers(1, largest), st.integers(1, largest))


@st.composite
def template_lists(draw, most=3, largest=9):
    random, soft = draw(generators), draw(st.booleans())
    templates = []
    for shape in draw(st.lists(shapes(largest), min_size=1, max_size=most)):
        template = (random.random(shape) < 0.7) * (random.random(shape) if soft else 1.0)
        template.flat[random.integers(template.size)] = 1
        templates.append(template)
    return templates


@st.composite
def scenes(draw, sizes=None, templates=None):
    """A foreground, hard or soft, templates that may be larger than it, and mu."""
    foreground = draw(generators).random(draw(shapes(7) if sizes is None else sizes)) ** 0.4
    if draw(st.booleans()):
        foreground = foreground.round()
    mu = draw(st.sampled_from([0.0, 0.3, 1.0, 2.5]))
    return foreground, draw(template_lists() if templates is None else templates), mu


@st.composite
def box_problems(draw):
    """The paper's equation 14, on boxes that need not contain zero."""
    random, (m, n) = draw(generators), draw(shapes(8))

    def on_a_box(size):
        lower = random.normal(size=size) * (random.random(size) < 0.6)
        return Linear(random.normal(size=size), lower, lower + random.uniform(0.1, 2, size))

    return SaddleProblem(on_a_box(n), Matrix(random.normal(size=(m, n))), on_a_box(m))
