"""Registers the built-in backends. None is imported until it is chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from saddlery import BackendEntry, BackendUnavailableError, InputError, hookimpl

if TYPE_CHECKING:
    from saddlery import Backend, SaddleProblem
    from saddlery.operators import Operator
    from saddlery.solvers import Solver


def _refuse_device(name: str, device: str | None) -> None:
    if device is not None:
        raise InputError(f"the {name} backend has no devices, so {name}:{device} means nothing")


def _numpy(device: str | None) -> Backend:
    from saddlery_backends.numpy import NumpyBackend

    _refuse_device("numpy", device)
    return NumpyBackend()


def _scipy(device: str | None) -> Backend:
    from saddlery_backends.scipy import ScipyBackend

    _refuse_device("scipy", device)
    return ScipyBackend()


def _opencl(device: str | None) -> Backend:
    try:
        from saddlery_backends.opencl import OpenCLBackend
    except (ImportError, OSError) as error:
        raise BackendUnavailableError(f"the opencl backend cannot load PyOpenCL: {error}") from error
    return OpenCLBackend(device)


def _gains_from_kernels(operator: Operator) -> bool:
    """False for dense matrices, which BLAS does better, and for operators that would run on the host."""
    from saddlery.operators import GridDifferences, Matrix, Scaled, Stack, TemplateBank

    if isinstance(operator, Scaled):
        return _gains_from_kernels(operator.operator)
    if isinstance(operator, Stack):
        return all(map(_gains_from_kernels, operator.operators))
    if isinstance(operator, Matrix):
        return hasattr(operator.matrix, "nnz")
    return isinstance(operator, GridDifferences | TemplateBank)


def _opencl_preference(problem: SaddleProblem, solver: Solver[Any]) -> float:
    """Starting OpenCL takes some tenths of a second, which only a large problem earns back."""
    size = problem.K.input_size + problem.K.output_size
    large = size >= (1_000_000 if solver.name == "working-set" else 100_000)
    return 2.0 if large and _gains_from_kernels(problem.K) else 0.0


@hookimpl
def saddlery_backends() -> dict[str, BackendEntry]:
    return {
        "numpy": BackendEntry(_numpy),
        "scipy": BackendEntry(_scipy, lambda problem, solver: 1.0),
        "opencl": BackendEntry(_opencl, _opencl_preference),
    }
