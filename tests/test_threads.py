import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import MagicMock

import numpy as np
import pytest
from skimage import data

import saddlery_problems as tools
from saddlery import InputError, create_problem, solve, threads
from saddlery.threads import in_threads, thread_count

PHOTO = data.astronaut()[::3, ::3]
MASK = data.coins() > 110
DISCS = [np.hypot(*np.ogrid[-r : r + 1, -r : r + 1]) <= r for r in (16, 20, 26)]

JOBS = {
    "cover": lambda: tools.cover(MASK, DISCS, 80, 1e-3).relaxed.v,
    "cover on scipy": lambda: tools.cover(MASK, DISCS, 80, 1e-2, backend="scipy").relaxed.v,
    "objects": lambda: tools.find_objects(data.coins()).labels,
    "denoising": lambda: solve(create_problem("denoising", data.camera() / 255, 0.1)).x,
    "flatten": lambda: tools.flatten(PHOTO).result.x,
    "contours": lambda: tools.hierarchy(PHOTO).labels(),
}


@pytest.mark.parametrize("job", JOBS)
def test_results_do_not_depend_on_the_number_of_threads(job, monkeypatch):
    answers = set()
    for count in "125":
        monkeypatch.setenv("SADDLERY_THREADS", count)
        answers.add(JOBS[job]().tobytes())
    assert len(answers) == 1


def printed(code, **settings):
    plain = {name: value for name, value in os.environ.items() if not name.endswith("_THREADS")}
    run = subprocess.run(
        [sys.executable, "-c", code], env=plain | settings, capture_output=True, text=True, timeout=120
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@pytest.mark.parametrize("share", ["SADDLERY_THREADS", "SLURM_CPUS_PER_TASK"])
def test_one_thread_holds_for_kernels_pools_and_libraries(share):
    """NumPy's BLAS is loaded before the limit is known, and scikit-learn's OpenMP after."""
    code = """
import numpy, psutil, skimage.data, threadpoolctl
from saddlery_problems import find_objects, hierarchy
before = psutil.Process().num_threads()
print(find_objects(skimage.data.coins()).result.backend)
hierarchy(skimage.data.astronaut())
import sklearn.cluster
print(psutil.Process().num_threads() <= before, max(one["num_threads"] for one in threadpoolctl.threadpool_info()))
"""
    assert printed(code, **{share: "1"}) == ["native", "True", "1"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="Linux only")
def test_it_keeps_to_the_cores_that_it_may_use():
    code = """
import os, saddlery.threads
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(saddlery.threads.thread_count())
"""
    assert printed(code) == ["1"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_it_works_after_a_fork():
    code = """
import multiprocessing, psutil, skimage.data, saddlery_problems as tools
def job(_=None):
    found = tools.find_objects(skimage.data.coins()).result
    return found.backend, found.primal, psutil.Process().num_threads() > 2
first = job()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(*first[::2], pool.map(job, range(3)) == [first] * 3)
"""
    assert printed(code, SADDLERY_THREADS="3") == ["native", "True", "True"]


def test_workers_divide_the_threads_and_a_lone_one_has_its_machine():
    code = """
import loky
from distributed import Client
from saddlery.cluster import crew
from saddlery.threads import thread_count
with crew(workers=2) as local:
    print(*[count for _, count in local.outcomes([thread_count])])
"""
    assert printed(code, SADDLERY_THREADS="6") == ["3"]
    lone = """
with Client(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as client:
    with crew(scheduler=client) as own:
        print(list(own.outcomes([thread_count])) == [(0, loky.cpu_count())])
"""
    assert printed(code.partition("with crew")[0] + lone) == ["True"]


def test_workers_leave_the_callers_environment_as_it_was():
    code = """
import os
from saddlery.cluster import crew
before = dict(os.environ)
with crew(workers=1):
    pass
print(*[name for name in {*before, *os.environ} if before.get(name) != os.environ.get(name)])
"""
    assert printed(code, SADDLERY_THREADS="256", MKL_NUM_THREADS="3") == []


@pytest.mark.parametrize("setting", ["0", "-2", "two", "1.5", "257"])
def test_a_bad_setting_is_named(setting, monkeypatch):
    monkeypatch.setenv("SADDLERY_THREADS", setting)
    with pytest.raises(InputError, match=f"SADDLERY_THREADS must be a whole number from 1 to 256; got '{setting}'"):
        solve(create_problem("figure4"))


def test_tasks_divide_the_threads_among_them(monkeypatch):
    monkeypatch.setenv("SADDLERY_THREADS", "6")
    together = threading.Barrier(2, timeout=30)
    assert in_threads(lambda item: (item, together.wait() >= 0, thread_count()), "ab") == [
        ("a", True, 3),
        ("b", True, 3),
    ]
    assert thread_count() == 6


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_in_any_thread_is_raised(failing):
    together = threading.Barrier(2, timeout=30)

    def task(item):
        together.wait()
        return 1 / (item != failing)

    with pytest.raises(ZeroDivisionError):
        in_threads(task, range(2))


def test_only_the_main_thread_limits_the_libraries_threads(monkeypatch):
    def limit():
        with threads.single_threaded():
            pass

    monkeypatch.setattr(threads, "_libraries", libraries := MagicMock())
    with ThreadPoolExecutor(1) as other:
        other.submit(limit).result()
    libraries.assert_not_called()
    limit()
    libraries().limit.assert_called_once_with(limits=1)
