"""Which GPU `auto` may take. A driver can abort, hang or compute wrongly, so a child process tries it first."""

import json
import logging
import os
import platform
import re
import subprocess
import sys
from contextlib import suppress
from datetime import date
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from saddlery import Backend, BackendUnavailableError
from saddlery_backends.cache import Entry

FLOAT32_REACH = 1e-4
"""The least tolerance for which `auto` iterates in float32."""

_SECONDS_TO_LIST, _SECONDS_TO_TRY = 30, 300

_log = logging.getLogger("saddlery")


class Facts(NamedTuple):
    """A device under one version of its driver."""

    kind: str
    name: str
    platform: str
    driver: str
    is_discrete: bool
    has_float64: bool
    memory: int

    @property
    def label(self) -> str:
        return f"{self.kind}, {self.name}, {self.platform}"

    @property
    def rank(self) -> tuple[int, ...]:
        """Higher is better."""
        return self.kind == "gpu", self.is_discrete, self.has_float64, self.memory


def _in_child(seconds: float, *arguments: str) -> dict[str, Any]:
    """What opencl/trial.py answers, or else a "fault"."""
    command = [sys.executable, "-P", "-m", "saddlery_backends.opencl.trial", *arguments]
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=settings, timeout=seconds, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return {"fault": f"its trial did not finish ({type(error).__name__})"}
    with suppress(ValueError):
        return dict(json.loads(done.stdout)) if not done.returncode else {"fault": "its driver crashed"}
    return {"fault": "its trial gave no answer"}


def _remembered(entry: Entry) -> dict[str, Any] | None:
    with suppress(OSError):
        return json.loads(path.read_bytes()) if (path := entry.find()) else None
    return None


def _installation() -> list[object]:
    """What can be seen of the drivers without loading one."""
    settings = sorted(item for item in os.environ.items() if re.search("OCL_|OPENCL|RUSTICL|VISIBLE", item[0]))
    vendors = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"))
    files = [(str(path), path.lstat().st_mtime_ns) for path in sorted(vendors.glob("*.icd"))]
    return [platform.node(), platform.release(), sys.prefix, settings, files]


@cache
def _has_gpu() -> bool:
    """Asked once a day, so that a machine without one never pays for loading OpenCL."""
    entry = Entry("devices", date.today(), _installation())
    if (answer := _remembered(entry)) is None:
        entry.store(json.dumps(answer := _in_child(_SECONDS_TO_LIST)).encode(), ".json")
        if "fault" in answer:
            _log.warning("OpenCL is not used, as %s.", answer["fault"])
    return "gpu" in answer.get("kinds", ())


@cache
def _is_sound(number: int, facts: Facts) -> bool:
    """A pass holds until the driver or the kernels change. A failure may be a busy GPU's, and holds for a day."""
    sources = sorted(path.read_bytes() for path in resources.files(__package__).joinpath("kernels/sources").iterdir())
    passed, failed = Entry("passed", facts, sources), Entry("failed", facts, sources, date.today())
    if (answer := _remembered(passed) or _remembered(failed)) is None:
        _log.info("Trying the kernels on %s. This is done once for each driver.", facts.name)
        answer = _in_child(_SECONDS_TO_TRY, str(number))
        (failed if "fault" in answer else passed).store(json.dumps(answer).encode(), ".json")
    if "fault" in answer:
        _log.warning("%s is not used, as %s.", facts.name, answer["fault"])
    return "fault" not in answer


def trusted_gpu(tol: float) -> Backend:
    """The best GPU that can reach the tolerance and has passed its trial."""
    if _has_gpu():
        from saddlery_backends.opencl import OpenCLBackend, devices

        found = enumerate(map(devices.facts_of, devices.installed()))
        for number, facts in sorted(found, key=lambda pair: pair[1].rank, reverse=True):
            if facts.kind == "gpu" and (facts.has_float64 or tol >= FLOAT32_REACH) and _is_sound(number, facts):
                try:
                    return OpenCLBackend(str(number))
                except BackendUnavailableError as error:
                    _log.warning("%s is not used: %s", facts.name, error)
    raise BackendUnavailableError("there is no GPU that auto can trust with this tolerance")
