"""Registers the backend "array-api:LIBRARY", or "array-api:LIBRARY:DEVICE"."""

from importlib.util import find_spec

import saddlery

MODULES = {"cupy": "cupy", "torch": "torch", "jax": "jax.numpy", "strict": "array_api_strict", "numpy": "numpy"}
"""The libraries by name, in order of preference."""


def _installed() -> dict[str, str]:
    return {name: f"the module {module}" for name, module in MODULES.items() if find_spec(module.partition(".")[0])}


def _create(wanted: str | None) -> "saddlery.Backend":
    from saddlery_array_api.backend import ArrayApiBackend

    library, _, device = (wanted or next(iter(_installed()))).partition(":")
    return ArrayApiBackend(library, device or None)


@saddlery.hookimpl
def saddlery_backends() -> dict[str, saddlery.BackendEntry]:
    return {"array-api": saddlery.BackendEntry(_create, devices=_installed)}
