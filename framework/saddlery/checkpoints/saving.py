"""Keeps a run's checkpoint up to date."""

import math
import os
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from saddlery import archive, files, registry
from saddlery.arrays import require_count, require_number, require_type
from saddlery.checkpoints.describing import described, described_problem, own_parts
from saddlery.checkpoints.states import snapshot_tree
from saddlery.errors import InputError
from saddlery.loop import Run
from saddlery.lowered import Point
from saddlery.result import Record, Status
from saddlery.sequel import Sequel

FORMAT = archive.Format("saddlery checkpoint", 1)

_LEAST_INTERVAL = 10.0
_MOST_WAITING_BYTES = 2**29
"""Kept iterates wait in memory for the next save. This many bring it forward."""


def history_columns(history: list[Record]) -> dict[str, Any]:
    return {name: np.array([record[k] for record in history]) for k, name in enumerate(Record._fields)}


class Saver:
    """The run loop's `Keeper` for one file, which the caller has claimed. `earlier` is the file that a run resumes."""

    def __init__(self, path: Path, every: float | None, keep_every: int | None, earlier: Path | None = None) -> None:
        if every is not None:
            require_number(every, "checkpoint_every")
        if keep_every is not None:
            require_count(keep_every, "keep_every")
        self.path, self._every, self._keep_every = path, every, keep_every
        self._earlier = earlier and earlier.resolve()
        if path != self._earlier and path.exists() and path.stat().st_size:
            raise InputError(f"{path} exists already; resume it, delete it or choose another checkpoint file")
        self.on_save: Callable[[dict[str, Any], list[Record]], None] | None = None
        """Gets the `snapshot_tree` and the history of each save."""
        self._waiting: dict[str, Any] = {}
        self._waiting_bytes, self._due, self._has_saved = 0, -math.inf, False

    def describe(self, run: Run, backend: str, automatic: bool, sequel: Sequel | None) -> None:
        """Take down all that stays the same during the run."""
        require_type(sequel, Sequel | None, "sequel", "a Sequel")
        process = psutil.Process()
        self._seen = run.history[-1].iteration if self._earlier else -1
        self._fixed: dict[str, Any] = {
            "saddlery": metadata.version("saddlery"),
            "process": {"id": process.pid, "started": process.create_time()},
            "problem": described_problem(run.lowered.problem),
            "solver": described(run.solver),
            "backend": {
                "request": backend,
                "plugin": registry.origin("backend", backend.partition(":")[0]),
                "automatic": automatic,
                "description": run.backends,
            },
            "options": asdict(run.stopping) | {"checkpoint_every": self._every, "keep_every": self._keep_every},
            "sequel": sequel and self._described_sequel(sequel),
        }
        if sequel and sequel.kind == "command" and (own := own_parts(self._fixed["problem"])):
            warnings.warn(
                f"`saddlery resume` will not be able to rebuild this run: no plugin offers {', '.join(own)} "
                "through the hook saddlery_functions or saddlery_operators",
                stacklevel=1,
            )

    def _described_sequel(self, sequel: Sequel) -> dict[str, Any]:
        registry.find(sequel.kind, sequel.name)
        out = sequel.out and sequel.out.resolve()
        if out and out.drive == self.path.drive:
            out = Path(os.path.relpath(out, self.path.parent))
        return sequel._asdict() | {"plugin": registry.origin(sequel.kind, sequel.name), "out": out and out.as_posix()}

    def __call__(self, run: Run, status: Status | None) -> None:
        self._keep_iterate(run)
        # The arrays of a first state are mostly equal and stored once, so later saves take longer.
        started, patience = time.perf_counter(), 200 if run.snapshot.state.iteration else 600
        if status is None and started < self._due and self._waiting_bytes < _MOST_WAITING_BYTES:
            return
        try:
            self._save(run, status)
        except (OSError, InputError) as error:
            if status is None and not self._has_saved:
                raise InputError(f"cannot save the checkpoint {self.path}: {error}") from error
            warnings.warn(f"{self.path} was not saved and is as it was before: {error}", stacklevel=1)
        now, self._waiting_bytes = time.perf_counter(), 0
        self._due = now + (max(_LEAST_INTERVAL, patience * (now - started)) if self._every is None else self._every)

    def _keep_iterate(self, run: Run) -> None:
        state, every = run.snapshot.state, self._keep_every
        if every and state.iteration // every > self._seen // every:
            point = run.solver.point(state)
            if isinstance(point, Point):
                x, v = map(run.lowered.backend.to_host, point[:2])
                point = {"x": x, "v": v, "support": point.support}
            self._waiting[str(state.iteration)] = point
            self._waiting_bytes += sum(array.nbytes for array in point.values() if array is not None)
        self._seen = state.iteration

    def _save(self, run: Run, status: Status | None) -> None:
        snapshot, history = snapshot_tree(run), run.history[: run.snapshot.checks]
        tree = self._fixed | {
            "status": status or "running",
            "saved": time.time(),
            "history": history_columns(history),
            **snapshot,
        }
        source = self._earlier if self._keep_every and self._earlier and self._earlier.exists() else None
        with files.replacing(self.path) as file, archive.opened(source, FORMAT) if source else nullcontext() as old:
            archive.write(file, FORMAT, tree | {"iterates": (old["iterates"] if old else {}) | self._waiting})
        self._earlier, self._waiting, self._has_saved = self.path, {}, True
        if self.on_save:
            self.on_save(snapshot, history)
