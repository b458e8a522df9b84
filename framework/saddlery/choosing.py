"""Choosing a solver and a backend for a problem, and refusing what cannot work."""

from typing import Any

from saddlery import registry
from saddlery.backend import Backend
from saddlery.errors import BackendUnavailableError, InputError, TooLargeError
from saddlery.problem import SaddleProblem
from saddlery.solvers import Solver


def fitting_solvers(problem: SaddleProblem) -> list[str]:
    """The installed solvers that can take the problem, the preferred one first."""
    return list(registry.ranked("solver", lambda s: s.preference(problem) if s.objection(problem) is None else None))


def choose_solver(wanted: str | Solver[Any], problem: SaddleProblem) -> Solver[Any]:
    if wanted == "auto":
        wanted = fitting_solvers(problem)[0]
    solver: Solver[Any] = wanted if isinstance(wanted, Solver) else registry.find("solver", wanted)
    if (objection := solver.objection(problem)) is not None:
        names = ", ".join(sorted(fitting_solvers(problem)))
        raise InputError(f"{solver.name} cannot solve this problem: {objection}. Solvers that can: {names}")
    return solver


def choose_backend(wanted: str | Backend, problem: SaddleProblem, solver: Solver[Any]) -> tuple[Backend, str]:
    """The backend, and the name that asks for it again."""

    def fitted(choice: str | Backend) -> tuple[Backend, str]:
        backend = choice if isinstance(choice, Backend) else registry.create_backend(choice)
        total, largest = solver.footprint(problem)
        what = f"this problem, with solver {solver.name} on backend {backend.name},"
        backend.require_room(total + backend.elements_needed(problem.K), largest, what)
        backend.reset()
        return backend, choice.request if isinstance(choice, Backend) else choice

    if wanted != "auto":
        return fitted(wanted)
    failure: Exception = BackendUnavailableError("no backend is installed")
    for name in registry.ranked("backend", lambda entry: max(entry.preference(problem, solver), 0) or None):
        try:
            return fitted(name)
        except (BackendUnavailableError, TooLargeError) as error:
            failure = error
        except Exception as error:
            registry.report(registry.offers("backend")[name].plugin, f"had its backend {name!r} left out: {error!r}")
    raise failure
