"""The cache of machine code, each time in a new process with a cache of its own."""

import os
import subprocess
import sys

import pytest

ADD = """
import sys, numpy as np
from hpes.engine.kernels import vectors
y = np.zeros(8)
vectors.add(y, np.ones(8), np.arange(8.0), 8)
assert y.tolist() == [*range(1, 9)]
print("compiled" if "numba" in sys.modules else "loaded")
"""
FULL_QUOTA = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"


def start(cache, before="", **variables):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)} | variables
    command = [sys.executable, "-B", "-c", before + ADD]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def outcome(process):
    return process.communicate()[0].strip()


def test_two_kinds_of_processor_that_compile_at_once_each_get_an_entry(tmp_path):
    kinds = {}, {"NUMBA_CPU_NAME": "generic"}
    for expected in "compiled", "loaded":
        processes = [start(tmp_path, **kind) for kind in kinds]
        assert [*map(outcome, processes)] == [expected, expected]
    assert len({entry.read_bytes() for entry in (tmp_path / "hpes").iterdir()}) == 2


def test_a_damaged_entry_is_replaced(tmp_path):
    outcome(start(tmp_path))
    (entry,) = (tmp_path / "hpes").iterdir()
    entry.write_bytes(entry.read_bytes()[:-100])
    assert [outcome(start(tmp_path)) for _ in range(2)] == ["compiled", "loaded"]


@pytest.mark.parametrize("obstacle", ["a full quota", "no folder can be made"])
def test_it_compiles_where_nothing_can_be_written(obstacle, tmp_path):
    if obstacle == "a full quota":
        process = start(tmp_path, FULL_QUOTA)
    else:  # permissions would not stop root, which containers run as
        (tmp_path / "hpes").touch()
        process = start(tmp_path)
    assert outcome(process) == "compiled"
    assert not list(tmp_path.glob("hpes/*"))
