"""Runs every kernel on Oclgrind, a simulated GPU: python tests/simulated.py /usr/lib/oclgrind/liboclgrind-rt-icd.so

It reports data races, barriers that only some work-items reach, and accesses outside a buffer. A CPU's driver hides
all three, since it runs the work-items of a group in order. Every answer is also compared with NumPy's.
"""

import math
import os
import sys
import tempfile
from pathlib import Path

from every_kernel import faults_in_every_kernel


def main(library, log):
    # Oclgrind 21.10 cannot run what `restrict` becomes in an inlined function.
    settings = {"DATA_RACES": "1", "UNIFORM_WRITES": "1", "BUILD_OPTIONS": "-Drestrict=", "LOG": str(log)}
    os.environ |= {f"OCLGRIND_{name}": value for name, value in settings.items()}
    os.environ |= {"OCL_ICD_VENDORS": library, "PYOPENCL_NO_CACHE": "1"}
    import pyopencl as cl

    from saddlery_backends.opencl import OpenCLBackend, memory

    def unpooled(self, shape, itemsize):
        """The pool rounds sizes up, which would hide a small overrun."""
        buffer = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, max(math.prod(shape), 1) * itemsize)
        return memory.DeviceArray(buffer, shape)

    memory.Memory.empty, faults = unpooled, []
    for precision, group, width in ("double", 64, 259), ("single", 8, 37), ("double", 64, 5):
        faults += faults_in_every_kernel(OpenCLBackend("oclgrind", precision, group), width)
        print(f"{precision} precision, groups of {group}, {width} pixels wide: {len(faults)} faults so far", flush=True)
    return "\n".join(faults) + log.read_text()[:5000]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report = main(sys.argv[1], Path(folder, "log"))
    print(report or "Oclgrind reports no fault.")
    sys.exit(bool(report))
