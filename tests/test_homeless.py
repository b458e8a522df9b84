"""A user who has no home to write in. For Numba, see test_jit.py."""

import os
import subprocess
import sys


def test_opencl_builds_without_its_caches(tmp_path):
    (blocked := tmp_path / "home").touch()  # a file blocks the way, even for root
    settings = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "SADDLERY_CACHE"], str(blocked))
    code = "from saddlery import *; print(solve(create_problem('figure4'), 'fpd', 'opencl', tol=0.5).status)"
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], env=settings, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "converged\n"), done.stderr
