"""`compare`: lay out the grid of problems, solvers and backends, and run what is not done yet."""

import hashlib
import json
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, nullcontext
from dataclasses import asdict
from functools import partial
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from saddlery import archive, files, registry
from saddlery.arrays import require_type
from saddlery.backend import Backend
from saddlery.checkpoints.describing import described, described_problem
from saddlery.choosing import choose_solver, fitting_solvers
from saddlery.cluster import Crew, crew
from saddlery.comparing.entrant import Outcome, outcomes
from saddlery.comparing.results import Comparison, Entry, entry_of, environment
from saddlery.energy import Problem
from saddlery.errors import InputError
from saddlery.limits import REPEATS
from saddlery.loop import Stopping
from saddlery.solvers import Method

_MARKS = {".csv": b"problem,solver,backend,repeat,", ".html": b"<title>Solver comparison</title>"}
"""What tells a comparison's table and report from other files of their names."""

type Named[T] = str | T | Iterable[str | T] | Mapping[str, str | T]


def _named[T](given: Named[T], kind: Any, what: str, name_of: Callable[[Any], str]) -> dict[str, Any]:
    """By the user's names, or by their own; equal names get a number."""
    if isinstance(given, Mapping):
        named = {str(name): item for name, item in given.items()}
    else:
        items: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        named, seen = {}, Counter[str]()
        for item in items:
            name = name_of(item) if isinstance(item, kind) else str(item)
            seen[name] += 1
            named[name if seen[name] == 1 else f"{name} #{seen[name]}"] = item
    for item in named.values():
        require_type(item, (str, kind), f"each {what}", f"a name or a {what} object")
    if not named:
        raise InputError(f"a comparison needs at least one {what}")
    return named


def _digest(tree: Any) -> str:
    return hashlib.sha256(json.dumps(archive.map_arrays(archive.listing, tree)).encode()).hexdigest()[:16]


class _Cell(NamedTuple):
    names: tuple[str, str, str]
    problem: Problem
    solver: str | Method[Any]
    backend: str | Backend
    key: str
    """Equal for cells that do the same work under the same names."""


def _cells(
    problems: Named[Problem], solvers: Named[Method[Any]] | None, backends: Named[Backend], stopping: Stopping
) -> Iterator[_Cell]:
    backends = _named(backends, Backend, "backend", lambda backend: backend.request)
    for backend in backends.values():
        if isinstance(backend, str) and backend != "auto":
            registry.find("backend", backend.partition(":")[0])
    if solvers is not None:
        solvers = _named(solvers, Method, "solver", lambda solver: solver.name)
    for name, problem in _named(problems, Problem, "problem", lambda problem: "problem").items():
        problem = registry.create_problem(problem) if isinstance(problem, str) else problem
        try:
            identity = _digest([described_problem(problem), asdict(stopping)])
        except Exception:  # its own code fails, which each of its runs will report
            identity = ""
        entrants = solvers or {fitting: fitting for fitting in sorted(fitting_solvers(problem))}
        for (solver_name, solver), (backend_name, backend) in product(entrants.items(), backends.items()):
            if isinstance(solver, str) and solver != "auto":
                solver = registry.find("solver", solver)
            names = name, solver_name, backend_name
            key = _digest([names, identity, described(solver), getattr(backend, "request", backend)])
            yield _Cell(names, problem, solver, backend, key)


def _missing_runs(cell: _Cell, stopping: Stopping, repeats: list[int]) -> Iterator[Entry]:
    """A failure ends the cell, since it would only happen again."""
    try:
        solver = choose_solver(cell.solver, cell.problem)
    except Exception as error:
        status = "refused" if isinstance(error, InputError) else "failed"
        yield entry_of(cell.key, cell.names, repeats[0], stopping, Outcome(status, [], error=str(error)))
        return
    with closing(outcomes(cell.problem, solver, cell.backend, stopping, len(repeats))) as found:
        for repeat, outcome in zip(repeats, found, strict=False):
            yield entry_of(cell.key, cell.names, repeat, stopping, outcome)


def _all_missing_runs(cell: _Cell, stopping: Stopping, repeats: list[int]) -> list[Entry]:
    return list(_missing_runs(cell, stopping, repeats))


def _new_entries(due: list[tuple[_Cell, list[int]]], stopping: Stopping, hands: Crew, shown: bool) -> Iterator[Entry]:
    """In this process each run comes as it ends; from a cluster, each entrant's runs together."""
    with tqdm(total=len(due), disable=None if shown else True, leave=False) as bar:
        if hands.client is None:
            for cell, repeats in due:
                bar.set_description_str(", ".join(cell.names))
                yield from _missing_runs(cell, stopping, repeats)
                bar.update()
            return
        for place, found in hands.outcomes([partial(_all_missing_runs, cell, stopping, left) for cell, left in due]):
            if isinstance(found, Exception):
                cell, repeats = due[place]
                found = [entry_of(cell.key, cell.names, repeats[0], stopping, Outcome("failed", [], error=repr(found)))]
            yield from found
            bar.update()


def _earlier(path: Path, cells: list[_Cell], repeats: int) -> list[Entry]:
    """The runs that need not be done again. Those that failed are tried anew."""
    for suffix, mark in _MARKS.items():
        files.require_replaceable(path.with_suffix(suffix), mark, "from a comparison")
    stored = Comparison.read(path).entries if path.exists() else []
    entries = [entry for entry in stored if entry.row["status"] not in ("failed", "refused")]
    keys = {cell.key for cell in cells}
    if any(entry.key not in keys or entry.row["repeat"] > repeats for entry in entries):
        raise InputError(
            f"{path} holds runs with other problems, entrants or settings; delete it or choose another output folder"
        )
    if any(entry.row[name] != value for entry in entries for name, value in environment().items()):
        warnings.warn(f"some runs in {path} are from other hardware or versions; their rows say which", stacklevel=3)
    return entries


def compare(
    problems: Named[Problem],
    solvers: Named[Method[Any]] | None = None,
    backends: Named[Backend] = "auto",
    tol: float = 1e-4,
    *,
    atol: float = 0.0,
    repeats: int = 3,
    time_limit: float | None = 10.0,
    max_iterations: int = 100_000,
    out: str | PathLike[str] | None = None,
    progress: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
) -> Comparison:
    """Run every solver on every backend for every problem, and judge all by one certificate outside their clocks.

    Args:
        problems, solvers, backends: Each is a name or an object, a list of those, or a dictionary of those by
            names of your own. Without `solvers`, all installed ones that fit take part.
        time_limit: Seconds on the entrant's own clock, for each run.
        out: A folder for comparison.csv, .h5 and .html. Runs that are in it already are not done again.
        workers, scheduler: Run entrants side by side in this many processes, or on a Dask cluster or `Client`.
    """
    stopping = Stopping(tol, atol, max_iterations, time_limit)
    REPEATS.require(repeats, "repeats")
    cells = list(_cells(problems, solvers, backends, stopping))
    order = {cell.key: place for place, cell in enumerate(cells)}
    store = None if out is None else Path(out, "comparison.h5")
    with files.claimed(store) if store else nullcontext(), crew(workers, scheduler) as hands:
        comparison, due = Comparison(_earlier(store, cells, repeats) if store else []), []
        for cell in cells:
            done = [entry.row for entry in comparison.entries if entry.key == cell.key]
            if len(done) < repeats and not any(row["error"] for row in done):
                due.append((cell, list(range(len(done) + 1, repeats + 1))))
        try:
            for entry in _new_entries(due, stopping, hands, progress):
                comparison.entries.append(entry)
                comparison.entries.sort(key=lambda entry: order[entry.key])
                if store:
                    comparison.write_hdf5(store)
        finally:
            if store and comparison.entries:
                comparison.write_csv(store.with_suffix(".csv"))
                comparison.write_html(store.with_suffix(".html"))
    return comparison
