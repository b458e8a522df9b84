"""Writing a file so that no kill, full disk or second writer can damage the one that is there."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import filelock

from saddlery.errors import InputError


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the only writer of `path`. The system ends the claim if the process dies."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"{path} is in use by a run that is still going") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses while the file is open, and removes it on release
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` once it is whole and on the disk. One writer at a time."""
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("x+b") as file:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
