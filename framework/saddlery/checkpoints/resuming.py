"""`resume`: go on with a saved run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from saddlery import archive, deadline, files, registry
from saddlery.arrays import require_type
from saddlery.backend import Backend
from saddlery.checkpoints import describing, states
from saddlery.checkpoints.reading import records, stored_problem, verify
from saddlery.checkpoints.saving import FORMAT, Saver
from saddlery.choosing import choose_solver
from saddlery.energy import Problem
from saddlery.errors import BackendUnavailableError, InputError, TooLargeError
from saddlery.loop import Run, Stopping
from saddlery.problem import SaddleProblem
from saddlery.result import Ending, Record
from saddlery.sequel import Sequel
from saddlery.solvers import Method
from saddlery.solving import warn_if_short
from saddlery.supervising import Supervisor


def _checked_problem(given: Problem, stored: dict[str, Any], path: Path) -> Problem:
    require_type(given, Problem, "problem", "a SaddleProblem or an EnergyProblem")
    if place := describing.problem_difference(given, stored):
        raise InputError(f"this is not the problem in {path}: they differ in {place}")
    return replace(given, x0=stored["x0"], v0=stored["v0"]) if isinstance(given, SaddleProblem) else given


def _solver(stored: dict[str, Any], path: Path, given: Method[Any] | None) -> Method[Any]:
    if given is None:
        if own := describing.own_parts(stored):
            raise InputError(f"{path} was run with your own {own[0]}; pass it again, as in resume(path, solver=...)")
        solver: Method[Any] = describing.rebuilt(stored)
        return solver
    require_type(given, Method, "solver", "the solver object that began the run")
    if place := describing.difference(describing.described(given), stored, "solver"):
        raise InputError(f"a run goes on with the solver that began it, and {path} differs in its {place}")
    return given


def _sequel(stored: dict[str, Any], path: Path) -> Sequel:
    registry.find(stored["kind"], stored["name"], stored["plugin"])
    out = stored["out"] and (path.resolve().parent / stored["out"]).resolve()
    return Sequel(stored["name"], stored["data"], stored["kind"], out)


def _backend(stored: dict[str, Any]) -> str:
    """The one that was named, once it is known to start."""
    try:
        registry.find("backend", stored["request"].partition(":")[0], stored["plugin"])
        registry.create_backend(request := stored["request"])
    except (InputError, BackendUnavailableError) as error:
        raise type(error)(f"{error}. The run used {stored['request']}; name another backend to go on with") from error
    return str(request)


def _restore(path: Path, tree: dict[str, Any], history: list[Record], run: Run) -> None:
    try:
        states.restore(run, tree, history)
    except TooLargeError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} does not hold a state that {run.solver.name} can go on from: {error}") from error


def _restored(
    path: Path,
    problem: Problem | None,
    solver: Method[Any] | None,
    backend: str | Backend | None,
    target: Path,
    changes: dict[str, Any],
) -> Supervisor:
    with archive.opened(path, FORMAT) as stored:
        verify(stored.pop("iterates"))
        tree = archive.loaded(stored)
        history, sequel = records(tree["history"]), tree["sequel"] and _sequel(tree["sequel"], path)
        options = tree["options"] | {"time_limit": None} | {k: v for k, v in changes.items() if v is not None}
        saver = Saver(target, options.pop("checkpoint_every"), options.pop("keep_every"), earlier=path)
        stopping, solver = Stopping(**options), _solver(tree["solver"], path, solver)
        given, problem = problem, stored_problem(tree["problem"], path) if problem is None else problem
    if given is not None:
        problem = _checked_problem(given, tree["problem"], path)
    solver = choose_solver(solver, problem)
    first = None
    if backend is None:  # the one that was used, so that the result is the same to the last bit
        first = tree["backend"]["request"]
        backend = "auto" if tree["backend"]["automatic"] else _backend(tree["backend"])
    return Supervisor(problem, solver, stopping, backend, saver, sequel, partial(_restore, path, tree, history), first)


def resumed(
    path: Path,
    problem: Problem | None = None,
    solver: Method[Any] | None = None,
    backend: str | Backend | None = None,
    checkpoint: str | PathLike[str] | None = None,
    callback: Callable[[Record], object] | None = None,
    progress: bool = False,
    **changes: Any,
) -> tuple[Problem, Ending, Sequel | None]:
    """Run on to the end. `changes` that are not None replace the stored options."""
    target = Path(checkpoint or path).resolve()
    archive.require_file(path)
    with files.claimed(target):
        run = _restored(path, problem, solver, backend, target, changes)
        result = run.go(callback, progress)
    warn_if_short(result, run.stopping.tol)
    return run.problem, result, run.sequel


@deadline.timed
def resume(
    path: str | PathLike[str],
    problem: Problem | None = None,
    backend: str | Backend | None = None,
    tol: float | None = None,
    *,
    solver: Method[Any] | None = None,
    atol: float | None = None,
    max_iterations: int | None = None,
    time_limit: float | None = None,
    callback: Callable[[Record], object] | None = None,
    progress: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    checkpoint_every: float | None = None,
) -> Any:
    """Go on with a saved run, and return what the call that began it would have.

    That is a `Result` for `solve` and a `Covering` for `cover`. A command's run writes its files and gives a `Result`.

    Args:
        problem: Needed only if it holds functions or operators of your own. It is checked against the file.
        solver: Needed only if it is your own and no plugin offers it. It is checked too.
        backend, tol, atol, max_iterations, checkpoint_every: As for `solve`; by default, as they were.
            `max_iterations` counts from the start of the whole run.
        time_limit: Seconds from now. The earlier limit does not carry over.
        checkpoint: A new file to save in, which leaves `path` as it is.
    """
    require_type(path, str | PathLike, "path", "the path of a checkpoint")
    changes: dict[str, Any] = {"tol": tol, "atol": atol, "max_iterations": max_iterations, "time_limit": time_limit}
    problem, result, sequel = resumed(
        Path(path),
        problem,
        solver,
        backend,
        checkpoint,
        callback,
        progress,
        checkpoint_every=checkpoint_every,
        **changes,
    )
    if sequel is None:
        return result
    finish = registry.find(sequel.kind, sequel.name)
    if sequel.kind == "finisher":
        return finish(problem, result, **sequel.data)
    finish.deliver(problem, result, sequel)
    return result
