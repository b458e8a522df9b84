"""What is slow to find out and safe to lose: compiled kernels, and what a GPU's driver was found to do.

An entry is a folder, named after all that its content depends on. A file in it is named after its own checksum, so one
that is cut short or damaged is never used, and writers need no lock.
"""

import os
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import platformdirs

SETTING = "SADDLERY_CACHE"


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


def _is_private(folder: Path) -> bool:
    """Whoever can write there can run code as this user. On Windows the user's profile is private already."""
    status = folder.stat()
    return not hasattr(os, "geteuid") or (status.st_uid == os.geteuid() and not status.st_mode & 0o077)


class Entry:
    def __init__(self, *key: object) -> None:
        self._root = Path(os.environ.get(SETTING) or platformdirs.user_cache_dir("saddlery", False), "kernels")
        self._folder = self._root / _digest(ascii(key).encode())

    def find(self) -> Path | None:
        with suppress(OSError):
            for path in sorted(self._folder.iterdir()) if _is_private(self._root) else ():
                with suppress(OSError):  # another process may be moving its own file into place
                    if path.stem == _digest(path.read_bytes()):
                        return path
        return None

    def store(self, content: bytes, suffix: str) -> Path | None:
        """None if there is no private folder to write in."""
        with suppress(OSError):
            self._root.mkdir(0o700, parents=True, exist_ok=True)
            if _is_private(self._root):
                self._folder.mkdir(0o700, exist_ok=True)
                with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as file:
                    file.write(content)
                return Path(file.name).replace(self._folder / f"{_digest(content)}{suffix}")
        return None
