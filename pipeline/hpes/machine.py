"""How much of this machine a process may use."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

lazy import psutil

THREADS_VARIABLE = "HPES_THREADS"
"""The default for `hpes.Simulator(threads=...)`. A trial's process sets it to 1."""


def usable_cores(root: Path = Path("/")) -> int:
    """Respects the affinity that Slurm and taskset give, and a container's CPU quota."""
    cores = os.process_cpu_count() or 1
    for group in _control_groups(root, "cpu"):
        version_1 = _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        if len(limit := _numbers(group / "cpu.max") or version_1) == 2:
            quota, period = limit
            cores = min(cores, math.ceil(quota / period))
    return cores


def usable_memory(root: Path = Path("/")) -> int:
    """In bytes: the machine's, or the limit of a container or a Slurm job."""
    files = ("memory.max", "memory.limit_in_bytes")
    groups = _control_groups(root, "memory")
    limits = [limit for group in groups for file in files for limit in _numbers(group / file)]
    return min([psutil.virtual_memory().total, *limits])


def default_threads() -> int:
    given = os.environ.get(THREADS_VARIABLE, "")
    return int(given) if given.isdecimal() and int(given) else _cores_at_first()


_cores_at_first = cache(usable_cores)  # reading the cgroups takes as long as a small model's build


def _control_groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it, since the limit of each one applies."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names none
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                yield root / "sys/fs/cgroup" / controllers / group


def _numbers(file: Path) -> list[int]:
    """Without the `max` or -1 that stands for no limit."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
