"""Writing a file so that no kill, full disk or second writer can damage the one that is there."""

import errno
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import filelock

from saddlery.errors import InputError


@contextmanager
def locked(path: Path, if_taken: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Hold the lock file `path`. If another holds it, call `if_taken` and wait. The system frees a dead process's."""
    lock = filelock.FileLock(path)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        if_taken()
        lock.acquire()
    try:
        yield
    finally:
        with suppress(OSError):  # Windows refuses while the file is open, and removes it on release
            path.unlink()
        lock.release()


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Be the only writer of `path`."""

    def refuse() -> None:
        raise InputError(f"{path} is in use by a run that is still going") from None

    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file")
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.with_name(f".{path.name}.lock"), refuse):
        yield


def require_replaceable(path: Path, mark: bytes, kind: str) -> None:
    """Refuse a file with content, unless that has the `mark` which shows it to be an earlier one of this `kind`."""
    if path.is_file() and (content := path.read_bytes()) and mark not in content:
        raise InputError(f"{path} exists and is not {kind}, so it is not replaced; move it or write elsewhere")


def checksum(path: Path) -> str:
    """Of a file's content, or of all that a folder holds. It is empty if that cannot be read."""
    try:
        if path.is_dir():
            inside = [(inner.name, checksum(inner)) for inner in sorted(path.iterdir())]
            return hashlib.sha256(ascii(inside).encode()).hexdigest()
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""


def sync(descriptor: int) -> None:
    """Wait until a file is on the disk, if its file system can tell."""
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
            raise


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A new file, which takes the place of `path` once it is whole and on the disk. One writer at a time."""
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with partial.open("x+b") as file:
            if path.exists() and path.stat().st_mode != partial.stat().st_mode:  # some shares refuse every chmod
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            sync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with suppress(OSError):  # the file is in place, and Windows and some shares can neither open nor sync a folder
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
