"""The kernels' backend on an OpenCL device."""

from functools import cached_property
from typing import Any, Literal

import numpy as np

from saddlery import Backend, InputError, TooLargeError
from saddlery.arrays import require_memory
from saddlery.choosing import host_backend
from saddlery.lowered import scaled
from saddlery.operators import Operator
from saddlery_backends.kernels.backend import KernelBackend
from saddlery_backends.opencl import devices
from saddlery_backends.opencl.device import OpenCLDevice


class OpenCLBackend(KernelBackend):
    """Runs on any vendor's GPU, or on another device that has an OpenCL driver.

    Args:
        wanted: "gpu", "cpu", a device's number or a part of its name. By default, the best GPU if there is one.
        precision: Of the iterations; "double" where the device has it. With "single", certificates are
            evaluated on the host in float64, and gaps below about 1e-6 may be out of reach.
        group: Work-items in a work-group, a power of two. By default 1 on a CPU and 64 elsewhere.
    """

    name = "opencl"
    is_on_host = False
    device: OpenCLDevice

    def __init__(
        self,
        wanted: str | None = None,
        precision: Literal["single", "double"] | None = None,
        group: int | None = None,
    ) -> None:
        chosen = devices.choose(wanted)
        offered = ("single", "double") if devices.facts_of(chosen).has_float64 else ("single",)
        if precision is not None and precision not in offered:
            raise InputError(f"precision must be {' or '.join(offered)} on {chosen.name}; got {precision!r}")
        if group is not None and not (0 < group <= chosen.max_work_group_size and group.bit_count() == 1):
            raise InputError(f"group must be a power of two up to {chosen.max_work_group_size}; got {group}")
        self._double = (precision or offered[-1]) == "double"
        self._settings = wanted, precision, group
        super().__init__(OpenCLDevice(chosen, np.float64 if self._double else np.float32, group))
        self.to_host(self.run(scaled, self.asarray(np.zeros(1)), 1.0))  # a driver that cannot build is refused now

    @property
    def description(self) -> str:
        notes = ["float32"] * (not self._double) + ["partly on the host"] * self.used_host
        return f"opencl ({', '.join([self.device.facts.name, *notes])})"

    @property
    def request(self) -> str:
        return ":".join(filter(None, ["opencl", self._settings[0], None if self._double else "float32"]))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._settings

    @property
    def exact(self) -> Backend:
        return self if self._double else self._judge

    @cached_property
    def _judge(self) -> Backend:
        return host_backend()

    def reset(self) -> None:
        super().reset()
        if not self._double:
            self._judge.reset()

    def elements_needed(self, operator: Operator) -> int:
        return super().elements_needed(operator) + (0 if self._double else self._judge.elements_needed(operator))

    def require_room(self, elements: int, largest: int, what: str) -> None:
        size, facts = np.dtype(self.device.real).itemsize, self.device.facts
        for needed, limit, kind in (
            (elements * size, facts.memory, "memory"),
            (largest * size, min(self.device.cl.max_mem_alloc_size, size * 2**31), "one buffer"),
        ):
            if needed > limit:
                raise TooLargeError(
                    f"{what} is too large: it needs about {needed / 1e9:,.1f} GB of {kind}, "
                    f"and {facts.name} allows {limit / 1e9:,.1f} GB"
                )
        require_memory(32 * largest if facts.is_discrete else elements * size, what)
