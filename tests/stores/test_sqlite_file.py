"""The SQLite store on the file systems, and after the accidents, that researchers meet."""

import contextlib
import errno
import fcntl
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from golden import restore
from harness import BOWL, wait_until

# Root may write anywhere unless it gives up its capabilities.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)

READ_EVERY_WAY = """
import os, sys
from hpes.cli.main import app
assert not os.access("archive/studies.sqlite", os.W_OK) or not os.access("archive", os.W_OK)
for command in (["status"], ["best", "golden"], ["copy", "golden", "--to", "mine"]):
    app([*command, "--store", "archive"], standalone_mode=False)
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def crash_during_a_write(path):
    script = f"""
import os, sqlite3
database = sqlite3.connect({str(path)!r}, isolation_level=None)
database.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE jobs SET request = zeroblob(99999)")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert len(contents(path.parent)) > 1


@pytest.mark.parametrize("crashed", [False, True])
@pytest.mark.parametrize(
    ("upgraded", "folder_mode"), [(False, 0o555), (True, 0o555), (False, 0o777)]
)
def test_a_read_only_store_is_read_whole_and_left_as_it_was(lab, upgraded, folder_mode, crashed):
    archive = lab.folder / "archive"
    restore(archive, 1)
    if upgraded:
        lab.search("--store", archive)
    study = lab.study("golden", archive)
    if crashed:
        crash_during_a_write(archive / "studies.sqlite")
    before = contents(archive)
    for path in archive.iterdir():
        path.chmod(0o444)
    archive.chmod(folder_mode)
    command = [*UNPRIVILEGED, sys.executable, "-c", READ_EVERY_WAY]
    assert "Winner of golden" in subprocess.check_output(command, text=True)
    assert lab.study("golden", "mine") == study
    assert contents(archive) == before


def test_a_search_in_a_read_only_store_says_how_to_go_on(lab):
    lab.search()
    (lab.folder / "trials" / "studies.sqlite").chmod(0o444)
    search = lab.start("search", "bowl", "--trials", 9, through=UNPRIVILEGED)
    assert search.wait(120) == 2 and "hpes copy" in search.output


def test_the_file_alone_holds_the_finished_trials_after_a_kill(lab):
    lab.model(BOWL.replace('Path("hold").exists()', 'params["n"] == 9'))
    lab.config(sampler="grid", trials=9, space={"n": {"low": 1, "high": 9}}, fixed={"x": 0})
    search = lab.start("search", "bowl", "--jobs", 1)
    wait_until(lambda: lab.counts() == {"done": 8, "running": 1})
    search.kill()
    search.wait()
    Path("copy").mkdir()
    shutil.copy("trials/studies.sqlite", "copy")
    assert lab.counts(store="copy")["done"] == 8


UPGRADE_AND_DIE = """
import itertools, os, sqlite3, sys
from hpes.stores import open_store
statements, connect = itertools.count(), sqlite3.connect
def doomed(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(
        lambda _: next(statements) == int(sys.argv[2]) and os.kill(os.getpid(), 9)
    )
    return connection
sqlite3.connect = doomed
open_store(sys.argv[1]).prepare()
"""


def test_an_upgrade_that_is_killed_at_any_statement_loses_nothing(lab):
    restore("untouched", 1)
    study = lab.study("golden", "untouched")
    for statement in itertools.count():
        restore(store := f"killed-at-{statement}", 1)
        upgrade = subprocess.run([sys.executable, "-c", UPGRADE_AND_DIE, store, str(statement)])
        assert lab.study("golden", store) == study
        lab.hpes("copy", "golden", "--store", store, "--to", store, "--as", "again")
        assert lab.study("again", store).trials == study.trials
        with contextlib.closing(sqlite3.connect(f"{store}/studies.sqlite")) as database:
            assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        if upgrade.returncode != -signal.SIGKILL:
            break
    assert upgrade.returncode == 0 and statement > 5


def test_a_file_system_without_locks_is_read_but_not_written(lab, monkeypatch):
    def no_locks(*arguments):
        raise OSError(errno.ENOSYS, "as on Lustre without the flock option")

    lab.search()
    study = lab.study()
    monkeypatch.setattr(fcntl, "lockf", no_locks)
    assert "has no file locks" in lab.search("--trials", 9, code=2).err
    assert lab.study() == study


@pytest.mark.parametrize(
    ("options", "code"), [("rw,local_lock=none", 0), ("rw,nolock", 2), ("rw,localflock", 2)]
)
def test_locks_that_other_machines_cannot_see_are_refused(lab, monkeypatch, options, code):
    mounts = [SimpleNamespace(mountpoint="/", opts="rw,nolock")]
    mounts.append(SimpleNamespace(mountpoint=str(lab.folder), opts=options))
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    assert ("two machines could write" in lab.search(code=code).err) == bool(code)
