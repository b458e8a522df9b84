"""The kernels' backend on the host's processor."""

from typing import Any

from saddlery_backends.kernels.backend import KernelBackend
from saddlery_backends.native.device import HostDevice


class NativeBackend(KernelBackend):
    """Needs no driver and no system compiler. It computes in float64, with the same bits on any number of threads."""

    name = "native"
    is_on_host = True

    def __init__(self) -> None:
        super().__init__(HostDevice())

    @property
    def description(self) -> str:
        return "native (partly on scipy)" if self.used_host else "native"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()
