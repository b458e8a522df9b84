"""A command's files: they appear together, and take the place of no input and of nothing made from another one."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from itertools import count
from pathlib import Path
from secrets import token_hex
from typing import Any

from saddlery.errors import InputError
from saddlery.signals import Signals


class Outputs:
    """Takes a command's files, the `lines` that it prints, and the `facts` that `--json` adds."""

    def __init__(self, name: str, folder: Path) -> None:
        if Path(name).name != name:
            raise InputError(f"outputs cannot be named after {name!r}, which is not a plain file name")
        self._name, self._folder = name, folder
        self.files: dict[str, Path] = {}
        self.lines: list[str] = []
        self.facts: dict[str, Any] = {}

    def path(self, role: str, suffix: str) -> Path:
        """Where to write NAME + `suffix`. It moves to the output folder once all files are whole."""
        self.files[role] = self._folder / f"{self._name}{suffix}"
        return self.files[role]


def names_in(out: Path, paths: Collection[str]) -> list[str]:
    """Of those resolved paths that lie in the folder."""
    folder = out.resolve()
    return [path.name for path in map(Path, paths) if path.parent == folder]


def new_folder(parent: Path) -> Path:
    """Unlike `tempfile`'s it has its parent's rights, which on Windows its files keep when they move."""
    (folder := parent / f".partial-{token_hex(6)}").mkdir()
    return folder


@contextmanager
def changing(out: Path) -> Iterator[None]:
    """Be the only one to move files into `out`. Ctrl-C and SIGTERM wait for the end."""
    from saddlery import files

    with files.locked(out / ".saddlery.lock"), Signals() as signals:
        yield
        signals.raise_if_received()


def publish(
    drafts: Mapping[str, Path], out: Path, name: str, source: str | None, inputs: Collection[str]
) -> dict[str, Path]:
    """While `changing`, move files to the first of NAME, NAME-2, ... where all are absent or came from `source`.

    `.NAME.source` has a line for each file, since several commands write under one name. `inputs` are names in `out`.
    """
    suffixes = {role: path.name.removeprefix(name) for role, path in drafts.items()}
    mark = None if source is None else sha256(source.encode()).hexdigest()
    for number in count(1):
        stem = name if number == 1 else f"{name}-{number}"
        record = out / f".{stem}.source"
        lines = record.read_text("utf-8", "replace").splitlines() if record.is_file() else []
        sources = {suffix: origin for origin, _, suffix in (line.partition(" ") for line in lines)}
        present = [suffix for suffix in suffixes.values() if (out / f"{stem}{suffix}").exists()]
        if all(mark in (None, sources.get(suffix)) and f"{stem}{suffix}" not in inputs for suffix in present):
            break
    if mark and drafts:
        sources |= dict.fromkeys(suffixes.values(), mark)
        draft = next(iter(drafts.values())).with_name(record.name)
        draft.write_text("".join(f"{origin} {suffix}\n" for suffix, origin in sources.items()), "utf-8")
        draft.replace(record)
    return {role: drafts[role].replace(out / f"{stem}{suffix}") for role, suffix in suffixes.items()}


@contextmanager
def _drafted(name: str, out: Path) -> Iterator[Outputs]:
    out.mkdir(parents=True, exist_ok=True)
    folder = new_folder(out)
    try:
        yield Outputs(name, folder)
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def staged(name: str, out: Path, source: str | None = None, inputs: Collection[str] = ()) -> Iterator[Outputs]:
    """Outputs that move into `out` at the end. `source` is as in `Job`; `inputs` are names in `out`."""
    from saddlery.commands.ledger import Ledger

    with _drafted(name, out) as outputs:
        yield outputs
        with changing(out):
            outputs.files = publish(outputs.files, out, name, source, inputs)
            Ledger(out).tell_outdated(outputs.files.values())


def try_writing(name: str, out: Path) -> None:
    """Find out before the work if the files cannot be written."""
    with _drafted(name, out) as trial:
        trial.path("trial", ".a-trial.tmp").touch()
