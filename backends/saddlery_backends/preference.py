"""When `auto` prefers compiled kernels. It goes by the problem alone, and never by timing."""

from typing import Any

from scipy import sparse

from saddlery import SaddleProblem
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

_NATIVE_COLUMNS, _NATIVE_ELEMENTS = 30_000, 500
"""Of a template bank under `working-set`, and otherwise of x and v. Below them `scipy` is as quick."""
_GPU_COLUMNS, _GPU_ELEMENTS = 30_000_000, 2_000_000
"""Starting a GPU takes some tenths of a second, so it gets what would take `native` longer than that."""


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


def _suits_kernels(problem: SaddleProblem, solver: Solver[Any], least_columns: int, least_elements: int) -> bool:
    K = problem.K
    if isinstance(solver, WorkingSet):  # a matrix's working set is small, whatever the matrix
        is_large, most_runs = isinstance(K, TemplateBank) and K.input_size >= least_columns, 900
    else:
        is_large, most_runs = K.input_size + K.output_size >= least_elements, 300
    sides = (problem.g, K.input_shape), (problem.h, K.output_shape)
    is_unrolled = not any(f.grouped and shape[0] > LARGEST_GROUP for f, shape in sides)
    return is_large and is_unrolled and _gains_from_kernels(K, most_runs)


def native_preference(problem: SaddleProblem, solver: Solver[Any]) -> float:
    return 2.0 if _suits_kernels(problem, solver, _NATIVE_COLUMNS, _NATIVE_ELEMENTS) else 0.0


def opencl_preference(problem: SaddleProblem, solver: Solver[Any]) -> float:
    return 3.0 if _suits_kernels(problem, solver, _GPU_COLUMNS, _GPU_ELEMENTS) else 0.0
