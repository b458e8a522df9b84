"""Run the backend tests on this machine's GPU, and measure Saddlery there against its aims.

It needs Saddlery and saddlery-tv installed, the GPU's OpenCL driver, pytest, pytest-xdist and Hypothesis, and CuPy
and JAX for that GPU. Of Saddlery's own dependencies it does without higra and roifile.
The exit status is 1 if a part fails or misses its aim, and 2 if there is no GPU.
"""

import argparse
import sys
import traceback

from speed.on_gpu import PARTS, REAL, REHEARSAL, devices, report
from speed.runner import apart

NO_GPU = """OpenCL finds no GPU on this machine, so nothing was measured.
If there is one, install its driver; in a container with NVIDIA's, set OCL_ICD_VENDORS=libnvidia-opencl.so.1.
To try this command on the CPU, add --rehearse."""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--rehearse", action="store_true", help="the same code, at small sizes, on the CPU")
    parser.add_argument("--seed", type=int, default=REAL.seed)
    given = parser.parse_args()
    if unknown := [name for name in given.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; there are {', '.join(PARTS)}")
    setting = (REHEARSAL if given.rehearse else REAL)._replace(seed=given.seed)
    if not (found := devices(setting.kind)):
        print("A rehearsal needs an OpenCL driver for the CPU." if given.rehearse else NO_GPU, file=sys.stderr)
        return 2
    print(f"{found[0].name.strip()}, {found[0].platform.name}, driver {found[0].driver_version}", flush=True)
    if given.rehearse:
        print("A rehearsal: its figures say nothing about a GPU, and only the tests have to hold.", flush=True)
    failed = []
    for name in given.parts or PARTS:
        try:  # in a process of its own, so that no part holds the device's memory against the next
            if not apart(report, name, setting) and (name == "tests" or not given.rehearse):
                failed.append(name)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    print(f"Failed or missed: {', '.join(failed)}." if failed else "Every part ran." if given.rehearse else "All hold.")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
