import os

import psutil
import pytest

from hpes.machine import default_threads, usable_cores, usable_memory


def machine(root, membership, files):
    for name, text in {"proc/self/cgroup": membership, **files}.items():
        path = root / (name if name.startswith("proc") else f"sys/fs/cgroup/{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")
    return root


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "9900000 100000"}, 64),
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ("0::/hidden/by/a/container", {"cpu.max": "400000 100000"}, 4),
        *(
            (
                "5:memory:/\n4:cpu,cpuacct:/a",
                {"cpu,cpuacct/a/cpu.cfs_quota_us": quota, "cpu,cpuacct/a/cpu.cfs_period_us": 1000},
                cores,
            )
            for quota, cores in [(2000, 2), (-1, 64)]
        ),
    ],
)
def test_a_cpu_quota_counts(tmp_path, monkeypatch, membership, files, cores):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    assert usable_cores(machine(tmp_path, membership, files)) == cores


def test_a_memory_limit_counts(tmp_path):
    assert usable_memory(tmp_path) == psutil.virtual_memory().total
    files = {"job/memory.max": 10**6, "job/step/memory.max": "max"}
    assert usable_memory(machine(tmp_path, "0::/job/step", files)) == 10**6


def test_the_environment_can_set_the_threads(monkeypatch):
    monkeypatch.setenv("HPES_THREADS", "7")
    assert default_threads() == 7
    monkeypatch.delenv("HPES_THREADS")
    assert default_threads() == usable_cores()
