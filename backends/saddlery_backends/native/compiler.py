"""From C to a loaded library, through the cache, with the clang and linker in the `ziglang` wheel."""

import ctypes
import logging
import os
import subprocess
import sys
import sysconfig
import tempfile
from contextlib import suppress
from functools import cache
from importlib import metadata, resources
from pathlib import Path
from typing import NamedTuple

from saddlery import DeviceError
from saddlery_backends.cache import Entry

_FLAGS = (
    *("-O3", "-std=gnu11", "-shared", "-fPIC", "-s", "-w", "-nostdlib", "-nostdinc", "-fvisibility=hidden"),
    *("-fno-builtin", "-fno-math-errno", "-fno-trapping-math", "-fno-stack-protector", "-fno-strict-aliasing"),
)


class Target(NamedTuple):
    machine: str
    """"x86_64" or "aarch64"."""
    system: str
    """As in `sys.platform`."""
    processor: str = "baseline"

    @property
    def suffix(self) -> str:
        return {"win32": ".dll", "darwin": ".dylib"}.get(self.system, ".so")

    @property
    def flags(self) -> tuple[str, ...]:
        system = {"win32": "windows-gnu", "darwin": "macos"}.get(self.system, f"{self.system}-none")
        # On Windows team.c extends the stack. Linux alone would put off a missing symbol until it is called.
        own = {"win32": ["-mno-stack-arg-probe"], "linux": ["-Wl,-z,defs"]}.get(self.system, [])
        return "-target", f"{self.machine}-{system}", f"-mcpu={self.processor}", *own, *_FLAGS


@cache
def host() -> Target:
    """For any processor that this Python could run on."""
    machine = sysconfig.get_platform() if sys.platform == "win32" else os.uname().machine
    return Target("aarch64" if machine.endswith(("arm64", "aarch64")) else "x86_64", sys.platform)


@cache
def c_source(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


@cache
def _compiler() -> tuple[Path, str]:
    """Its path and version."""
    try:
        wheel = metadata.distribution("ziglang")
    except metadata.PackageNotFoundError as error:
        raise DeviceError("the native backend needs its compiler: pip install ziglang") from error
    return Path(str(wheel.locate_file("ziglang/zig.exe" if sys.platform == "win32" else "ziglang/zig"))), wheel.version


def compiled(source: str, target: Target, folder: Path) -> Path:
    """The library, made in `folder`. The compiler keeps its own files there too."""
    (folder / "kernel.c").write_text(c_source("host.h") + source, "utf-8")
    library = folder / f"kernel{target.suffix}"
    command = [str(_compiler()[0]), "cc", *target.flags, "kernel.c", "-o", library.name]
    settings = {name: value for name, value in os.environ.items() if not name.startswith("ZIG_")}
    settings |= {"ZIG_GLOBAL_CACHE_DIR": str(folder), "ZIG_LOCAL_CACHE_DIR": str(folder)}
    # In a session of its own, since Ctrl-C is for the run loop to handle.
    done = subprocess.run(command, cwd=folder, env=settings, capture_output=True, check=False, start_new_session=True)
    if done.returncode:
        reason = " ".join(done.stderr.decode(errors="replace").split())[:300] or f"exit status {done.returncode}"
        raise DeviceError(f"the native backend cannot compile a kernel: {reason}")
    return library


@cache
def _announce_compiling() -> None:
    logging.getLogger("saddlery").info("Compiling kernels for this processor. Later runs will reuse them.")


def _entry(source: str, target: Target) -> Entry:
    identity = _processor() if target.processor == "native" else None
    return Entry(c_source("host.h"), source, target.flags, _compiler()[1], identity)


def _opened(path: Path | None) -> ctypes.CDLL | None:
    with suppress(OSError):  # a home folder may forbid running what is in it
        return ctypes.CDLL(str(path)) if path else None
    return None


def cached(source: str, target: Target) -> ctypes.CDLL | None:
    return _opened(_entry(source, target).find())


def built(source: str, target: Target) -> ctypes.CDLL:
    _announce_compiling()
    try:
        with tempfile.TemporaryDirectory(prefix="saddlery-", ignore_cleanup_errors=True) as folder:
            library = compiled(source, target, Path(folder))
            kept = _entry(source, target).store(library.read_bytes(), target.suffix)
            return _opened(kept) or ctypes.CDLL(str(library))
    except OSError as error:
        raise DeviceError(f"the native backend cannot build a kernel: {error}") from error


def loaded(source: str, target: Target) -> ctypes.CDLL:
    return cached(source, target) or built(source, target)


@cache
def _processor() -> bytes:
    """Differs between x86 processors that the compiler tells apart."""
    loaded(c_source("processor.c"), host()).identify(words := ctypes.create_string_buffer(80))
    return words.raw


def tuned() -> Target:
    """For this very processor. On Arm every one has the same vectors, so there is nothing to tell apart."""
    return host()._replace(processor="native") if host().machine == "x86_64" else host()
