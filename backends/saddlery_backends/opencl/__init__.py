"""The OpenCL backend: iterates stay on the device, and each formula runs as one fused kernel."""

from saddlery_backends.opencl.backend import OpenCLBackend

__all__ = ["OpenCLBackend"]
