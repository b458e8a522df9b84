"""What checkpoints at the default interval cost on runs of a minute: python benchmarks/checkpoints.py"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from skimage import data, transform

from run import table
from saddlery import SaddleProblem, create_problem, solve
from saddlery.checkpoints.saving import Saver
from saddlery_problems import covering_problem
from scenes import make


class Stopwatch:
    """Adds up the time inside the saver. Two runs of a minute differ by more than that on a noisy machine."""

    def __init__(self) -> None:
        self.seconds = 0.0
        for name in "describe", "__call__":
            setattr(Saver, name, self._timed(getattr(Saver, name)))

    def _timed(self, method):
        def timed(*arguments):
            started = time.perf_counter()
            method(*arguments)
            self.seconds += time.perf_counter() - started

        return timed


def row(name: str, problem: SaddleProblem, solver: str, watch: Stopwatch) -> list[str]:
    with tempfile.TemporaryDirectory(dir=".") as folder, warnings.catch_warnings(action="ignore"):
        path, watch.seconds = Path(folder, "run.h5"), 0.0
        result = solve(problem, solver, tol=0, max_iterations=10**9, time_limit=60, checkpoint=path)
        size, share = path.stat().st_size / 1e6, watch.seconds / (result.seconds - watch.seconds)
    return [name, solver, f"{result.seconds:.0f}", f"{size:.1f}", f"{share:.2%}"]


def denoising(side: int) -> SaddleProblem:
    image = transform.resize(data.camera(), (side, side)) + np.random.default_rng(0).normal(0, 0.1, (side, side))
    return create_problem("denoising", image, 0.3)


if __name__ == "__main__":
    scene, watch = make("dense", 212), Stopwatch()
    cases = [
        ("Figure 4", create_problem("figure4"), "nesterov"),
        ("dense", covering_problem(scene.foreground, scene.templates, scene.mu), "working-set"),
        ("Denoising, 1024x1024", denoising(1024), "halpern"),
        ("Denoising, 2048x2048", denoising(2048), "halpern"),
    ]
    table(["Problem", "Solver", "Seconds", "File, MB", "Cost"], (row(*case, watch) for case in cases))
