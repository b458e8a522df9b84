"""A comparison's table and histories, and their files."""

import csv
import io
import math
import os
import platform
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import cpuinfo
import numpy as np
import psutil

from saddlery import archive, files, registry
from saddlery.checkpoints.reading import records
from saddlery.checkpoints.saving import history_columns
from saddlery.comparing.entrant import Outcome
from saddlery.loop import Stopping
from saddlery.result import SUCCESSES, Record
from saddlery.spreadsheets import as_text
from saddlery.threads import thread_count

FORMAT = archive.Format("saddlery comparison", 1)

_LIBRARIES = "numpy", "scipy", "ziglang", "pyopencl", "ortools", "cupy", "torch", "jax"
_TIMES = "solve_seconds", "setup_seconds", "compile_seconds", "certificate_seconds"
_ENERGY_COLUMNS = {"energy": ("primal", ".6g"), "violation": ("violation", ".1e")}


class Entry(NamedTuple):
    """One run."""

    key: str
    row: dict[str, Any]
    history: list[Record]


@cache
def environment() -> dict[str, str]:
    versions = {plugin.distribution: plugin.version for plugin in registry.plugins()}
    versions |= {name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)}
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GiB"
    cores = f"{os.cpu_count()} cores" + (f" ({thread_count()} used)" if thread_count() != os.cpu_count() else "")
    return {
        "hardware": f"{cpuinfo.get_cpu_info().get('brand_raw', platform.machine())}, {cores}, {memory}",
        "system": f"{platform.system()} {platform.machine()}",
        "versions": ", ".join([f"Python {platform.python_version()}", *map(" ".join, versions.items())]),
    }


def entry_of(key: str, names: tuple[str, str, str], repeat: int, stopping: Stopping, outcome: Outcome) -> Entry:
    last = outcome.history[-1] if outcome.history else Record(0, *[math.nan] * 5)
    row = {
        **dict(zip(("problem", "solver", "backend"), names, strict=True)),
        "repeat": repeat,
        "status": outcome.status,
        "iterations": last.iteration,
        **{name: getattr(outcome, name) for name in _TIMES},
        **{name: getattr(last, name) for name in ("primal", "dual", "gap", "violation")},
        "error": outcome.error,
        "tol": float(stopping.tol),
        "time_limit": stopping.seconds,
        "device": outcome.device,
        **environment(),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    return Entry(key, row, outcome.history)


def _column(cells: Iterable[Any]) -> Any:
    return np.array([cell.encode(errors="replace") if isinstance(cell, str) else cell for cell in cells])


class Standing(NamedTuple):
    """One entrant on one problem: its run of median time, and the range of its times."""

    row: dict[str, Any]
    history: list[Record]
    runs: int
    fastest: float
    slowest: float

    @property
    def entrant(self) -> tuple[str, str]:
        return self.row["solver"], self.row["backend"]

    @property
    def seconds(self) -> float:
        return _seconds_to_converge(self.row)


def _seconds_to_converge(row: dict[str, Any]) -> float:
    return float(row["solve_seconds"]) if row["status"] in SUCCESSES else math.inf


def is_convex(ranking: list[Standing]) -> bool:
    """Whether the problem is one with a gap, as far as its runs show."""
    return not any(one.row["status"] == "finished" or one.row["violation"] > 0 for one in ranking)


@dataclass(frozen=True, eq=False)
class Comparison:
    entries: list[Entry]

    @property
    def rows(self) -> list[dict[str, Any]]:
        """One for each run. `pandas.DataFrame(comparison.rows)` takes them as they are."""
        return [entry.row for entry in self.entries]

    @property
    def histories(self) -> list[list[Record]]:
        """One for each row, on the entrant's own clock."""
        return [entry.history for entry in self.entries]

    def standings(self) -> dict[str, list[Standing]]:
        """By problem, the fastest first, and then those that did not converge by their gap."""
        found: dict[str, list[Standing]] = {}
        for _, group in groupby(self.entries, lambda entry: entry.key):
            runs = sorted(group, key=lambda entry: (_seconds_to_converge(entry.row), bool(entry.row["error"])))
            _, row, history = runs[len(runs) // 2]
            times = [entry.row["solve_seconds"] for entry in runs]
            found.setdefault(row["problem"], []).append(Standing(row, history, len(runs), min(times), max(times)))
        for ranking in found.values():
            ranking.sort(key=lambda one: (one.seconds, np.nan_to_num(one.row["gap"], nan=np.inf)))
        return found

    def __str__(self) -> str:
        blocks = []
        for problem, ranking in self.standings().items():
            shown = {"gap": ("gap", ".1e")} if is_convex(ranking) else _ENERGY_COLUMNS
            table = [("solver", "backend", "status", "iterations", *shown, "solve s", "set-up s", "compile s", "")]
            for row, *_ in ranking:
                numbers = [format(row[name], layout) for name, layout in shown.values()]
                numbers += [f"{row[name]:.4f}" for name in _TIMES[:3]]
                taken = row["device"].split()[:1] if row["backend"] == "auto" else []
                backend = ": ".join([row["backend"], *taken])
                cells = [row["solver"], backend, row["status"], str(row["iterations"]), *numbers, row["error"]]
                table.append(tuple("-" if cell == "nan" else cell for cell in cells))
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            blocks.append("\n".join([problem, *("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)]))
        return "\n\n".join(blocks)

    def write_csv(self, path: str | PathLike[str]) -> None:
        text = io.StringIO()
        names = list(self.rows[0])
        csv.writer(text).writerows([names, *([as_text(row[name]) for name in names] for row in self.rows)])
        with files.replacing(Path(path)) as file:
            file.write(text.getvalue().encode("utf-8-sig", "replace"))

    def write_html(self, path: str | PathLike[str]) -> None:
        from saddlery.comparing.report import report

        with files.replacing(Path(path)) as file:
            file.write(report(self).encode(errors="replace"))

    def write_hdf5(self, path: str | PathLike[str]) -> None:
        table = {name: _column(row[name] for row in self.rows) for name in self.rows[0]}
        tree = {
            "table": table,
            "keys": [entry.key for entry in self.entries],
            "history": history_columns([record for history in self.histories for record in history]),
            "history_row": np.repeat(np.arange(len(self.entries)), list(map(len, self.histories))),
        }
        with files.replacing(Path(path)) as file:
            archive.write(file, FORMAT, tree)

    @classmethod
    def read(cls, path: str | PathLike[str]) -> Self:
        """From the file of `write_hdf5`."""
        with archive.opened(Path(path), FORMAT) as stored:
            tree = archive.loaded(stored)
            entries = [Entry(key, {}, []) for key in tree["keys"]]
            tree["table"].setdefault("violation", np.zeros(len(entries)))
            for name, column in tree["table"].items():
                for entry, cell in zip(entries, column.tolist(), strict=True):
                    entry.row[name] = cell.decode() if isinstance(cell, bytes) else cell
            for place, record in zip(tree["history_row"], records(tree["history"]), strict=True):
                entries[place].history.append(record)
        return cls(entries)
