"""`auto` on GPUs that misbehave. Each case is a process of its own, as some of the mock drivers abort."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

pytestmark = pytest.mark.xdist_group("mock drivers")  # they share the driver's cache of compiled kernels

SCRIPT = """
import json, numpy as np
from saddlery import *
from saddlery import supervising
from saddlery.functions import Conjugate, GroupL2, SquaredL2
from saddlery.operators import GridDifferences
from saddlery_backends import preference

preference._GPU_ELEMENTS, seen = 0, []

def denoising(offset=0.0, scale=1.0):
    image = offset + scale * np.random.default_rng(0).random((60, 60))
    return SaddleProblem(SquaredL2(1, image), GridDifferences(image.shape), Conjugate(GroupL2(0.2 * scale)))

problem = denoising()
{}
again = solve(problem, backend="numpy", tol=1.0, start=result).history[0]
assert result.status == "converged" and np.allclose([again.primal, again.dual], [result.primal, result.dual], 1e-9, 0)
print(json.dumps([result.backend, seen]))
"""


class Ran(NamedTuple):
    backend: str
    seen: list
    said: str
    built: set


@pytest.fixture
def run(tmp_path):
    def run(gpus, code="result = solve(problem)", version="1"):
        """It has checked that the run converged, and that its bounds are true."""
        (log := tmp_path / "log").write_text("")
        settings = {"MOCK_GPUS": gpus, "MOCK_LOG": str(log), "MOCK_VERSION": version, "SADDLERY_CACHE": str(tmp_path)}
        settings["PYTHONPATH"] = str(Path(__file__).with_name("mock_driver"))
        command = [sys.executable, "-c", SCRIPT.format(code)]
        done = subprocess.run(command, env=os.environ | settings, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return Ran(*json.loads(done.stdout), done.stderr, set(log.read_text().splitlines()))

    return run


@pytest.mark.parametrize(
    ("gpu", "reason"),
    [
        ("cannot-build", "cannot-build is not used, as it failed its trial"),
        ("aborts", "aborts is not used, as its driver crashed"),
        ("aborts-when-listed", "OpenCL is not used, as its driver crashed"),
        ("miscompiles", "miscompiles is not used, as it gave a wrong answer for a template bank"),
    ],
)
def test_a_broken_driver_is_never_used(run, gpu, reason):
    ran = run(gpu)
    assert ran.backend == "native"
    assert reason in ran.said
    assert f"run {gpu}" not in ran.built


def test_the_best_gpu_that_works_is_taken_and_each_driver_is_tried_once(run):
    gpus = "mute,aborts,integrated,float32,sound"
    first, second, updated = run(gpus), run(gpus), run(gpus, version="2")
    assert first.backend == second.backend == "opencl (sound)"
    assert first.built == updated.built == {"trial aborts", "trial sound", "run sound"}
    assert second.built == {"run sound"}


def test_float32_gets_only_what_it_can_reach(run):
    assert run("float32").backend == "opencl (float32, float32)"
    assert run("float32", "result = solve(problem, tol=1e-7)").backend == "native"
    assert run("float32,integrated", "result = solve(problem, tol=1e-7)").backend == "opencl (integrated)"
    tighter = "solve(problem, checkpoint='run.h5'); result = resume('run.h5', tol=1e-7)"
    assert run("float32", tighter).backend == "native"
    for data in "offset=1e6", "scale=1e40":
        moved = run("float32", f"result = solve(problem := denoising({data}), max_iterations=3000)")
        assert moved.backend == "native after opencl (float32, float32)"


def test_a_fault_in_mid_run_moves_it_to_the_cpu(run):
    code = (
        "result = solve(problem, tol=1e-7, checkpoint='{}.h5', callback=lambda record: seen.append(record.iteration))"
    )
    restarted = run("fails-later", code.format("first") + "; assert resume('first.h5', backend='scipy').gap <= 1e-7")
    assert restarted.backend == "native after opencl (fails-later)"
    assert "OUT_OF_RESOURCES" in restarted.said
    assert restarted.seen.count(0) == 2

    kept = run(
        "fails-later", "supervising._BACKUP_INTERVAL = 0; supervising._BACKUP_SHARE = 1e9; " + code.format("next")
    )
    assert kept.backend == restarted.backend
    assert kept.seen.count(0) == 1


def test_a_move_never_sets_a_checkpoint_back(run):
    options = "checkpoint='run.h5', checkpoint_every=0, callback=lambda record: seen.append(record.iteration)"
    ran = run("fails-later", f"result = solve(problem, tol=1e-7, {options})")
    assert ran.backend == "native after opencl (fails-later)"
    assert ran.seen == sorted(ran.seen)


def test_a_device_that_goes_wrong_silently_is_found_out(run):
    ran = run("goes-blank", "result = solve(problem, tol=1e-7)")
    assert ran.backend == "native after opencl (goes-blank)"


def test_a_named_device_that_fails_is_not_swapped(run):
    code = """
try:
    solve(problem, backend="opencl", tol=1e-7)
except DeviceError as error:
    seen.append(str(error))
result = solve(problem, backend="native")
"""
    assert run("fails-later", code).seen[0].startswith("OpenCL cannot read a result on fails-later")
