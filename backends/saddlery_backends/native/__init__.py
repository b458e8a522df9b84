"""The native backend: the kernels, compiled for the host's processor and run on its cores."""

from saddlery_backends.native.backend import NativeBackend

__all__ = ["NativeBackend"]
