"""Kills runs at random moments and compares what they end with to unbroken runs: python tests/kills.py 100"""

import signal
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from skimage import data

from saddlery import SaddleProblem, create_problem, read_checkpoint, resume, solve
from saddlery.functions import Conjugate, GroupL2, SquaredL2
from saddlery.operators import GridDifferences
from saddlery_problems import covering_problem

CASES = {
    "working-set-scipy": ("horse", "working-set", "scipy", 3000),
    "working-set-native": ("horse", "working-set", "native", 3000),
    "halpern-native": ("denoising", "halpern", "native", 2400),
    "working-set-opencl": ("horse", "working-set", "opencl", 3000),
    "halpern-opencl": ("denoising", "halpern", "opencl", 2400),
    "accelerated-numpy": ("denoising", "accelerated", "numpy", 1000),
    "fpd-float32": ("figure4", "fpd", "opencl:float32", 1500),
    "nesterov-scipy": ("figure4", "nesterov", "scipy", 1500),
}


def problem_of(name):
    if name == "horse":
        disks = [np.hypot(*np.ogrid[-r : r + 1, -r : r + 1]) <= r for r in (2, 4, 7, 11)]
        return covering_problem(~data.horse()[::2, ::2], disks, 6)
    if name == "denoising":
        return SaddleProblem(SquaredL2(1, data.camera()[::4, ::4]), GridDifferences((128, 128)), Conjugate(GroupL2(40)))
    return create_problem(name)


def run(case, **options):
    name, solver, backend, iterations = CASES[case]
    return solve(problem_of(name), solver, backend, 0, max_iterations=iterations, **options)


def started(case, path):
    """A process that begins or resumes the run and saves at every check, once it has made its first save."""
    process = subprocess.Popen([sys.executable, __file__, case, path], stdout=subprocess.PIPE)
    with process.stdout:
        assert process.stdout.readline() == b"saved\n"
    return process


def assert_as_unbroken(result, whole):
    for name in "values", "v", "working_set":
        np.testing.assert_array_equal(getattr(result, name), getattr(whole, name))
    assert [r._replace(seconds=0) for r in result.history] == [r._replace(seconds=0) for r in whole.history]


def kill_repeatedly(case, count, folder, seed=0):
    """Each run is killed up to twice. Returns how many kills met a run that was going, and how many met a save."""
    random, whole, path = np.random.default_rng(seed), run(case), Path(folder, "run.h5")
    kills = in_saves = 0
    while kills < count:
        reached = 0
        for _ in range(min(2, count - kills)):
            process = started(case, path)
            time.sleep(random.uniform(0, min(whole.seconds / 2, 1)))
            process.kill()
            process.wait()
            saved = read_checkpoint(path)
            assert not saved.live
            assert saved.history[-1].iteration >= reached
            reached = saved.history[-1].iteration
            if saved.status != "running":
                break
            kills, in_saves = kills + 1, in_saves + Path(folder, ".run.h5.partial").exists()
        assert_as_unbroken(resume(path), whole)
        path.unlink()
        assert not list(Path(folder).iterdir())
    return kills, in_saves


def _child(case, path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    announce = cache(lambda: print("saved", flush=True))
    if Path(path).exists():
        resume(path, callback=lambda record: announce())
    else:
        run(case, checkpoint=path, checkpoint_every=0, callback=lambda record: announce())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if len(sys.argv) == 3:
        _child(*sys.argv[1:])
    else:
        for number, case in enumerate(CASES):
            with tempfile.TemporaryDirectory() as folder:
                share = len(range(number, int(sys.argv[1]), len(CASES)))
                print(case, "{} kills, {} of them during a save".format(*kill_repeatedly(case, share, folder, number)))
