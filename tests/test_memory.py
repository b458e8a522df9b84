"""Refusals go by the least of the limits on this process."""

import threading

import pytest

from saddlery import memory
from saddlery.arrays import require_memory
from saddlery.cluster import crew
from saddlery.errors import TooLargeError
from saddlery.threads import in_threads, sharing

MB = 10**6
V2 = {"memory.max": 500 * MB, "memory.current": 400 * MB, "memory.stat": f"anon 1\ninactive_file {200 * MB}"}
V1 = {
    "memory.limit_in_bytes": 500 * MB,
    "memory.usage_in_bytes": 400 * MB,
    "memory.stat": f"total_active_file {150 * MB}\ntotal_inactive_file {50 * MB}",
}


@pytest.mark.parametrize(
    ("memberships", "groups"),
    [
        ("0::/", {"": V2}),
        ("0::/slurm/job/step", {"slurm/job": V2, "slurm/job/step": V2 | {"memory.max": "max"}}),
        ("5:cpu,cpuacct:/a\n4:memory:/docker/hidden\n0::/", {"memory": V1}),
        ("4:memory:/job", {"memory/job": V1, "memory": V1 | {"memory.limit_in_bytes": 2**63 - 4096}}),
    ],
    ids=["container", "scheduler", "container, version 1", "scheduler, version 1"],
)
def test_a_control_groups_limit_holds(memberships, groups, tmp_path, monkeypatch):
    (tmp_path / "cgroup").write_text(memberships)
    for group, contents in groups.items():
        (tmp_path / group).mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            (tmp_path / group / name).write_text(f"{content}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    require_memory(300 * MB, "this")
    with pytest.raises(TooLargeError, match=r"0\.4 GB of memory and 0\.3 GB is free"):
        require_memory(400 * MB, "this")


def test_without_control_groups_the_machine_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "absent")
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 123}))
    assert memory.free_memory() == 123


def test_a_dask_workers_limit_holds_in_all_threads_of_its_task():
    def task():
        together = threading.Barrier(2, timeout=30)
        with sharing(2):
            return in_threads(lambda _: (together.wait(), memory.free_memory())[1], range(2))

    with crew(workers=1) as hands:
        hands.client.run(lambda dask_worker: setattr(dask_worker.memory_manager, "memory_limit", 700 * MB))
        assert [0 < free < 700 * MB for free in hands.client.submit(task).result()] == [True, True]
