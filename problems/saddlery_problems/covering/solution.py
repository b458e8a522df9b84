"""`cover`: solve the relaxation, round it, and say how good the 0/1 answer is."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from saddlery import Backend, Result, SaddleProblem, Sequel, solve
from saddlery.arrays import Floats, Indices
from saddlery.functions import Linear
from saddlery.operators import TemplateBank
from saddlery.solvers import Solver
from saddlery_problems.covering.model import checked_foreground, paper_dual, problem_on
from saddlery_problems.covering.rounding import round_covering


@dataclass(frozen=True, eq=False)
class Relaxed:
    """The solution of equation 13, with x in [0, 1], and its certificate."""

    support: Indices = field(repr=False)
    """(M, 3): the template, row and column of each non-zero."""
    x: Floats = field(repr=False)
    """(M,): their values."""
    v: Floats = field(repr=False)
    """The paper's dual point, in [0, 1] and shaped like the image."""
    primal: float
    dual: float
    gap: float


@dataclass(frozen=True, eq=False)
class Covering:
    placements: Indices
    """(N, 3): the template, row and column of each placement in the 0/1 answer."""
    objective: float
    """Equation 13 at the 0/1 answer."""
    excess: float
    """objective / relaxed.dual - 1. No 0/1 answer is better than this one by more."""
    relaxed: Relaxed
    result: Result = field(repr=False)
    """The run: its status, history, solver and backend."""


def cover(
    foreground: ArrayLike,
    templates: Iterable[ArrayLike],
    mu: float,
    tol: float | None = None,
    solver: str | Solver[Any] = "auto",
    backend: str | Backend = "auto",
    **options: Any,
) -> Covering:
    """Cover the foreground with few templates, each placed anywhere, and overlapping freely.

    Args:
        foreground: A 2-D array in [0, 1]: a mask, or the probability that each pixel belongs to an object.
        templates: 2-D arrays in [0, 1], of any sizes. The centre pixel, shape // 2, may sit on any pixel of
            the image, and what falls outside the image is ignored.
        mu: The price of a placement: about the fewest foreground pixels that it alone must cover.
        tol, solver, backend, options: As for `saddlery.solve`.
    """
    f = checked_foreground(foreground)
    problem = problem_on(f, templates, mu)
    options = {"atol": rounding_level(f), **options, "sequel": Sequel("covering", {"f": f})}
    return finish_covering(problem, solve(problem, solver, backend, tol, **options), f)


def rounding_level(f: Floats) -> float:
    """An absolute gap that counts as closed."""
    return 1e-13 * f.size


def finish_covering(problem: SaddleProblem, result: Result, f: Floats) -> Covering:
    bank, g = problem.K, problem.g
    assert isinstance(bank, TemplateBank)
    assert isinstance(g, Linear)
    x = result.values.ravel()
    columns = np.flatnonzero(x) if result.working_set is None else result.working_set.ravel()
    x = x[columns] if result.working_set is None else x
    chosen, objective = round_covering(f, bank, g.slope, columns, x, result.dual)

    def placed(flat: Indices) -> Indices:
        return np.stack(np.unravel_index(flat, bank.input_shape), axis=1)

    above = objective - result.dual
    excess = 0.0 if above <= rounding_level(f) else above / result.dual if result.dual > 0 else np.inf
    v = paper_dual(f, result.v)
    relaxed = Relaxed(placed(columns[x > 0]), x[x > 0], v, result.primal, result.dual, result.gap)
    return Covering(placed(np.sort(chosen)), objective, excess, relaxed, result)
