"""The OpenCL devices that are installed, and finding one by a user's words."""

import os
import threading
from contextlib import suppress
from functools import cache

import pyopencl as cl

from saddlery import BackendUnavailableError, InputError
from saddlery_backends.gpus import Facts

DRIVER = threading.RLock()
"""Drivers and PyOpenCL set themselves up on first use, and not all of that is safe from several threads."""


@cache
def _first_process() -> int:
    return os.getpid()


def _answers(device: cl.Device) -> bool:
    with suppress(cl.Error):
        return bool(facts_of(device))
    return False


def installed() -> list[cl.Device]:
    """A platform or a device that cannot be queried is left out, and hides no other."""
    if _first_process() != os.getpid():  # the driver's threads are gone, so any kernel would hang
        raise BackendUnavailableError("OpenCL cannot be used after a fork; start worker processes with 'spawn'")
    devices: list[cl.Device] = []
    with DRIVER, suppress(cl.Error):
        for platform in cl.get_platforms():
            with suppress(cl.Error):
                devices += filter(_answers, platform.get_devices())
    return devices


def facts_of(device: cl.Device) -> Facts:
    """A simulator claims to be every kind at once, and counts as a CPU."""
    kind = "cpu" if device.type & cl.device_type.CPU else "gpu" if device.type & cl.device_type.GPU else "other"
    is_discrete = kind == "gpu"
    with suppress(cl.Error):  # deprecated since OpenCL 2.0
        is_discrete &= not device.host_unified_memory
    names = device.name.strip(), device.platform.name, device.driver_version
    return Facts(kind, *names, is_discrete, "cl_khr_fp64" in device.extensions, device.global_mem_size)


def listed() -> dict[str, str]:
    return {str(number): facts_of(device).label for number, device in enumerate(installed())}


def _matches(wanted: str, label: str) -> bool:
    if wanted in ("gpu", "cpu"):
        return label.startswith(wanted)
    return wanted in label and not (wanted.isdecimal() and len(wanted) < 3)


def choose(wanted: str | None) -> cl.Device:
    """By number, kind or part of the name; the best, if several match."""
    if not (devices := installed()):
        raise BackendUnavailableError(
            "no OpenCL device was found; install your GPU's driver, or use backend native, which needs none"
        )
    if wanted is not None and wanted.isdecimal() and int(wanted) < len(devices):
        return devices[int(wanted)]
    matches = [one for one in devices if wanted is None or _matches(wanted.lower(), facts_of(one).label.lower())]
    if not matches:
        choices = "; ".join(f"{number}: {label}" for number, label in listed().items())
        raise InputError(f"no OpenCL device matches {wanted!r}; the devices are {choices}")
    return max(matches, key=lambda device: facts_of(device).rank)
