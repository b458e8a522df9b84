"""`solve`: choose a solver and a backend, refuse what cannot work, and run."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from saddlery import loop, registry
from saddlery.arrays import require_type
from saddlery.backend import Backend
from saddlery.errors import BackendUnavailableError, ConvergenceWarning, InputError, TooLargeError
from saddlery.lowered import Lowered
from saddlery.problem import SaddleProblem
from saddlery.result import Record, Result, Status
from saddlery.solvers import Solver

_ADVICE = {
    Status.ITERATION_LIMIT: "raise max_iterations, loosen tol or try another solver",
    Status.TIME_LIMIT: "raise the time limit or loosen tol",
    Status.STOPPED: "the callback asked for it",
    Status.INTERRUPTED: "the result is the best so far",
    Status.NON_FINITE: "the iterates overflowed or became NaN, so check the norm bound and the data's scale",
}


def solve(
    problem: SaddleProblem,
    solver: str | Solver[Any] = "auto",
    backend: str | Backend = "auto",
    tol: float | None = None,
    *,
    atol: float = 0.0,
    max_iterations: int = 100_000,
    time_limit: float | None = None,
    start: Result | None = None,
    callback: Callable[[Record], object] | None = None,
    progress: bool = False,
) -> Result:
    """Solve until (primal - dual) / max(|primal|, |dual|) <= tol, or primal - dual <= atol.

    Args:
        solver: A name, "auto", or a solver with settings of your own.
        backend: A name, "auto", "opencl:DEVICE", or a backend. One that is named is used or refused.
        tol: By default 1e-4, or 5e-2 for `nesterov`.
        time_limit: Seconds, tested at each check of the gap.
        start: An earlier result to start from, both x and v.
        callback: Gets the record of each check. A true return value stops the run.
        progress: Show a bar, if standard error is a terminal.

    A run that stops short of the tolerance raises a `ConvergenceWarning`, and its `status` says why.
    """
    require_type(problem, SaddleProblem, "problem", "a SaddleProblem")
    require_type(start, Result | None, "start", "an earlier Result (arrays go in the problem's x0 and v0)")
    if callback is not None:
        require_type(callback, Callable, "callback", "a function")
    if start is not None:
        problem = replace(problem, x0=start.x, v0=start.v)
    solver = _choose_solver(solver, problem)
    stopping = loop.Stopping(solver.default_tol if tol is None else tol, atol, max_iterations, time_limit)
    lowered = Lowered(problem, _choose_backend(backend, problem, solver))
    result = loop.run(solver, lowered, stopping, callback, progress)
    if result.status is not Status.CONVERGED:
        advice = _ADVICE[result.status]
        if result.gap >= 1 and result.status is Status.ITERATION_LIMIT:
            advice = "raise max_iterations or, if one value never moves or is infinite, put bounds on x and v"
        warnings.warn(
            f"{solver.name} stopped ({result.status}) after {result.iterations} iterations with a gap of "
            f"{result.gap:.2g}, above the tolerance {stopping.tol:g}: {advice}",
            ConvergenceWarning,
            stacklevel=2,
        )
    return result


def _choose_solver(wanted: str | Solver[Any], problem: SaddleProblem) -> Solver[Any]:
    fitting = [known for known in registry.entries("solver").values() if known.objection(problem) is None]
    if wanted == "auto":
        best: Solver[Any] = max(fitting, key=lambda candidate: candidate.preference(problem))
        return best
    solver: Solver[Any] = wanted if isinstance(wanted, Solver) else registry.find("solver", wanted)
    if (objection := solver.objection(problem)) is not None:
        names = ", ".join(sorted(known.name for known in fitting))
        raise InputError(f"{solver.name} cannot solve this problem: {objection}. Solvers that can: {names}")
    return solver


def _choose_backend(wanted: str | Backend, problem: SaddleProblem, solver: Solver[Any]) -> Backend:
    def fitted(choice: str | Backend) -> Backend:
        backend = choice if isinstance(choice, Backend) else registry.create_backend(choice)
        total, largest = solver.footprint(problem)
        what = f"this problem, with solver {solver.name} on backend {backend.name},"
        backend.require_room(total + backend.elements_needed(problem.K), largest, what)
        backend.reset()
        return backend

    if wanted != "auto":
        return fitted(wanted)
    ranks = {name: entry.preference(problem, solver) for name, entry in registry.entries("backend").items()}
    failure: Exception = BackendUnavailableError("no backend is installed")
    for name in sorted((name for name in ranks if ranks[name] > 0), key=lambda name: -ranks[name]):
        try:
            return fitted(name)
        except (BackendUnavailableError, TooLargeError) as error:
            failure = error
    raise failure
