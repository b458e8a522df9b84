"""PyOpenCL's own caches, which end every build where they cannot be written."""

import tempfile

import platformdirs
import pyopencl as cl

from saddlery.cache import UNUSABLE


def drop_unwritable_caches() -> None:
    """It does what PYOPENCL_NO_CACHE would, which is read only when PyOpenCL is imported."""
    try:
        for name in "pyopencl", "pytools":
            (folder := platformdirs.user_cache_path(name, name)).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
    except UNUSABLE:
        cl._PYOPENCL_NO_CACHE = True
