"""When `auto` prefers OpenCL. It is decided without importing PyOpenCL, and never by timing."""

from typing import Any

from scipy import sparse

from saddlery import SaddleProblem
from saddlery.hooks import single_run
from saddlery.operators import (
    Convolution,
    GridDifferences,
    Matrix,
    Operator,
    Scaled,
    Stack,
    TemplateBank,
    WindowDifferences,
)
from saddlery.solvers import Solver, WorkingSet

LARGEST_GROUP = 16
"""A formula on longer groups is not unrolled into a kernel, and runs on the host."""


def _gains_from_kernels(operator: Operator, most_runs: int) -> bool:
    """False where BLAS or an FFT does better, and for operators that would run on the host."""
    if isinstance(operator, Scaled):
        return _gains_from_kernels(operator.operator, most_runs)
    if isinstance(operator, Stack):
        return all(_gains_from_kernels(part, most_runs) for part in operator.operators)
    if isinstance(operator, Matrix):
        return bool(sparse.issparse(operator.matrix))
    if isinstance(operator, TemplateBank):  # a soft template has a run for each pixel
        return len(operator.runs.rows) <= most_runs * len(operator.templates)
    return isinstance(operator, Convolution | GridDifferences | WindowDifferences)


def _is_slow_on_the_host(operator: Operator) -> bool:
    if isinstance(operator, Scaled):
        return _is_slow_on_the_host(operator.operator)
    if isinstance(operator, Stack):
        return any(map(_is_slow_on_the_host, operator.operators))
    return not isinstance(operator, GridDifferences | WindowDifferences)


def opencl_preference(problem: SaddleProblem, solver: Solver[Any]) -> float:
    """Starting OpenCL takes some tenths of a second. A command must earn that back; a program pays it only once."""
    K, once = problem.K, single_run.get()
    if isinstance(solver, WorkingSet):  # a matrix's working set is small, whatever the matrix
        large, most_runs = isinstance(K, TemplateBank) and K.input_size >= (6_000_000 if once else 30_000), 900
    else:
        least = (70_000 if _is_slow_on_the_host(K) else 450_000) if once else 6_000
        large, most_runs = K.input_size + K.output_size >= least, 300
    sides = (problem.g, K.input_shape), (problem.h, K.output_shape)
    is_unrolled = not any(f.grouped and shape[0] > LARGEST_GROUP for f, shape in sides)
    return 2.0 if large and is_unrolled and _gains_from_kernels(K, most_runs) else 0.0
