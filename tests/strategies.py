"""What the tests draw beyond `saddlery.testing.strategies`."""

import warnings

from hypothesis import strategies as st

from saddlery import ConvergenceWarning
from saddlery.testing.strategies import generators, shapes, template_lists

SOLVERS = ["fpd", "nesterov", "halpern", "working-set"]


def stopping_early():
    return warnings.catch_warnings(action="ignore", category=ConvergenceWarning)


@st.composite
def scenes(draw, sizes=None, templates=None):
    """A foreground, hard or soft, templates that may be larger than it, and mu."""
    foreground = draw(generators).random(draw(shapes(7) if sizes is None else sizes)) ** 0.4
    if draw(st.booleans()):
        foreground = foreground.round()
    mu = draw(st.sampled_from([0.0, 0.3, 1.0, 2.5]))
    return foreground, draw(template_lists() if templates is None else templates), mu
