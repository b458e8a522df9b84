"""One contestant on one input, in a process of its own, so that its peak memory is its own.

On Linux a new process starts with its parent's peak. So the parent never holds an input, or runs anything itself.
"""

import json
import multiprocessing
import os
import pickle
import resource
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import saddlery
from speed.kinds import Outcome

BURST = 0.15
"""A turn repeats a short call for this long. That outlasts the spinning threads of the turn before."""

SPAWN = multiprocessing.get_context("spawn")


@dataclass
class Timing:
    """The least time so far. The other facts are those of the first call."""

    seconds: float = float("inf")
    over: bool = False
    peak: float = 0.0
    """In GB."""
    backend: str = ""
    note: str = ""
    error: str = ""

    @property
    def finished(self) -> bool:
        return not (self.over or self.error)


def _gigabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def _clocked(call: Callable[[Any], Outcome], given: Any) -> Outcome:
    started = time.perf_counter()
    outcome = call(given)
    return outcome if outcome.seconds is not None else outcome._replace(seconds=time.perf_counter() - started)


def _serve(pipe: Connection, call: Callable[[Any], Outcome], score: Any, path: Path, warm_up: Path | None) -> None:
    """Answers each request with a `Timing` or, once the turns are over, with the answer's score."""
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", saddlery.ConvergenceWarning)  # a run that stops short has no time to report
    try:
        started = call(pickle.loads(warm_up.read_bytes())).backend if warm_up else None
        with path.open("rb") as file:
            given = pickle.load(file)
        pipe.send(None)
        while pipe.recv() == "time":
            until, outcome = time.perf_counter() + BURST, None  # the last answer goes before the next is made
            outcome = _clocked(call, given)
            seconds, peak = outcome.seconds, _gigabytes(resource.getrusage(resource.RUSAGE_SELF))
            if started not in (None, outcome.backend) and seconds < 2.5:  # `auto` had to start another backend
                started, until = outcome.backend, time.perf_counter() + BURST
            while time.perf_counter() < until:
                seconds = min(seconds, _clocked(call, given).seconds)
            pipe.send(Timing(seconds, outcome.over, peak, outcome.backend, outcome.note))
        pipe.send(score(given, outcome.answer) if score else outcome.note)
    except Exception as error:
        pipe.send(Timing(error=f"{type(error).__name__}: {error}"))


class Cell:
    def __init__(self) -> None:
        self.timing, self.turns, self.spent = Timing(), 0, 0.0

    def _turn(self, limit: float | None) -> Timing:
        raise NotImplementedError

    def take_turn(self, limit: float | None) -> None:
        started = time.perf_counter()
        timing = self._turn(limit)
        if not self.turns or timing.error:
            self.timing = timing
        else:
            self.timing.seconds = min(self.timing.seconds, timing.seconds)
        self.turns, self.spent = self.turns + 1, self.spent + time.perf_counter() - started


class Call(Cell):
    """A Python call. Its process starts at once, and stays for later turns."""

    def __init__(self, call: Callable[[Any], Outcome], score: Any, path: Path, warm_up: Path | None) -> None:
        super().__init__()
        self._pipe, other_end = SPAWN.Pipe()
        self._process = SPAWN.Process(target=_serve, args=(other_end, call, score, path, warm_up), daemon=True)
        self._process.start()
        other_end.close()

    def _reply(self) -> Any:
        try:
            return self._pipe.recv()
        except EOFError:
            return Timing(error="the process died")

    def wait_until_warm(self) -> None:
        self.timing = self._reply() or self.timing

    def _turn(self, limit: float | None) -> Timing:
        if self.timing.error:
            return self.timing
        self._pipe.send("time")
        if self._pipe.poll(limit):
            return self._reply()
        self.close()
        return Timing(limit, over=True)

    def judge(self) -> None:
        """Note how good the last answer is."""
        if self.timing.finished:
            self._pipe.send("score")
            reply = self._reply()
            self.timing = reply if isinstance(reply, Timing) else Timing(**vars(self.timing) | {"note": reply})

    def close(self) -> None:
        self._process.kill()
        self._process.join()


class Command(Cell):
    """`saddlery ...`, from its start to its exit."""

    def __init__(self, arguments: list[str], folder: Path) -> None:
        super().__init__()
        self._arguments = [sys.executable, "-m", "saddlery", *arguments, "--json", "--out", str(folder / "out")]
        self._folder = folder

    def _turn(self, limit: float | None) -> Timing:
        summary, errors = self._folder / "summary", self._folder / "errors"
        with summary.open("w") as out, errors.open("w") as err:
            started = time.perf_counter()
            process = subprocess.Popen(self._arguments, stdout=out, stderr=err)
        timer = threading.Timer(limit or threading.TIMEOUT_MAX, process.kill)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            timer.cancel()
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if limit and seconds >= limit:
            return Timing(limit, over=True)
        if process.returncode:
            return Timing(error=f"exit status {process.returncode}: {errors.read_text().strip()[-200:]}")
        return Timing(seconds, peak=_gigabytes(usage), backend=json.loads(summary.read_text()).get("backend", ""))
