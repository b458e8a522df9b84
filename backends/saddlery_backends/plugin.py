"""Registers the built-in backends. None is imported until it is chosen."""

from __future__ import annotations

from typing import TYPE_CHECKING

from saddlery import BackendEntry, BackendUnavailableError, InputError, hookimpl

if TYPE_CHECKING:
    from saddlery import Backend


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


def _native(device: str | None) -> Backend:
    from saddlery_backends.native import NativeBackend

    _refuse_device("native", device)
    return NativeBackend()


def _opencl(device: str | None) -> Backend:
    try:
        from saddlery_backends.opencl import OpenCLBackend
    except (ImportError, OSError) as error:
        raise BackendUnavailableError(f"the opencl backend cannot load PyOpenCL: {error}") from error
    wanted, _, last = (device or "").rpartition(":")
    return OpenCLBackend(wanted or None, "single") if last == "float32" else OpenCLBackend(device)


def _trusted_gpu(tol: float) -> Backend:
    from saddlery_backends.gpus import trusted_gpu

    return trusted_gpu(tol)


def _opencl_devices() -> dict[str, str]:
    from saddlery_backends.opencl.devices import listed

    return listed()


@hookimpl
def saddlery_backends() -> dict[str, BackendEntry]:
    from saddlery_backends.preference import native_preference, opencl_preference

    return {
        "numpy": BackendEntry(_numpy),
        "scipy": BackendEntry(_scipy, lambda problem, solver: 1.0),
        "native": BackendEntry(_native, native_preference),
        "opencl": BackendEntry(_opencl, opencl_preference, _opencl_devices, _trusted_gpu),
    }
