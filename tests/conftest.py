import pytest
from hypothesis import HealthCheck, settings

from saddlery import create_backend
from saddlery_backends.opencl import OpenCLBackend

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=["numpy", "scipy", "native", "opencl", "gpu-like"])
def backend(request):
    """`gpu-like` runs the kernels as a GPU without fp64 would: in float32, with work-groups."""
    if request.param == "gpu-like":
        return OpenCLBackend(precision="single", group=8)
    return create_backend(request.param)


@pytest.fixture(scope="session")
def accuracy(backend):
    """What the backend's arithmetic can be held to."""
    return 1e-10 if backend.exact is backend else 2e-4
