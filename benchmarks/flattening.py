"""`flatten` against a direct split Bregman solve of the same problem: python benchmarks/flattening.py [--pairs 60]

With --sizes it gives the time and peak memory of the commands on larger photographs. It needs the `cholmod` extra.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cvxopt
import numpy as np
from cvxopt import cholmod
from PIL import Image
from scipy import sparse
from skimage import data

from run import seconds, table
from saddlery import ConvergenceWarning, SaddleProblem
from saddlery.operators import WindowDifferences
from saddlery_problems.flattening import flatten, flattening_problem


def split_bregman(problem: SaddleProblem, penalty: float, power: float) -> Iterator[tuple[float, float]]:
    """The objective after each iteration, and the seconds so far without those spent on evaluating it.

    It splits d = M x, where M's rows are the differences times w^power; the paper's power is 1.
    All channels share one factorisation.
    """
    started, K = time.perf_counter(), problem.K
    f = np.ascontiguousarray(problem.g.centre.reshape(K.shape[0], -1).T)
    w = problem.h.function.weight.reshape(-1, 1)
    scale = (w / w.max()) ** power
    M = sparse.csr_array(WindowDifferences(K.shape[1:], K.offsets).to_sparse() * scale)
    reach = w / np.maximum(scale, 1e-300) / penalty
    lower = sparse.tril(sparse.eye_array(len(f)) + penalty * (M.T @ M), format="csc").tocoo()
    system = cvxopt.spmatrix(lower.data, lower.row.astype(int), lower.col.astype(int))
    factor = cholmod.symbolic(system)
    cholmod.numeric(system, factor)
    Mx, b = M @ f, np.zeros((len(w), f.shape[1]))
    while True:
        Mx += b
        np.clip(Mx, -reach, reach, out=b)  # d = shrink(M x + b), and b becomes what the shrinking took off
        Mx -= b
        Mx -= b
        x = cvxopt.matrix(f + penalty * (M.T @ Mx))
        cholmod.solve(factor, x)
        Mx = M @ np.asarray(x)
        paused = time.perf_counter()
        yield np.sum((x - f) ** 2) / 2 + penalty * np.sum(reach.T @ np.abs(Mx)), paused - started
        started += time.perf_counter() - paused


def race(problem: SaddleProblem, target: float, *settings: float, most: int = 400) -> list[tuple[float, float]]:
    """Up to the first iterate that is as good as `target`."""
    history = []
    for objective, spent in split_bregman(problem, *settings):
        history.append((objective, spent))
        if objective <= target or len(history) == most:
            return history
    raise AssertionError("split_bregman never ends")


def best_settings(image: np.ndarray, pairs: int) -> tuple[float, float]:
    """Those that need the fewest iterations on a central crop. The search is not timed."""
    crop = image[120:200, 200:280]
    problem, target = flattening_problem(crop, pairs=pairs), flatten(crop, pairs=pairs).result.primal
    best, fewest = (1.0, 1.0), 200
    for power in 0.5, 0, 1:
        for penalty in 16 / pairs * 2.0 ** np.array([0, 1, -1, 2, -2, 3, 4]):
            if (count := len(race(problem, target, penalty, power, most=fewest))) < fewest:
                best, fewest = (penalty, power), count
    return best


def against_bregman(image: np.ndarray, pairs: int) -> None:
    result, ours = flatten(image, pairs=pairs).result, seconds(lambda: flatten(image, pairs=pairs))
    settings = best_settings(image, pairs)
    history = race(flattening_problem(image, pairs=pairs), result.primal, *settings)
    print(f"penalty {settings[0]:.3g}, power {settings[1]}; the optimum is at least {result.dual:.3f}")
    # Its last iterate that is still worse than ours flatters it. The paper's code stops after four.
    fourth = history[3][0]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rough = partial(flatten, image, pairs=pairs, callback=lambda record: record.primal <= fourth)
        races = [(result, ours, len(history) - 1), (rough().result, seconds(rough), 4)]
    rows = []
    for own, own_seconds, count in races:
        objective, spent = history[count - 1]
        rows.append(
            [f"`flatten`, {own.backend.split()[0]}", str(own.iterations), f"{own.primal:.2f}", f"{own_seconds:.2f}", ""]
        )
        rows.append(["Split Bregman", str(count), f"{objective:.2f}", f"{spent:.1f}", f"{spent / own_seconds:.0f}"])
    table(["Method", "Iterations", "Objective", "Seconds", "Ratio"], rows)


def windows(image: np.ndarray) -> None:
    """How near the sparser windows come to the whole one, in grey levels of 255."""
    whole, rows = flatten(image, pairs=60).result, []
    for pairs in 4, 12:
        x = flatten(image, pairs=pairs).result.x
        rows.append([str(pairs), f"{255 * np.sqrt(np.mean((x - whole.x) ** 2)):.1f}"])
    rows.append(["the input", f"{np.sqrt(np.mean((np.moveaxis(image, 2, 0) - 255 * whole.x) ** 2)):.1f}"])
    table(["Pairs", "Root mean square distance from the answer for 60"], rows)


def measured(*arguments: str) -> str:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "saddlery", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB"


def sizes(backend: str) -> None:
    """An enlarged photograph with sensor noise, from a JPEG to the written files."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for width, height in (481, 321), (1024, 1024), (4000, 3000):
            pixels = np.asarray(Image.fromarray(data.coffee()).resize((width, height)))
            noise = np.random.default_rng(0).integers(0, 9, pixels.shape, np.uint8)
            Image.fromarray(np.minimum(pixels, 247) + noise).save(path := Path(folder, "photo.jpg"), quality=92)
            options = str(path), "--out", folder, "--backend", backend
            rows.append([f"{width} by {height}", *(measured(name, *options) for name in ("flatten", "intrinsic"))])
    table(["Pixels", "`saddlery flatten`", "`saddlery intrinsic`"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--image", type=Path, help="A photograph of about 481 by 321. By default, coffee.")
    parser.add_argument("--pairs", type=int, default=4)
    parser.add_argument("--sizes", action="store_true")
    parser.add_argument("--backend", default="auto", help="For --sizes.")
    given = parser.parse_args()
    if given.sizes:
        sizes(given.backend)
    else:
        photo = Image.open(given.image) if given.image else Image.fromarray(data.coffee()).resize((481, 321))
        against_bregman(np.asarray(photo), given.pairs)
        if given.pairs == 60:
            windows(np.asarray(photo))
