"""What is slow to find out and safe to lose: compiled kernels, and what a GPU's driver was found to do.

An entry is a folder, named after all that its content depends on. A file in it is named after its own checksum, so one
that is cut short or damaged is never used, and writers need no lock.
"""

import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from saddlery.cache import UNUSABLE, private_folder


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:32]


class Entry:
    def __init__(self, *key: object) -> None:
        self._name = _digest(ascii(key).encode())

    def find(self) -> Path | None:
        with suppress(*UNUSABLE):
            for path in sorted((private_folder("kernels") / self._name).iterdir()):
                with suppress(OSError):  # another process may be moving its own file into place
                    if path.stem == _digest(path.read_bytes()):
                        return path
        return None

    def store(self, content: bytes, suffix: str) -> Path | None:
        """None if there is no private folder to write in."""
        with suppress(*UNUSABLE):
            (folder := private_folder("kernels") / self._name).mkdir(0o700, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(content)
            return Path(file.name).replace(folder / f"{_digest(content)}{suffix}")
        return None
