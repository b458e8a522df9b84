"""Choosing a solver and a backend for a problem, and refusing what cannot work."""

import logging
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from saddlery import registry
from saddlery.backend import Backend
from saddlery.energy import Problem
from saddlery.errors import BackendUnavailableError, DeviceError, InputError, TooLargeError
from saddlery.problem import SaddleProblem
from saddlery.solvers import EnergySolver, Method
from saddlery.threads import thread_count

_log = logging.getLogger("saddlery")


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


def host_backend() -> Backend:
    """The fastest that computes in float64 on the host, to judge what a device gives."""
    try:
        return registry.create_backend("native")
    except BackendUnavailableError:
        return registry.create_backend("scipy")


class Choice(NamedTuple):
    backend: Backend
    request: str
    """The name that asks for it again."""


def _fitted(backend: Backend, request: str, problem: Problem, solver: Method[Any]) -> Choice:
    total, largest = solver.footprint(problem)
    what = f"this problem, with solver {solver.name} on backend {backend.name},"
    total += backend.elements_needed(problem.K) if isinstance(problem, SaddleProblem) else 0
    backend.require_room(total, largest, what)
    backend.reset()
    return Choice(backend, request)


def _ranked_backends(problem: Problem, solver: Method[Any]) -> list[str]:
    if isinstance(solver, EnergySolver):
        if (part := solver.typical_part(problem)) is None:
            return ["scipy"]
        problem, solver = part, choose_solver("auto", part)
    return list(registry.ranked("backend", lambda entry: max(entry.preference(problem, solver), 0) or None))


def _automatic_choices(problem: Problem, solver: Method[Any], tol: float, first: str | None) -> Iterator[Choice]:
    """Each backend that can take the job, the best first. Asked for one more, it raises why the last could not."""
    tol = 0.0 if isinstance(solver, EnergySolver) else tol  # its parts have tolerances of their own
    failure: Exception = BackendUnavailableError("no backend is left that can run this")
    offers = registry.offers("backend")
    for name in dict.fromkeys([*(name for name in offers if name == first), *_ranked_backends(problem, solver)]):
        entry, plugin = offers[name]
        try:
            choice = _fitted(entry.automatic(tol) if entry.automatic else entry.create(None), name, problem, solver)
        except (BackendUnavailableError, TooLargeError) as error:
            if isinstance(failure := error, DeviceError):
                _log.warning("Backend %s is not used: %s", name, error)
        except Exception as error:
            registry.report(plugin, f"had its backend {name!r} left out: {error!r}")
        else:
            yield choice
    raise failure


def on_backend[T](
    work: Callable[[Choice], T],
    wanted: str | Backend,
    problem: Problem,
    solver: Method[Any],
    tol: float,
    first: str | None = None,
) -> T:
    """Do the work on the wanted backend. With "auto", do it again on the next backend if a device fails.

    `first` names one for "auto" to try before the others.
    """
    thread_count()  # so that the libraries keep to it
    if isinstance(wanted, Backend):
        return work(_fitted(wanted, wanted.request, problem, solver))
    if wanted != "auto":
        return work(_fitted(registry.create_backend(wanted), wanted, problem, solver))
    choices = _automatic_choices(problem, solver, tol, first)
    while True:
        choice = next(choices)
        try:
            return work(choice)
        except DeviceError as error:
            _log.warning("Leaving backend %s for the next: %s", choice.request, error)
