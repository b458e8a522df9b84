"""A command's files: they appear together, and take the place of no input and of nothing made from another one."""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from itertools import count
from pathlib import Path
from typing import Any

from saddlery.errors import InputError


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


def _claim(name: str, suffixes: Collection[str], out: Path, source: str, inputs: Collection[str]) -> str:
    """The first of NAME, NAME-2, ... whose files are absent or came from `source`.

    `.NAME.source` has a line for each file, since several commands write under one name.
    """
    mark = sha256(source.encode()).hexdigest()
    for number in count(1):
        stem = name if number == 1 else f"{name}-{number}"
        record = out / f".{stem}.source"
        lines = record.read_text("utf-8", "replace").splitlines() if record.is_file() else []
        sources = {suffix: origin for origin, _, suffix in (line.partition(" ") for line in lines)}
        present = [suffix for suffix in suffixes if (out / f"{stem}{suffix}").exists()]
        if all(sources.get(suffix) == mark and f"{stem}{suffix}" not in inputs for suffix in present):
            break
    sources |= dict.fromkeys(suffixes, mark)
    record.unlink(missing_ok=True)
    record.write_text("".join(f"{origin} {suffix}\n" for suffix, origin in sources.items()), "utf-8")
    return stem


@contextmanager
def staged(name: str, out: Path, source: str | None = None, inputs: Collection[str] = ()) -> Iterator[Outputs]:
    """Outputs that move into `out` at the end. `source` is as in `Job`; `inputs` are names in `out`."""
    from filelock import FileLock

    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".partial-") as folder:
        outputs = Outputs(name, Path(folder))
        yield outputs
        if source is None:
            outputs.files = {role: path.replace(out / path.name) for role, path in outputs.files.items()}
            return
        suffixes = {role: path.name.removeprefix(name) for role, path in outputs.files.items()}
        with FileLock(lock := out / ".saddlery.lock"):  # runs side by side must not choose the same name
            stem = _claim(name, suffixes.values(), out, source, inputs)
            outputs.files = {role: outputs.files[role].replace(out / f"{stem}{end}") for role, end in suffixes.items()}
            with suppress(OSError):  # Windows refuses while the file is open, and removes it on release
                lock.unlink()


def try_writing(name: str, out: Path) -> None:
    """Find out before the work if the files cannot be written."""
    with staged(name, out) as trial:
        trial.path("trial", ".a-trial.tmp").touch()
        trial.files.clear()
