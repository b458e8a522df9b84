"""`cover`: solve the relaxation, round it, and say how good the 0/1 answer is."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from saddlery import Backend, InputError, Result, SaddleProblem, Sequel, Status, deadline, solve
from saddlery.arrays import Floats, Indices
from saddlery.functions import Linear
from saddlery.operators import TemplateBank
from saddlery.solvers import Solver
from saddlery_problems.covering.additive import additive_problem, round_additive
from saddlery_problems.covering.atoms import Atoms
from saddlery_problems.covering.envelope import candidates_around, envelope_dual, envelope_loss, envelope_problem
from saddlery_problems.covering.flips import round_by_flips
from saddlery_problems.covering.model import checked_foreground, paper_dual, problem_on
from saddlery_problems.covering.rounding import round_covering

Model = Literal["union", "envelope", "additive"]


@dataclass(frozen=True, eq=False)
class Relaxed:
    """The solution of the model, with x in [0, 1], and its certificate."""

    support: Indices = field(repr=False)
    """(M, 3): the template, row and column of each non-zero."""
    x: Floats = field(repr=False)
    """(M,): their values."""
    v: Floats = field(repr=False)
    """The paper's dual point, in [0, 1] and shaped like the image. For "additive" it is about 2 (Ax - f)."""
    primal: float
    dual: float
    gap: float


@dataclass(frozen=True, eq=False)
class Covering:
    placements: Indices
    """(N, 3): the template, row and column of each placement in the 0/1 answer."""
    objective: float
    """The model's objective at the 0/1 answer."""
    excess: float
    """objective / relaxed.dual - 1. No 0/1 answer is better than this one by more, among the `candidates`."""
    relaxed: Relaxed
    result: Result = field(repr=False)
    """The run: its status, history, solver and backend."""
    candidates: Indices | None = field(default=None, repr=False)
    """(K, 3): the only placements that the model was solved and certified on. None means all of them."""


@deadline.timed
def cover(
    foreground: ArrayLike,
    templates: Iterable[ArrayLike],
    mu: float,
    tol: float | None = None,
    solver: str | Solver[Any] = "auto",
    backend: str | Backend = "auto",
    *,
    model: Model = "union",
    **options: Any,
) -> Covering:
    """Cover the foreground with few templates, each placed anywhere, and overlapping freely.

    Args:
        foreground: A 2-D array in [0, 1]: a mask, or the probability that each pixel belongs to an object.
        templates: 2-D arrays in [0, 1], of any sizes. The centre pixel, shape // 2, may sit on any pixel of
            the image, and what falls outside the image is ignored.
        mu: The price of a placement: about the fewest foreground pixels that it alone must cover.
        model: "union" is the paper's equation 13. "envelope" is equation 12, which charges a background pixel
            only once; it solves "union" in full first, and then only considers candidates around that answer.
            "additive" is equation 3, a baseline that fails on overlaps.
        tol, solver, backend, options: As for `saddlery.solve`.
    """
    if model not in get_args(Model):
        raise InputError(f"model must be one of {', '.join(get_args(Model))}; got {model!r}")
    f = checked_foreground(foreground)
    problem = problem_on(f, templates, mu)
    data: dict[str, Any] = {}
    if model == "additive":
        problem, data = additive_problem(f, problem), {"model": model}
    elif model == "envelope":
        problem, around = _around_union(problem, f, backend, options.get("progress", False))
        data = {"model": model, "around": around}
    f = data["f"] = np.array(foreground)  # a mask takes an eighth of the memory until the solve is over
    options = {"atol": rounding_level(f), **options, "sequel": Sequel("covering", data)}
    return finish_covering(problem, solve(problem, solver, backend, tol, **options), **data)


def rounding_level(f: Floats) -> float:
    """An absolute gap that counts as closed."""
    return 1e-13 * f.size


def excess_over(dual: float, objective: float, negligible: float) -> float:
    """The share by which a 0/1 answer may be worse than the best one."""
    above = objective - dual
    return 0.0 if above <= negligible else above / dual if dual > 0 else np.inf


def _bank_and_mu(problem: SaddleProblem) -> tuple[TemplateBank, float]:
    assert isinstance(problem.K, TemplateBank)
    assert isinstance(problem.g, Linear)
    return problem.K, problem.g.slope


def _around_union(
    union: SaddleProblem, f: Floats, backend: str | Backend, progress: bool
) -> tuple[SaddleProblem, dict[str, Any]]:
    """Equation 12 around the answer to equation 13, and what `finish_covering` cannot read from that problem."""
    bank, mu = _bank_and_mu(union)
    result = solve(union, "working-set", backend, atol=rounding_level(f), progress=progress)
    if result.status is Status.INTERRUPTED:
        raise KeyboardInterrupt  # there is no run of equation 12 yet to report on
    chosen, _ = round_covering(f, bank, mu, *sparse_x(result), result.dual)
    columns = candidates_around(f, bank, mu, chosen, result)
    start = np.flatnonzero(np.isin(columns, chosen))
    around = {"templates": bank.arguments()["templates"], "mu": mu, "columns": columns, "start": start}
    around["is_cut_short"] = result.status is Status.TIME_LIMIT
    return envelope_problem(Atoms.of(f, bank, columns), mu), around


def sparse_x(result: Result) -> tuple[Indices, Floats]:
    x = result.values.ravel()
    return (np.flatnonzero(x), x[x != 0]) if result.working_set is None else (result.working_set.ravel(), x)


@deadline.finishing("the rounding")
def finish_covering(
    problem: SaddleProblem, result: Result, f: Floats, model: Model = "union", around: dict[str, Any] | None = None
) -> Covering:
    f = np.asarray(f, np.float64)
    if around is not None:
        bank, columns = TemplateBank(around["templates"], f.shape), around["columns"]
        atoms, x = Atoms.of(f, bank, columns), result.x[: len(columns)]
        taken, objective = round_by_flips(atoms, around["mu"], envelope_loss, x, around["start"])
        chosen, v = columns[taken], envelope_dual(atoms, result.v)
        if around.get("is_cut_short") and result.status is Status.CONVERGED:  # but among too few candidates
            result = replace(result, status=Status.TIME_LIMIT)
    else:
        (bank, mu), (columns, x) = _bank_and_mu(problem), sparse_x(result)
        if model == "additive":
            (chosen, objective), v = round_additive(f, bank, mu, columns, x), result.v
        else:
            (chosen, objective), v = round_covering(f, bank, mu, columns, x, result.dual), paper_dual(f, result.v)

    def placed(flat: Indices) -> Indices:
        return np.stack(np.unravel_index(flat, bank.input_shape), axis=1)

    excess = excess_over(result.dual, objective, rounding_level(f))
    relaxed = Relaxed(placed(columns[x > 0]), x[x > 0], v, result.primal, result.dual, result.gap)
    candidates = None if around is None else placed(columns)
    return Covering(placed(np.sort(chosen)), objective, excess, relaxed, result, candidates)
