"""Opening a store's SQLite file: its layout, and the file systems that it may lie on.

The file has a rollback journal and no write-ahead log. So the file alone holds every commit, a
reader needs no right to write, and a network file system is safe wherever its locks work.
"""

import errno
import fcntl
import os
import shutil
import sqlite3
import tempfile
from pathlib import Path

lazy import psutil

from hpes.errors import UserError
from hpes.stores.base import Outage
from hpes.stores.documents import require_format

MIGRATIONS = [
    [
        """CREATE TABLE studies (
            id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, header TEXT NOT NULL,
            driver TEXT, driver_presence TEXT, driver_heartbeat REAL
        )""",
        """CREATE TABLE jobs (
            study TEXT NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL,
            worker TEXT, attempts INTEGER NOT NULL, claimed REAL, heartbeat REAL,
            request TEXT NOT NULL, outcome TEXT, log TEXT NOT NULL,
            UNIQUE (study, key)
        )""",
        "CREATE INDEX queue ON jobs (study, state)",
        """CREATE TABLE attachments (
            study TEXT NOT NULL, key TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (study, key)
        )""",
        "CREATE TABLE workers (id TEXT PRIMARY KEY, presence TEXT, heartbeat REAL)",
    ],
    ["ALTER TABLE jobs ADD COLUMN curves TEXT"],
]
"""Entry n takes a file from format n to the next. An empty file is in format 0."""

BUSY_SECONDS = 2.0  # short, because Python handles no signal while SQLite waits

_LOCAL_LOCKS = {"nolock", "localflock", "local_lock=all", "local_lock=posix"}
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_WAL_OFFSET, _WAL = 18, b"\x02"  # in the file's header
_ELSEWHERE = "Use --store with a folder on a local disk, or with a MongoDB URI"


def open_to_write(path: Path) -> sqlite3.Connection:
    """Makes the file, or brings it to the current format in one transaction."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _require_locks(path.parent)
    connection = _connect(path)
    try:
        connection.execute("PRAGMA cache_spill = OFF")  # or a long transaction would touch the file
        if format_of(connection, path) < len(MIGRATIONS):
            connection.execute("PRAGMA journal_mode = DELETE")
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                for statements in MIGRATIONS[format_of(connection, path) :]:
                    for statement in statements:
                        connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    except BaseException:
        connection.close()
        raise
    return connection


def open_to_read(path: Path) -> sqlite3.Connection:
    """Leaves the file in its format, and nothing in a folder that is somebody else's."""
    if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
        with path.open("rb") as file:
            if os.pread(file.fileno(), 1, _WAL_OFFSET) == _WAL:  # as format 1 had
                return _open_copy(path)
    elif not _can_lock(path.parent):
        return _open_copy(path)
    connection = _connect(path)
    try:
        format_of(connection, path)
    except sqlite3.OperationalError as error:
        connection.close()
        if error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY:
            raise
        return _open_copy(path)  # a crash left a journal that only a writer could undo
    return connection


def format_of(connection: sqlite3.Connection, path: Path) -> int:
    (found,) = connection.execute("PRAGMA user_version").fetchone()
    require_format(found, f"the store {path.parent}")
    return found


def blocks_upgrade(connection: sqlite3.Connection) -> bool:
    """A file cannot leave format 1's write-ahead log while any other connection is open."""
    return connection.execute("PRAGMA journal_mode").fetchone() == ("wal",)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)


def _open_copy(path: Path) -> sqlite3.Connection:
    snapshot = sqlite3.connect("")  # a private file, which SQLite deletes
    with tempfile.TemporaryDirectory() as folder:
        for file in path.parent.glob(f"{path.name}*"):
            shutil.copyfile(file, Path(folder, file.name))
        copy = _connect(Path(folder, path.name))
        copy.backup(snapshot)
        copy.close()
    return snapshot


def _can_lock(folder: Path) -> bool:
    """SQLite reports a lack of locks as a busy file or a failing disk, so it is asked for here."""
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            fcntl.lockf(probe, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return error.errno not in _NO_LOCKS
    return True


def _require_locks(folder: Path) -> None:
    if not _can_lock(folder):
        raise UserError(
            f"the file system of {folder} has no file locks, which SQLite needs. {_ELSEWHERE}"
        )
    real = folder.resolve()
    mounts = [m for m in psutil.disk_partitions(all=True) if real.is_relative_to(m.mountpoint)]
    mount = max(reversed(mounts), key=lambda each: len(each.mountpoint), default=None)
    for option in _LOCAL_LOCKS.intersection(mount.opts.split(",") if mount else ()):
        raise UserError(
            f"{folder} is mounted with {option}, so two machines could write to the store at "
            f"once and damage it. {_ELSEWHERE}"
        )


def diagnose(error: Exception, path: Path) -> UserError | None:
    if isinstance(error, OSError):
        return UserError(f"cannot use the store {path.parent}: {error.strerror}")
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
        return Outage(f"another process has locked {path}")
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        causes = (
            "free some disk space"
            if code == sqlite3.SQLITE_FULL
            else "check its disk space and quota"
        )
        return UserError(
            f"cannot write to {path}: {error}. Stored trials are safe: {causes}, "
            "and run the command again"
        )
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return UserError(f"{path} is damaged or is no hpes store: {error}")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
        return UserError(
            f"cannot write to {path}: {error}. Check its folder's permissions, or go on in a "
            "store of your own with `hpes copy`"
        )
    return None
