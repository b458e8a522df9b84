"""Mock GPUs over the tests' real OpenCL device, in every Python that has this folder on its path.

MOCK_GPUS has a name for each, made of words that say how it behaves. Each kernel that one builds is noted in MOCK_LOG.
"""

import os
import sys

import pyopencl as cl

NAMES = os.environ["MOCK_GPUS"].split(",")
REAL = next(device for platform in cl.get_platforms() for device in platform.get_devices())
IS_TRIAL = "saddlery_backends.opencl.trial" in sys.orig_argv
real_context, real_program, real_copy, using, copies = cl.Context, cl.Program, cl.enqueue_copy, [], []


class Device:
    def __init__(self, name):
        self.name, self.type, self.host_unified_memory = name, cl.device_type.GPU, "integrated" in name
        self.global_mem_size = REAL.global_mem_size * (2 if "integrated" in name else 1)
        self.driver_version = os.environ.get("MOCK_VERSION", "1")

    @property
    def extensions(self):
        if "mute" in self.name:
            raise cl.RuntimeError("clGetDeviceInfo failed: OUT_OF_RESOURCES")
        return "" if "float32" in self.name else REAL.extensions

    def __getattr__(self, name):
        return getattr(REAL, name)


class Platform:
    def get_devices(self):
        if "aborts-when-listed" in NAMES:
            os.abort()
        return DEVICES


def context(devices):
    using[:] = [devices[0].name]
    return real_context([REAL])


def program(context, source):
    with open(os.environ["MOCK_LOG"], "a") as log:  # noqa: PTH123
        print("trial" if IS_TRIAL else "run", using[0], file=log)
    if "aborts" in using[0]:
        os.abort()
    if "cannot-build" in using[0] or ("float32" in using[0] and "#define DOUBLE 1" in source):
        source = "#error unknown target"
    if "miscompiles" in using[0]:
        source = source.replace("right[l] - left[l]", "right[l] + left[l]")
    return real_program(context, source)


def enqueue_copy(*arguments, **options):
    copies.append(None)
    if "fails-later" in using[0] and not IS_TRIAL and len(copies) > 40:
        raise cl.RuntimeError("clEnqueueReadBuffer failed: OUT_OF_RESOURCES")
    event = real_copy(*arguments, **options)
    if "goes-blank" in using[0] and not IS_TRIAL and len(copies) > 40 and hasattr(arguments[1], "fill"):
        arguments[1].fill(0)
    return event


DEVICES = list(map(Device, NAMES))
cl.get_platforms, cl.Context, cl.Program, cl.enqueue_copy = lambda: [Platform()], context, program, enqueue_copy
