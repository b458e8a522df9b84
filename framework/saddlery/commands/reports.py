"""What a batch knows of a job that has ended. It is kept as a file, so that a stopped batch need not repeat the job."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from saddlery import files
from saddlery.commands.outputs import Outputs, names_in, new_folder
from saddlery.commands.summary import as_json_text, exit_status, summary_facts, summary_lines

if TYPE_CHECKING:
    from saddlery.commands.batch import Run


@dataclass
class Report:
    status: int
    summary: list[str]
    run: dict[str, Any]
    """This and `summary` are what the job alone would print with and without `--json`, but for its files."""
    lines: list[str]
    facts: dict[str, Any]
    paths: dict[str, Path]
    checksums: dict[str, str]
    """Of the files as the job wrote them. Both are by role."""
    name: str = ""
    source: str | None = None
    inputs: tuple[str, ...] = ()
    is_draft: bool = False
    """Whether the files have yet to move into the output folder, under `name`, `source` and `inputs`."""

    @classmethod
    def of_job(cls, run: Run | None, pose: Callable[[], Any], out: Path, drafts: Path) -> Report:
        """Do the job. A `Job` leaves its files in a new folder within `drafts`, so a worker never changes `out`."""
        work, naming = pose(), dict[str, Any]()
        if run is None or isinstance(work, Outputs):
            result, outputs = None, work
        else:
            result, outputs = run(work, new_folder(drafts))
            inputs = [name for name in names_in(out, work.inputs) if name.startswith(work.name)]
            naming = {"name": work.name, "source": work.source, "inputs": inputs, "is_draft": True}
        summary, facts = summary_lines(result, outputs.lines, {}), summary_facts(result, outputs.facts, {})
        checksums = {role: files.checksum(path) for role, path in outputs.files.items()}
        report = cls(
            exit_status(result), summary, facts, outputs.lines, outputs.facts, outputs.files, checksums, **naming
        )
        return cls._parsed(as_json_text(vars(report)))  # so that a new report has the types of a kept one

    @classmethod
    def _parsed(cls, text: str) -> Report:
        fields = json.loads(text)
        return cls(**fields | {"paths": {role: Path(path) for role, path in fields["paths"].items()}})

    @classmethod
    def kept_in(cls, record: Path) -> Report | None:
        """None unless the record is whole, the job had finished, and its files are the ones that it wrote."""
        with suppress(OSError, ValueError, TypeError, KeyError):
            report = cls._parsed(record.read_text())
            return report if report.status == 0 and report.is_intact() else None
        return None

    def keep_in(self, record: Path) -> None:
        record.write_text(as_json_text(vars(self)))

    def is_intact(self) -> bool:
        return all(files.checksum(path) == self.checksums[role] for role, path in self.paths.items())

    def as_outputs(self, out: Path) -> Outputs:
        outputs = Outputs("done", out)
        outputs.lines, outputs.facts, outputs.files = self.lines, self.facts, self.paths
        return outputs
