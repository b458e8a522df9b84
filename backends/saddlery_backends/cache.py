"""What is slow to find out and safe to lose: compiled kernels, and what a GPU's driver was found to do.

An entry is a folder, named after all that its content depends on. A file in it is named after its own checksum, so one
that is cut short or damaged is never used, and writers need no lock.
"""

import logging
import os
import tempfile
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import platformdirs

SETTING = "SADDLERY_CACHE"
_UNUSABLE = OSError, RuntimeError
"""The second is for a user with no home."""


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


@cache
def _complain(folder: Path) -> None:
    logging.getLogger("saddlery").warning("%s is not used, as others have access to it. Delete it.", folder)


def _root() -> Path:
    """It raises one of `_UNUSABLE` unless this user alone can write there, since whoever can may run code as them."""
    root = Path(os.environ.get(SETTING) or platformdirs.user_cache_dir("saddlery", False), "kernels").expanduser()
    root.mkdir(0o700, parents=True, exist_ok=True)
    status = root.stat()
    if hasattr(os, "geteuid") and (status.st_uid != os.geteuid() or status.st_mode & 0o077):  # not on Windows
        _complain(root)
        raise PermissionError(root)
    return root.absolute()


class Entry:
    def __init__(self, *key: object) -> None:
        self._name = _digest(ascii(key).encode())

    def find(self) -> Path | None:
        with suppress(*_UNUSABLE):
            for path in sorted((_root() / self._name).iterdir()):
                with suppress(OSError):  # another process may be moving its own file into place
                    if path.stem == _digest(path.read_bytes()):
                        return path
        return None

    def store(self, content: bytes, suffix: str) -> Path | None:
        """None if there is no private folder to write in."""
        with suppress(*_UNUSABLE):
            (folder := _root() / self._name).mkdir(0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(content)
            return Path(file.name).replace(folder / f"{_digest(content)}{suffix}")
        return None
