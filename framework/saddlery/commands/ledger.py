"""What each joint table in an output folder was made from. The hidden file `.joint.json` there holds it."""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from saddlery import files


class Joint(NamedTuple):
    tables: list[str]
    """The names of a batch's joint outputs."""
    inputs: list[str]
    """A hash of the path of each input that they cover."""
    checksums: dict[str, str]
    """Those of these inputs' own outputs, by name."""


class Ledger:
    def __init__(self, out: Path) -> None:
        self._out, self._path = out, out / ".joint.json"
        self.joints: dict[str, Joint] = {}
        """By batch, those whose tables are still there."""
        with suppress(FileNotFoundError, ValueError, TypeError):
            stored = {batch: Joint(*joint) for batch, joint in dict(json.loads(self._path.read_bytes())).items()}
            self.joints = {batch: joint for batch, joint in stored.items() if self.tables(joint)}

    def tables(self, joint: Joint) -> str:
        """The paths of those that exist, for a message."""
        return " and ".join(str(self._out / name) for name in joint.tables if (self._out / name).exists())

    def enter(self, batch: str, joint: Joint) -> None:
        others = {key: other for key, other in self.joints.items() if set(other.tables).isdisjoint(joint.tables)}
        self.joints = others | {batch: joint}
        with files.replacing(self._path) as file:
            file.write(json.dumps(self.joints).encode())

    def tell_outdated(self, written: Iterable[Path]) -> None:
        """Name each joint table that was made from other contents of these files."""
        paths = list(written)
        for joint in self.joints.values():
            shared = (path for path in paths if path.name in joint.checksums)
            if changed := next((path for path in shared if files.checksum(path) != joint.checksums[path.name]), None):
                message = "%s was made before %s changed. To bring it up to date, repeat the command that wrote it."
                logging.getLogger("saddlery").warning(message, self.tables(joint), changed)
