"""The default store: one SQLite file, shared by the processes of one machine."""

import json
import sqlite3
import time
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from hpes.errors import UserError
from hpes.record import State
from hpes.stores.base import Outage, Store, guarded
from hpes.stores.documents import Claim, Header, Heartbeat, Job, Key, Stage, require_format

FILE_NAME = "studies.sqlite"

_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS studies (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, header TEXT NOT NULL,
    driver TEXT, driver_presence TEXT, driver_heartbeat REAL
);
CREATE TABLE IF NOT EXISTS jobs (
    study TEXT NOT NULL, key TEXT NOT NULL, state TEXT NOT NULL,
    worker TEXT, attempts INTEGER NOT NULL, claimed REAL, heartbeat REAL,
    request TEXT NOT NULL, outcome TEXT, log TEXT NOT NULL,
    UNIQUE (study, key)
);
CREATE INDEX IF NOT EXISTS queue ON jobs (study, state);
CREATE TABLE IF NOT EXISTS attachments (
    study TEXT NOT NULL, key TEXT NOT NULL, data BLOB NOT NULL, UNIQUE (study, key)
);
CREATE TABLE IF NOT EXISTS workers (id TEXT PRIMARY KEY, presence TEXT, heartbeat REAL);
PRAGMA user_version = 1;
COMMIT;
"""

_JOB = "key, state, worker, attempts, request, outcome"
_FINISHED = "state NOT IN ('queued', 'running')"
_AMONG_KEYS = "key IN (SELECT value FROM json_each(?))"


class SqliteStore(Store):
    """The file is made when the first study is, so reading leaves no trace."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), patience=30.0)
        self._path = folder.absolute() / FILE_NAME
        self._connection: sqlite3.Connection | None = None

    @guarded
    def prepare(self) -> None:
        self._database()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def diagnose(self, error: Exception) -> UserError | None:
        if isinstance(error, OSError):
            return UserError(f"cannot write to the store {self.name}: {error.strerror}")
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
            return Outage(f"another process has locked {self._path}")
        if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            return UserError(
                f"cannot write to {self._path}: {error}. Stored trials are safe: "
                "free some disk space and run the command again"
            )
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return UserError(f"{self._path} is damaged or is no hpes store: {error}")
        if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM):
            return UserError(f"cannot use {self._path}: {error}; check its folder's permissions")
        return None

    def _database(self) -> sqlite3.Connection:
        if self._connection is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # A short timeout, because Python handles no signal while SQLite waits.
            connection = sqlite3.connect(self._path, timeout=2)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            require_format(version, f"the store {self.name}")
            if version == 0:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(_SCHEMA)
            # A commit then survives any crash of a process without waiting for the disk. A power
            # cut can take back the last few, which leaves their jobs to be run again.
            connection.execute("PRAGMA synchronous = NORMAL")
            self._connection = connection
        return self._connection

    @guarded
    def _rows(self, statement: str, *values: Any) -> list[Any]:
        if self._connection is None and not self._path.exists():
            return []
        with self._database() as database:
            return database.execute(statement, values).fetchall()

    def names(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT name FROM studies ORDER BY rowid")]

    def names_with_queued_jobs(self) -> list[str]:
        rows = self._rows(
            "SELECT name FROM studies WHERE EXISTS "
            "(SELECT 1 FROM jobs WHERE study = studies.id AND state = 'queued') ORDER BY rowid"
        )
        return [name for (name,) in rows]

    def header(self, name: str) -> Header | None:
        rows = self._rows("SELECT header FROM studies WHERE name = ?", name)
        return Header.decode(name, rows[0][0]) if rows else None

    @guarded
    def create(self, header: Header) -> None:
        with self._database() as database:
            database.execute(
                "INSERT OR IGNORE INTO studies (id, name, header) VALUES (?, ?, ?)",
                (header.id, header.name, header.encode()),
            )

    def save(self, header: Header, driver: str) -> bool:
        update = "UPDATE studies SET header = ? WHERE id = ? AND driver = ? RETURNING 1"
        return bool(self._rows(update, header.encode(), header.id, driver))

    @guarded
    def delete(self, header: Header) -> None:
        with self._database() as database:
            database.execute("DELETE FROM jobs WHERE study = ?", (header.id,))
            database.execute("DELETE FROM attachments WHERE study = ?", (header.id,))
            database.execute("DELETE FROM studies WHERE id = ?", (header.id,))

    @guarded
    def add(self, header: Header, jobs: Sequence[Job]) -> None:
        rows = [
            (
                *(header.id, str(job.key), job.run.state, job.run.worker, job.attempts),
                *(job.encode_request(), job.encode_outcome(), job.log),
            )
            for job in jobs
        ]
        with self._database() as database:
            database.executemany(
                f"INSERT OR IGNORE INTO jobs (study, {_JOB}, log) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                rows,
            )

    def withdraw(self, header: Header, keys: Collection[Key]) -> None:
        self._rows(
            f"DELETE FROM jobs WHERE study = ? AND state = 'queued' AND {_AMONG_KEYS}",
            *(header.id, _json(keys)),
        )

    def forget(self, header: Header, keys: Collection[Key]) -> None:
        self._rows(
            f"DELETE FROM jobs WHERE study = ? AND {_FINISHED} AND {_AMONG_KEYS}",
            *(header.id, _json(keys)),
        )

    def claim(self, header: Header, worker: str) -> Job | None:
        oldest = "SELECT min(rowid) FROM jobs WHERE study = ? AND state = 'queued'"
        # Idle workers ask often, and a read takes no lock.
        if self._rows(oldest, header.id) == [(None,)]:
            return None
        now = time.time()
        rows = self._rows(
            "UPDATE jobs SET state = 'running', worker = ?, claimed = ?, heartbeat = ? "
            f"WHERE rowid = ({oldest}) RETURNING {_JOB}",
            *(worker, now, now, header.id),
        )
        return _job(rows[0]) if rows else None

    def _update_claimed(self, header: Header, job: Job, **columns: Any) -> bool:
        changed = self._rows(
            f"UPDATE jobs SET {', '.join(f'{column} = ?' for column in columns)} "
            "WHERE study = ? AND key = ? AND state = 'running' AND worker = ? AND attempts = ? "
            "RETURNING 1",
            *(*columns.values(), header.id, str(job.key), job.run.worker, job.attempts),
        )
        return bool(changed)

    def renew(self, header: Header, job: Job) -> bool:
        return self._update_claimed(header, job, heartbeat=time.time())

    def finish(self, header: Header, job: Job) -> bool:
        return self._update_claimed(
            header, job, state=job.run.state, outcome=job.encode_outcome(), log=job.log
        )

    def requeue(self, header: Header, job: Job, attempts: int) -> bool:
        return self._update_claimed(header, job, state="queued", worker=None, attempts=attempts)

    def claims(self, header: Header) -> list[Claim]:
        now = time.time()
        rows = self._rows(
            f"SELECT claimed, heartbeat, {_JOB} FROM jobs WHERE study = ? AND state = 'running'",
            header.id,
        )
        return [Claim(_job(job), now - claimed, now - beat) for claimed, beat, *job in rows]

    def jobs(
        self,
        header: Header,
        keys: Collection[Key] | None = None,
        *,
        finished: bool = False,
        logs: bool = False,
    ) -> list[Job]:
        query = f"SELECT {_JOB}{', log' if logs else ''} FROM jobs WHERE study = ?"
        values = [header.id]
        if keys is not None:
            query += f" AND {_AMONG_KEYS}"
            values.append(_json(keys))
        if finished:
            query += f" AND {_FINISHED}"
        return [_job(row) for row in self._rows(f"{query} ORDER BY rowid", *values)]

    def counts(self, header: Header, stage: Stage | None = None) -> dict[State, int]:
        query = "SELECT state, count(*) FROM jobs WHERE study = ? AND key LIKE ? GROUP BY state"
        return dict(self._rows(query, header.id, f"{stage or ''}%"))

    def attach(self, header: Header, key: Key, data: bytes) -> None:
        self._rows("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)", header.id, str(key), data)

    def attachment(self, header: Header, key: Key) -> bytes | None:
        query = "SELECT data FROM attachments WHERE study = ? AND key = ?"
        rows = self._rows(query, header.id, str(key))
        return rows[0][0] if rows else None

    def driver(self, header: Header) -> Heartbeat | None:
        rows = self._rows(
            "SELECT driver, driver_presence, ? - driver_heartbeat FROM studies "
            "WHERE id = ? AND driver IS NOT NULL",
            *(time.time(), header.id),
        )
        return Heartbeat.decode(*rows[0]) if rows else None

    def lock(self, header: Header, driver: Heartbeat, replacing: str | None = None) -> bool:
        locked = self._rows(
            "UPDATE studies SET driver = ?, driver_presence = ?, driver_heartbeat = ? "
            "WHERE id = ? AND (driver = ? OR driver IS ?) RETURNING 1",
            *(driver.id, driver.encode(), time.time(), header.id, driver.id, replacing),
        )
        return bool(locked)

    def unlock(self, header: Header, driver: str) -> None:
        self._rows(
            "UPDATE studies SET driver = NULL WHERE id = ? AND driver = ?", header.id, driver
        )

    def workers(self) -> list[Heartbeat]:
        rows = self._rows("SELECT id, presence, ? - heartbeat FROM workers", time.time())
        return [Heartbeat.decode(*row) for row in rows]

    def announce_worker(self, worker: Heartbeat) -> None:
        self._rows("REPLACE INTO workers VALUES (?, ?, ?)", worker.id, worker.encode(), time.time())

    def remove_worker(self, worker: str) -> None:
        self._rows("DELETE FROM workers WHERE id = ?", worker)


def _json(keys: Collection[Key]) -> str:
    return json.dumps([str(key) for key in keys])


def _job(row: Sequence[Any]) -> Job:
    return Job.decode(Key.parse(row[0]), *row[1:])
