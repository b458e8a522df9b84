"""Choosing a solver and a backend for a problem, and refusing what cannot work."""

from typing import Any

from saddlery import registry
from saddlery.backend import Backend
from saddlery.energy import Problem
from saddlery.errors import BackendUnavailableError, InputError, TooLargeError
from saddlery.problem import SaddleProblem
from saddlery.solvers import EnergySolver, Method


def _objection(solver: Method[Any], problem: Problem) -> str | None:
    if not isinstance(problem, solver.takes):
        return f"it is for {solver.takes.__name__}, not {type(problem).__name__}"
    return solver.objection(problem)


def fitting_solvers(problem: Problem) -> list[str]:
    """The installed solvers that can take the problem, the preferred one first."""
    return list(registry.ranked("solver", lambda s: s.preference(problem) if _objection(s, problem) is None else None))


def choose_solver(wanted: str | Method[Any], problem: Problem) -> Method[Any]:
    if wanted == "auto":
        if not (fitting := fitting_solvers(problem)):
            raise InputError(f"no installed solver takes this {type(problem).__name__}")
        wanted = fitting[0]
    solver: Method[Any] = wanted if isinstance(wanted, Method) else registry.find("solver", wanted)
    if (objection := _objection(solver, problem)) is not None:
        names = ", ".join(sorted(fitting_solvers(problem)))
        raise InputError(f"{solver.name} cannot solve this problem: {objection}. Solvers that can: {names}")
    return solver


def choose_backend(wanted: str | Backend, problem: Problem, solver: Method[Any]) -> tuple[Backend, str]:
    """The backend, and the name that asks for it again."""

    def fitted(choice: str | Backend) -> tuple[Backend, str]:
        backend = choice if isinstance(choice, Backend) else registry.create_backend(choice)
        total, largest = solver.footprint(problem)
        what = f"this problem, with solver {solver.name} on backend {backend.name},"
        total += backend.elements_needed(problem.K) if isinstance(problem, SaddleProblem) else 0
        backend.require_room(total, largest, what)
        backend.reset()
        return backend, choice.request if isinstance(choice, Backend) else choice

    if wanted != "auto":
        return fitted(wanted)
    ranked_on = problem, solver
    if isinstance(solver, EnergySolver):
        if (part := solver.typical_part(problem)) is None:
            return fitted("scipy")
        ranked_on = part, choose_solver("auto", part)
    failure: Exception = BackendUnavailableError("no backend is installed")
    for name in registry.ranked("backend", lambda entry: max(entry.preference(*ranked_on), 0) or None):
        try:
            return fitted(name)
        except (BackendUnavailableError, TooLargeError) as error:
            failure = error
        except Exception as error:
            registry.report(registry.offers("backend")[name].plugin, f"had its backend {name!r} left out: {error!r}")
    raise failure
