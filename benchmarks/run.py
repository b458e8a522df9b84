"""Prints the tables of docs/performance.md. Run it with nothing else busy: python benchmarks/run.py"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import fft, sparse
from scipy.optimize import linprog
from skimage import data, transform

from saddlery import ConvergenceWarning, SaddleProblem, solve
from saddlery.functions import Conjugate, GroupL2, SquaredL2
from saddlery.operators import GridDifferences, TemplateBank
from saddlery_backends.opencl import OpenCLBackend
from saddlery_problems import cover
from scenes import Scene, make

TOLERANCES = {"small": 1e-4, "mid": 1e-4, "disks": 1e-4, "fish": 1e-4, "dense": 1e-3, "horse": 1e-3}
BACKENDS = "numpy", "scipy", "opencl"


def seconds(work: Callable[[], object], runs: int = 3) -> float:
    """The median, after one run that is not counted."""
    times = []
    for _ in range(runs + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def table(header: list[str], rows: Iterable[list[str]]) -> None:
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def sweep_seconds(scene: Scene) -> float:
    """One A x and one Aᵀv over all columns by float32 FFT on two threads."""
    bank = TemplateBank(scene.templates, scene.foreground.shape)
    height, width = bank.output_shape
    frame = [fft.next_fast_len(n + max(bank.reach), real=True) for n in bank.output_shape]
    spectra = fft.rfft2(bank.wrapped(frame).astype(np.float32))
    conjugates = spectra.conj()

    def sweep() -> None:
        x = fft.irfft2(fft.rfft2(scene.foreground, frame) * conjugates, frame, workers=2)[:, :height, :width]
        fft.irfft2((fft.rfft2(x, frame, workers=2) * spectra).sum(axis=0), frame)

    return seconds(sweep, 9)


def covering_row(name: str, seed: int) -> list[str]:
    scene = make(name, seed)
    run = partial(cover, scene.foreground, scene.templates, scene.mu, TOLERANCES[name])
    times = {backend: seconds(partial(run, backend=backend)) for backend in BACKENDS}
    covering = run()
    chosen = covering.result.backend.split()[0]
    size = f"{'x'.join(map(str, scene.foreground.shape))}, {len(scene.templates)}"
    auto = f"{chosen}, {times[chosen] / sweep_seconds(scene):.0f} sweeps"
    cells = [f"{times[backend]:.3f}" for backend in BACKENDS]
    return [name, size, f"{TOLERANCES[name]:.0e}", *cells, auto, f"{covering.excess:.2%}"]


def highs_seconds(scene: Scene) -> float:
    """On the foreground rows and the columns that can help, without the time to build the matrix."""
    f = scene.foreground.ravel().astype(float)
    A = TemplateBank(scene.templates, scene.foreground.shape).to_sparse()
    cost = scene.mu + A.T @ (1 - f)
    useful = cost < A.T @ f
    A, weights = A[:, useful].tocsr()[f > 0], f[f > 0]
    constraints = -sparse.hstack([A, sparse.eye_array(len(weights))], "csc")
    start = time.perf_counter()
    assert linprog(np.r_[cost[useful], weights], constraints, -np.ones(len(weights)), bounds=(0, 1)).success
    return time.perf_counter() - start


def solver_row(name: str, seed: int) -> list[str]:
    scene = make(name, seed)
    run = partial(cover, scene.foreground, scene.templates, scene.mu, TOLERANCES[name])
    times = [seconds(partial(run, solver=solver), 1) for solver in ("working-set", "halpern", "fpd")]
    return [name, *(f"{t:.3f}" for t in [*times, highs_seconds(scene)])]


def step_row(side: int) -> list[str]:
    image = transform.resize(data.camera(), (side, side)) + np.random.default_rng(0).normal(0, 0.1, (side, side))
    problem = SaddleProblem(SquaredL2(1, image), GridDifferences(image.shape), Conjugate(GroupL2(0.1)))
    cells = []
    for backend in "numpy", "opencl", OpenCLBackend(precision="single"):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            history = solve(problem, "halpern", backend, 0, max_iterations=160).history
        cells.append(f"{1e3 * (history[-1].seconds - history[1].seconds) / 120:.2f}")
    return [f"{side}x{side}", *cells]


def command_rows() -> Iterable[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(data.coins()).resize((3840, 3030)).save(Path(folder, "coins-12mp.jpg"))
        sample = "cover --sample coins"
        for arguments in "--help", sample, f"{sample} --backend opencl", "cover coins-12mp.jpg":
            command = [sys.executable, "-m", "saddlery", *arguments.split()]
            run = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            yield [f"`saddlery {arguments}`", f"{seconds(run):.2f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=212)
    seed = parser.parse_args().seed
    header = ["Scene", "Pixels, templates", "Gap", *BACKENDS, "`auto`", "0/1 above the bound"]
    table(header, (covering_row(name, seed) for name in TOLERANCES))
    table(["Scene", "working-set", "halpern", "fpd", "HiGHS"], (solver_row(n, seed) for n in ("small", "mid")))
    table(["Image", "numpy", "opencl", "opencl, single"], map(step_row, (256, 1024, 2048)))
    table(["Command", "Seconds"], command_rows())
