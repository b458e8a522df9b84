import atexit
import os
import shutil
import signal
import tempfile
from importlib import metadata
from pathlib import Path

# The tests already run a process on each core, and idle BLAS threads spin. This must come before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("SADDLERY_THREADS", "2")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN


def _scratch_folder():
    atexit.register(shutil.rmtree, folder := Path(tempfile.mkdtemp()))
    return folder


def _register_opencl_device():
    """Intel's runtime from the `dev` extra, beside the machine's own drivers. Its own .icd file is wrong."""
    for wheel in metadata.distributions(name="intel-opencl-rt"):
        library = next(file for file in wheel.files if file.name in ("libintelocl.so", "intelocl64.dll"))
        vendors = _scratch_folder()
        for own in Path("/etc/OpenCL/vendors").glob("*.icd"):
            shutil.copy(own, vendors)
        (vendors / "dev-extra.icd").write_text(path := str(library.locate().resolve()))
        os.environ |= {"OCL_ICD_FILENAMES": path} if os.name == "nt" else {"OCL_ICD_VENDORS": str(vendors)}


if "SADDLERY_CACHE" not in os.environ:
    checkout = Path(__file__).parent
    os.environ["SADDLERY_CACHE"] = str(
        checkout / ".kernel_cache" if os.access(checkout, os.W_OK) else _scratch_folder()
    )
if "OCL_ICD_VENDORS" not in os.environ:
    _register_opencl_device()
