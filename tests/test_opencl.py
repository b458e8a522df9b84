import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pyopencl as cl
import pytest

from every_kernel import faults_in_every_kernel
from saddlery import (
    BackendUnavailableError,
    DeviceError,
    InputError,
    Lowered,
    SaddleProblem,
    TooLargeError,
    create_backend,
    create_problem,
    solve,
)
from saddlery.arrays import frozen
from saddlery.functions import Conjugate, GroupL2, SquaredL2
from saddlery.lowered import scaled
from saddlery.operators import GridDifferences
from saddlery.solvers import FPD
from saddlery_backends.opencl import OpenCLBackend, device, devices


def large_problem():
    image = np.random.default_rng(0).random((400, 400))
    return SaddleProblem(SquaredL2(1, image), GridDifferences(image.shape), Conjugate(GroupL2(0.02)))


def test_an_iteration_is_two_kernels_and_no_transfer(monkeypatch):
    backend = create_backend("opencl")
    lowered, solver = Lowered(large_problem(), backend), FPD(check_every=10)
    state, launches, launch = solver.init(lowered), [], backend.device.launch
    monkeypatch.setattr(backend.device, "launch", lambda *arguments: launches.append(launch(*arguments)))
    monkeypatch.delattr(cl, "enqueue_copy")
    solver.step(lowered, state, 10)
    assert len(launches) == 20


@pytest.mark.parametrize(("precision", "group"), [("double", 1), ("double", 64), ("single", 8)])
def test_every_kernel_agrees_with_numpy_when_its_launches_are_cut_up(precision, group):
    backend = OpenCLBackend(precision=precision, group=group)
    assert not faults_in_every_kernel(backend)
    backend.device._most_work = 700
    assert not faults_in_every_kernel(backend)


def test_no_launch_holds_a_display_for_long():
    backend, sizes = OpenCLBackend(group=64), []
    backend.device._kernels["source", "name"] = lambda queue, size, group, global_offset: sizes.append(size)
    backend.device.launch("source", "name", (30, 1000, backend.device._most_work // 100, None))
    assert max(across // 64 * down for across, down in sizes) <= 100
    assert sum(across // 64 * down for across, down in sizes) == 30_000


@pytest.mark.parametrize("call", ["download", "copy", "part", "upload", "finish"])
def test_a_late_fault_is_a_device_error(call, monkeypatch):
    own = OpenCLBackend(group=8).device
    array = own.upload(np.zeros(4))
    monkeypatch.setattr(cl, "enqueue_copy", no_platform)
    monkeypatch.setattr(own, "_queue", Mock(finish=no_platform))
    arguments = {"download": [array], "copy": [array, 0, array], "part": [array, 1, (2,)], "upload": [[1.0]]}
    with pytest.raises(DeviceError, match="OpenCL cannot"):
        getattr(own, call)(*arguments.get(call, []))


def test_an_array_that_does_not_fit_is_too_large():
    with pytest.raises(TooLargeError, match="no room"):
        OpenCLBackend(group=8).device.empty((2**45,))


def test_first_use_from_several_threads_in_a_locale_that_is_not_utf8():
    code = """
from concurrent.futures import ThreadPoolExecutor
from saddlery import create_problem, solve
problem = create_problem("figure4")
with ThreadPoolExecutor(4) as threads:
    assert len(set(threads.map(lambda _: solve(problem, backend="opencl").primal, range(4)))) == 1
"""
    settings = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", code], env=settings, check=True)


def test_a_device_without_fp64_gives_a_true_certificate(monkeypatch):
    facts_of = devices.facts_of
    monkeypatch.setattr(devices, "facts_of", lambda one: facts_of(one)._replace(has_float64=False))
    sources, build = [], device._kernel
    monkeypatch.setattr(device, "_kernel", lambda *given: sources.append(given[1]) or build(*given))
    problem = create_problem("figure4")
    result = solve(problem, backend="opencl")
    again = solve(problem, backend="numpy", start=result)
    assert "float32" in result.backend
    assert (result.primal, result.dual) == pytest.approx((again.primal, again.dual), rel=1e-12)
    for source in sources:
        code = re.sub(r"#if DOUBLE.*?#else|//[^\n]*|REAL\([^)]*\)", "", source, flags=re.DOTALL)
        assert not re.search(r"double|\d\.\d", code)
    with pytest.raises(InputError, match="precision must be single"):
        OpenCLBackend(precision="double")


def test_choosing_a_device():
    first = devices.choose("0")
    assert create_backend(f"opencl:{first.name.upper()}").device.cl.name == first.name
    with pytest.raises(InputError, match="no OpenCL device matches 'abacus'; the devices are 0: "):
        create_backend("opencl:abacus")
    with pytest.raises(InputError, match="no OpenCL device matches '97'"):
        create_backend("opencl:97")


def no_platform(*arguments, **options):
    raise cl.LogicError("clGetPlatformIDs failed: PLATFORM_NOT_FOUND_KHR")


BREAKAGES = {
    "no driver": lambda patch: patch.setattr(cl, "get_platforms", no_platform),
    "no device": lambda patch: patch.setattr(cl, "get_platforms", list),
    "no compiler": lambda patch: patch.setattr(device, "_kernel", no_platform),
    "forked": lambda patch: patch.setattr(devices, "_first_process", lambda: -1),
    "no library": lambda patch: patch.setitem(sys.modules, "saddlery_backends.opencl", None),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_without_opencl_auto_works_and_the_name_is_refused(monkeypatch, breakage):
    BREAKAGES[breakage](monkeypatch)
    assert solve(large_problem(), tol=0.1).backend == "native"
    with pytest.raises(BackendUnavailableError):
        solve(large_problem(), backend="opencl")


def test_threads_do_not_share_kernels():
    def primal(seed):
        return solve(create_problem("figure4", seed), backend="opencl").primal

    expected = list(map(primal, range(6)))
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(primal, range(6))) == expected


def test_large_buffers_are_reused_only_once_they_are_let_go():
    backend, values = create_backend("opencl"), np.random.default_rng(0).random(600_000)
    kept = backend.run(scaled, backend.asarray(frozen(values.copy())), 2.0)  # the input is gone before the kernel runs
    view = backend.run(scaled, kept, 3.0)._replace(shape=(2, 300_000))
    for factor in range(30):
        backend.run(scaled, kept, factor)
        backend.asarray(np.zeros(550_000 + 20_000 * factor))
    np.testing.assert_array_equal(backend.to_host(kept), 2 * values)
    np.testing.assert_array_equal(backend.to_host(view).ravel(), 6 * values)


def test_an_image_with_more_rows_than_a_gpu_grid_has():
    image, backend = np.random.default_rng(0).random((70_000, 3)), OpenCLBackend(group=8)
    K = GridDifferences(image.shape)
    np.testing.assert_allclose(backend.to_host(backend.lower_operator(K).apply(backend.asarray(image))), K.apply(image))
