"""Measuring one row: the contestants take turns, and the least time of each counts."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from speed.cells import SPAWN, Call, Cell, Command, Timing
from speed.kinds import SIZES, USUAL, Feature, Study

WAYS = PYTHON, COMMAND = "Python", "command"

PATIENCE, HOPELESS = 4.0, 1.5
"""A backend is stopped once it has taken both so many seconds and so many times the best of its row."""

FAR_BEHIND = 2.0
"""A backend that takes both so many seconds and so many times `auto` on the usual input skips the larger one."""

LONGEST = 120.0
"""The limit while no backend of the row has finished."""

BEHIND = 1.2
"""`auto` aims to stay within this factor of the best backend."""

TURNS, ALLOWANCE, BENEFIT_OF_DOUBT = 10, 0.5, 4.0
"""A cell gets more turns while it has spent less than the allowance, or, if `auto` seems behind, the longer one."""


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """The result of a call in a new process."""
    with ProcessPoolExecutor(1, SPAWN) as pool:
        return pool.submit(work, *arguments).result()


def race(backends: Mapping[str, Cell], others: Mapping[Cell, float | None], turns: int, stoppable: bool = True) -> None:
    """`others` are the peers, each with the limit of its only turn, or None if it takes turns like a backend."""

    def best() -> Cell:
        return min(backends.values(), key=lambda cell: cell.timing.seconds)

    for cell in backends.values():
        seen = [other.spent for other in backends.values() if other.turns and other.timing.finished]
        limit = round(max(PATIENCE, HOPELESS * min(seen)), 1) if seen else LONGEST
        cell.take_turn(limit if stoppable else None)
    for cell, limit in others.items():
        cell.take_turn(limit)
    for _ in range(turns - 1):
        auto = backends["auto"]
        doubtful = (auto, best()) if auto.timing.seconds > BEHIND * best().timing.seconds else ()
        for cell in [*backends.values(), *(cell for cell, limit in others.items() if limit is None)]:
            is_owed = cell is auto and cell in doubtful and cell.turns == 1
            if cell.timing.finished and (is_owed or cell.spent < (BENEFIT_OF_DOUBT if cell in doubtful else ALLOWANCE)):
                cell.take_turn(None)


def _prepare(feature: Feature, sizes: Mapping[str, Any], seed: int, root: Path) -> dict[str, tuple[str, list[str]]]:
    """Write the inputs, and give each one's label and command."""
    (root / "warm-up").write_bytes(pickle.dumps(feature.make(feature.smallest, seed + 1)))
    prepared = {}
    for name, size in sizes.items():
        given = feature.make(size, seed)
        (folder := root / name).mkdir()
        (folder / "input").write_bytes(pickle.dumps(given))
        prepared[name] = given.label, feature.command(given, folder) if feature.command else []
    return prepared


def _calls(feature: Feature, size: str, folder: Path, quick: bool) -> dict[str, Timing]:
    path, warm_up = folder / "input", folder.parent / "warm-up"
    peers = {name: peer for name, peer in feature.peers.items() if quick or size in (peer.sizes or [size])}
    cells = {name: Call(partial(feature.call, backend=name), feature.score, path, warm_up) for name in feature.backends}
    cells |= {
        name: Call(peer.call, feature.score, path, None if peer.limit else warm_up) for name, peer in peers.items()
    }
    with ExitStack() as stack:
        for cell in cells.values():
            stack.callback(cell.close)
        for cell in cells.values():
            cell.wait_until_warm()
        others = {cells[name]: peer.limit for name, peer in peers.items()}
        race({name: cells[name] for name in feature.backends}, others, 1 if quick else TURNS, feature.stoppable)
        for name in "auto", *peers:
            cells[name].judge()
    return {name: cell.timing for name, cell in cells.items()}


def _commands(feature: Feature, arguments: list[str], folder: Path, quick: bool) -> dict[str, Timing]:
    cells = {name: Command([*arguments, "--backend", name], folder) for name in feature.backends}
    race(cells, {}, 1 if quick else TURNS)
    return {name: cell.timing for name, cell in cells.items()}


def _stored(timing: Timing) -> dict[str, Any]:
    """Without what is empty, and to four digits."""
    facts = vars(timing) | {"backend": timing.backend.partition(" ")[0], "seconds": not timing.error and timing.seconds}
    return {name: float(f"{fact:.4g}") if isinstance(fact, float) else fact for name, fact in facts.items() if fact}


def _row(label: str, cells: Mapping[str, Timing]) -> dict[str, Any]:
    return {"input": label, "cells": {name: _stored(timing) for name, timing in cells.items()}}


def without(feature: Feature, names: Sequence[str]) -> Feature:
    return replace(feature, backends=[name for name in feature.backends if name == "auto" or name not in names])


def measure(
    section: Feature | Study, sizes: Mapping[str, Any], ways: Sequence[str], seed: int, quick: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each row as it finishes, with its key within the section."""
    if isinstance(section, Study):
        for name, size in sizes.items():
            yield name, {"lines": apart(section.measure, size, seed)}
        return
    with tempfile.TemporaryDirectory() as root:
        for size, (label, arguments) in apart(_prepare, section, sizes, seed, Path(root)).items():
            folder, cells = Path(root, size), {}
            if PYTHON in ways:
                yield f"{size}/{PYTHON}", _row(label, cells := _calls(section, size, folder, quick))
            if size in SIZES:  # a backend that was stopped would only be stopped again
                section = without(section, [name for name, cell in cells.items() if cell.over])
            if COMMAND in ways and arguments:
                yield f"{size}/{COMMAND}", _row(label, _commands(section, arguments, folder, quick))
            if size == USUAL and cells:
                slow = max(FAR_BEHIND, FAR_BEHIND * cells["auto"].seconds)
                section = without(section, [name for name, cell in cells.items() if cell.seconds > slow])
