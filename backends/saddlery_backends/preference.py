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


def _gains_from_kernels(operator: Operator) -> bool:
    """False for dense matrices, which BLAS does better, and for operators that would run on the host."""
    if isinstance(operator, Scaled):
        return _gains_from_kernels(operator.operator)
    if isinstance(operator, Stack):
        return all(map(_gains_from_kernels, operator.operators))
    if isinstance(operator, Matrix):
        return bool(sparse.issparse(operator.matrix))
    return isinstance(operator, Convolution | GridDifferences | TemplateBank | WindowDifferences)


def opencl_preference(problem: SaddleProblem, solver: Solver[Any]) -> float:
    """Starting OpenCL takes some tenths of a second, which only a large problem earns back."""
    K = problem.K
    sides = (problem.g, K.input_shape), (problem.h, K.output_shape)
    if any(f.grouped and shape[0] > LARGEST_GROUP for f, shape in sides) or not _gains_from_kernels(K):
        return 0.0
    if isinstance(solver, WorkingSet):  # a matrix's working set is small, whatever the matrix
        large = isinstance(K, TemplateBank) and K.input_size >= (6_000_000 if single_run.get() else 800_000)
    else:
        large = K.input_size + K.output_size >= (200_000 if single_run.get() else 100_000)
    return 2.0 if large else 0.0
