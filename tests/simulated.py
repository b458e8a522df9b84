"""Runs every kernel on Oclgrind, a simulated GPU: python tests/simulated.py /usr/lib/oclgrind/liboclgrind-rt-icd.so

It reports data races, barriers that only some work-items reach, and accesses outside a buffer. PoCL hides all three,
since it runs the work-items of a group in order. Every answer is also compared with NumPy's.
"""

import os
import re
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy import sparse

import saddlery
from saddlery import Lowered, SaddleProblem
from saddlery.functions import L1, Box, Conjugate, GroupL2, Linear, SquaredL2
from saddlery.operators import Convolution, GridDifferences, Matrix, Stack, TemplateBank, WindowDifferences
from saddlery.solvers.merged_rows import MergedRows
from saddlery_problems import covering_problem
from saddlery_problems.contours.halfdiscs import device_of, half_disc_distances

TEMPLATES = [np.ones((3, 4)), np.tri(5)]


def product(xp, first, second):
    return first * second


def steps(backend, problem, solver):
    with warnings.catch_warnings(action="ignore", category=saddlery.ConvergenceWarning):
        result = saddlery.solve(problem, solver, backend, max_iterations=3)
    return result.primal, result.dual, result.x, result.v


def answers(backend, width):
    """Named tuples of arrays. No random number depends on the backend."""
    random, shape = np.random.default_rng(0), (7, width)
    image, held = random.random(shape), np.zeros(1, int)
    operators = {
        "grid": GridDifferences(shape),
        "window": WindowDifferences(shape, [(0, 1), (2, -3)]),
        "convolution": Convolution(random.random((3, 5)), shape),
        "stack": Stack([GridDifferences(shape), Convolution(random.random((3, 3)), shape)]),
        "dense": Matrix(random.normal(size=(5, image.size)), shape),
        "sparse": Matrix(sparse.random_array((90, image.size), density=0.01, rng=random), shape),
    }
    for name, K in operators.items():
        h = Conjugate(GroupL2(0.1) if name == "grid" else L1(0.1))
        yield name, steps(backend, SaddleProblem(SquaredL2(centre=image), K, h), "halpern")
    yield "bank", steps(backend, covering_problem(image.round(), TEMPLATES, 1.0), "halpern")

    for name, templates in ("binary", TEMPLATES), ("soft", [random.random((3, 3))]):
        bank, v = TemplateBank(templates, shape), backend.asarray(image - 0.6)
        lowered = Lowered(SaddleProblem(Linear(0.5, 0, 1), bank, Box(-1.0, 1.0)), backend)
        prices = lowered.price(v, held)
        yield f"{name} pricing", (prices.conjugate, prices.scores.max())

        columns = random.permutation(bank.input_size)[None, :70]
        K, rows, x = lowered.restricted_K(columns), MergedRows.of(lowered, columns, v), random.random(columns.shape)
        painted = backend.to_host(rows.K.apply(backend.asarray(x))) @ backend.to_host(rows.v)
        found = K.apply(backend.asarray(x)), K.adjoint(v), rows.K.adjoint(rows.v), rows.spread(rows.v)
        found += (rows.K.adjoint(backend.run(product, rows.K.apply(backend.asarray(x)), rows.v)),)
        yield f"{name} working set", (painted, *map(backend.to_host, found))
    histograms = random.dirichlet([0.3] * 3, shape).transpose(2, 0, 1).astype(np.float32)
    yield "half discs", (np.float32(half_disc_distances(histograms, 3, device_of(backend))),)


def main(library, log):
    # Oclgrind 21.10 cannot run what `restrict` becomes in an inlined function.
    settings = {"DATA_RACES": "1", "BUILD_OPTIONS": "-Drestrict=", "LOG": str(log)}
    os.environ |= {f"OCLGRIND_{name}": value for name, value in settings.items()}
    os.environ |= {"OCL_ICD_VENDORS": library, "PYOPENCL_NO_CACHE": "1"}
    import pyopencl as cl

    from saddlery_backends.opencl import OpenCLBackend, device, memory

    def unpooled(self, size, shape):
        """The pool rounds sizes up, which would hide a small overrun."""
        return memory.DeviceArray(cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size), shape)

    memory.Memory.empty, launched = unpooled, set()
    for precision, group, width in ("double", 64, 259), ("single", 8, 37), ("double", 64, 5):
        backend = OpenCLBackend("oclgrind", precision, group)
        both = zip(answers(backend, width), answers(saddlery.create_backend("numpy"), width), strict=True)
        for (name, found), (_, expected) in both:
            for ours, theirs in zip(found, expected, strict=True):
                tolerance = 1e-4 if precision == "single" or np.result_type(ours) == np.float32 else 1e-9
                np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=name)
        launched |= {name for _, name in backend.device._kernels}
        print(f"{precision} precision, groups of {group}, {width} pixels wide: the answers agree", flush=True)
    sources = "".join(path.read_text() for path in Path(device.__file__).parent.glob("kernels/*.cl"))
    faults = [f"{name} was never run" for name in re.findall(r"kernel void (\w+)", sources) if name not in launched]
    return "\n".join(faults) + log.read_text()[:5000]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = main(sys.argv[1], Path(folder, "log"))
    print(report or "Oclgrind reports no fault.")
    sys.exit(bool(report))
