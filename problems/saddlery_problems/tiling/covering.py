"""`cover_tiles`: hand out the tasks, sum the certificate, and mend wider until the gap closes."""

import json
import logging
import math
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from os import PathLike
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from saddlery import ConvergenceWarning, InputError, Status, archive, files
from saddlery.arrays import Floats, Indices
from saddlery.cluster import Crew, crew
from saddlery.limits import TOLERANCE
from saddlery.result import SUCCESSES, relative_gap
from saddlery_problems import limits
from saddlery_problems.covering.model import problem_on
from saddlery_problems.covering.solution import excess_over
from saddlery_problems.tiling.layout import Box, Layout
from saddlery_problems.tiling.patches import Patch, state_in, touching
from saddlery_problems.tiling.sources import Source
from saddlery_problems.tiling.tasks import DEFAULT_TOL, Tiling

_TILE, _LEAST_TILE = 1536, 32
"""The default side in pixels, and the least in units of the templates' reach."""
_HALF_WIDTHS = 4, 6, 9, 13
"""Of the strips in each pass, in reaches, as far as the tiles have room."""
_NEGLIGIBLE = 1e-9
"""A difference of two objective values that is only rounding."""


@dataclass(frozen=True, eq=False)
class TiledCovering:
    """As a `Covering` with its `relaxed` part, for the whole image."""

    placements: Indices = field(repr=False)
    objective: float
    support: Indices = field(repr=False)
    x: Floats = field(repr=False)
    primal: float
    dual: float
    tol: float
    """The one that was given, or the mean of the tiles' own, weighted by their shares of `primal`."""
    tiles: int
    passes: int
    """How often the seams were mended."""
    seconds: float
    _patches: list[Patch] = field(repr=False)

    @property
    def gap(self) -> float:
        return relative_gap(self.primal, self.dual)

    @property
    def excess(self) -> float:
        return excess_over(self.dual, self.objective, _NEGLIGIBLE)

    @property
    def status(self) -> Status:
        if self.gap <= self.tol:
            return Status.CONVERGED
        return Status.ZERO if max(self.primal, -self.dual) <= _NEGLIGIBLE else Status.STALLED

    def v(self, top: int, left: int, bottom: int, right: int) -> Floats:
        """A window of the dual point, read from the run's folder."""
        return state_in(self._patches, Box(top, left, bottom, right)).v


class _Rounds:
    def __init__(self, tiling: Tiling, folder: Path, hands: Crew, progress: bool) -> None:
        self._tiling, self._folder, self._hands, self._progress = tiling, folder, hands, progress
        self.patches: list[Patch] = []

    def _all[T](self, label: str, tasks: Sequence[Callable[[], T]]) -> list[T]:
        results, hidden = {}, None if self._progress else True
        with closing(self._hands.outcomes(tasks)) as outcomes:
            for place, result in tqdm(outcomes, label, len(tasks), leave=False, disable=hidden):
                if isinstance(result, Exception):
                    raise result
                results[place] = result
        return [results[place] for place in range(len(tasks))]

    def _under(self, box: Box) -> list[Patch]:
        return touching(self.patches, box.grown(3 * self._tiling.reach + 4))

    def add(self, label: str, boxes: list[Box]) -> None:
        """Cover or mend those of the boxes that no earlier run has."""
        new = [Patch(box, self._folder / f"{len(self.patches) + k}.h5") for k, box in enumerate(boxes)]
        due = [patch for patch in new if not patch.path.exists()]
        if done := len(new) - len(due):
            logging.getLogger("saddlery").info("Of the %s, %d of %d are done already.", label, done, len(new))
        if self.patches:
            self._all(label, [partial(self._tiling.mend, patch, self._under(patch.box)) for patch in due])
        else:
            self._all(label, [partial(self._tiling.cover, patch) for patch in due])
        self.patches += new

    def judged(self, tiles: list[Box], passes: int, started: float) -> TiledCovering:
        terms = self._all("certificate", [partial(self._tiling.terms, tile, self._under(tile)) for tile in tiles])
        *values, tols, states = zip(*terms, strict=True)
        primal, dual, objective = map(math.fsum, values)
        tol = float(np.clip(np.dot(tols, values[0]) / (primal or 1), min(tols), max(tols)))
        support, x, chosen, _ = map(np.concatenate, zip(*states, strict=True))
        facts = tol, len(tiles), passes, perf_counter() - started
        return TiledCovering(np.unique(chosen, axis=0), objective, support, x, primal, dual, *facts, list(self.patches))


def _claim(folder: Path, identity: Any) -> None:
    """A folder serves one problem."""
    text, record = json.dumps(archive.map_arrays(archive.listing, identity)), folder / "run.json"
    if record.exists() and record.read_text() == text:
        return
    if record.exists() or any(folder.glob("*.h5")):
        raise InputError(f"{folder} holds the tiles of another image or other settings; delete it or choose another")
    with files.replacing(record) as file:
        file.write(text.encode())


def cover_tiles(
    foreground: str | PathLike[str],
    templates: Iterable[ArrayLike],
    mu: float,
    folder: str | PathLike[str],
    tol: float | None = DEFAULT_TOL,
    *,
    levels: tuple[float, float] = (0.0, 1.0),
    channel: int | str | None = None,
    page: int | None = None,
    time: int | None = None,
    series: int | None = None,
    rows: int | None = None,
    tile: int | None = None,
    backend: str = "auto",
    workers: int | None = None,
    scheduler: Any = None,
    progress: bool = False,
) -> TiledCovering:
    """`cover` for an image file of any size. Call it again to go on after a stop.

    Args:
        folder: For the finished tasks, about 5 bytes a pixel. Every worker must see it and the image by these paths.
        tol: The gap to reach. With None each tile takes the default of `find_objects`, as the command does.
        levels: The file's values for the background and for the objects. Between them the foreground is soft.
        channel, page, time, series: As for `read_picture`. They must come down to one plane.
        rows: Resample the foreground to so many rows, to make its pixels square. The result then counts in those.
        tile: The longest side of a tile. A worker needs about 300 bytes for each of its pixels.
        workers, scheduler: This many local processes, or a Dask cluster's address or `Client`.
    """
    started = perf_counter()
    if tol is not None:
        TOLERANCE.require(tol, "tol")
    choices = {"channel": channel, "page": page, "time": time, "series": series}
    if rows is not None and not (isinstance(rows, int) and rows > 0):
        raise InputError(f"rows must be a whole number above 0; got {rows!r}")
    source = replace(Source.of(Path(foreground).resolve(), **choices).with_levels(levels), rows=rows)
    checked = problem_on(np.zeros((1, 1)), templates, mu).K.arguments()["templates"]
    tiling = Tiling(source, source.extent, checked, float(mu), None if tol is None else float(tol), backend)
    reach = max(tiling.reach, 2)
    tile = max(_TILE, 2 * _LEAST_TILE * reach) if tile is None else tile
    limits.TILE.require(tile, "tile")
    if (layout := Layout(tiling.whole.shape, tile)).shortest < _LEAST_TILE * reach and len(layout.tiles) > 1:
        raise InputError(
            f"these templates need tiles of {_LEAST_TILE * reach} pixels, but a limit of {tile} cuts this image evenly "
            f"into tiles of {layout.shortest}; a limit of {2 * _LEAST_TILE * reach} or more suits any image"
        )
    with files.claimed((folder := Path(folder).resolve()) / "run.json"), crew(workers, scheduler) as hands:
        _claim(folder, [source.stamp(), tiling.whole, checked, tiling.mu, tiling.tol, tile])
        rounds = _Rounds(tiling, folder, hands, progress)
        rounds.add("tiles", layout.tiles)
        for passes, width in enumerate(_HALF_WIDTHS, 1):
            # Boxes that are mended together lie over two reaches apart, so that no template touches two of them.
            half = min(width * reach, layout.shortest // 4 - 2 * reach)
            rounds.add("seams", layout.strips(half, half + 2 * reach + 1))
            rounds.add("crossings", layout.crossings(2 * half + 2 * reach))
            if (found := rounds.judged(layout.tiles, passes, started)).status in SUCCESSES:
                return found
    message = f"after {passes} passes over the seams the gap is {found.gap:.2g}, above {found.tol:g}: take larger tiles"
    warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return found
