"""How much more memory this process may take before it is killed."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LAYOUTS = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
}
"""For cgroups 2 and 1, by controller: the files with the limit and the use, and the counts of cached files' bytes."""


def _room_in_group(group: Path, controller: str) -> int:
    """Cached files count as used, but the kernel gives them up on demand."""
    limit, used, cached = _LAYOUTS[controller]
    room = int((group / limit).read_text()) - int((group / used).read_text())
    counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    return room + sum(int(counts.get(name, 0)) for name in cached)


def _room_in_groups() -> Iterator[int]:
    """Containers, Slurm and systemd set a limit on this process's control group, or on any above it."""
    with suppress(OSError):  # only Linux has them
        for line in _MEMBERSHIPS.read_text().splitlines():
            _, controller, path = line.split(":", 2)
            for group in (Path(path), *Path(path).parents) if controller in _LAYOUTS else ():
                with suppress(OSError, ValueError):  # a container does not show this group, or its limit is "max"
                    yield _room_in_group(_GROUPS / controller / group.relative_to("/"), controller)


def _room_in_worker() -> Iterator[int]:
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):  # this is no worker's task
            if limit := distributed.get_worker().memory_manager.memory_limit:
                yield limit - psutil.Process().memory_info().rss


def free_memory() -> int:
    """The bytes that are left on the machine, in its control groups and on a Dask worker, whichever are fewest."""
    return max(min([psutil.virtual_memory().available, *_room_in_groups(), *_room_in_worker()]), 0)
