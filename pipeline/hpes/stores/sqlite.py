"""The default store: one SQLite file. Its statements are those of SQLite 3.34, as on RHEL 9."""

import contextlib
import itertools
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hpes.errors import UserError
from hpes.record import State
from hpes.stores import sqlite_file
from hpes.stores.base import Store, guarded
from hpes.stores.documents import Claim, Header, Heartbeat, Job, Key, Stage

FILE_NAME = "studies.sqlite"

ROWS_AT_ONCE = 25
"""Reading few jobs at a time keeps memory flat, and never holds up a writer for long."""

_JOB = "key, state, worker, attempts, request, outcome"
_FINISHED = "state NOT IN ('queued', 'running')"


class SqliteStore(Store):
    """The file is made or upgraded by the first write, so reading leaves no trace."""

    def __init__(self, folder: Path) -> None:
        super().__init__(str(folder), patience=30.0)
        self._path = folder.absolute() / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._can_write = self._batching = False

    @guarded
    def prepare(self) -> None:
        self._writer()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection, self._can_write = None, False

    def diagnose(self, error: Exception) -> UserError | None:
        return sqlite_file.diagnose(error, self._path)

    @contextlib.contextmanager
    def batch(self) -> Iterator[None]:
        """A commit waits for the disk, which takes longer than all else that a trial costs here."""
        self._batching = True
        try:
            yield
        finally:
            self._batching = False
            self._commit()

    @guarded
    def _commit(self) -> None:
        if self._connection is not None:
            self._connection.commit()

    def _writer(self) -> sqlite3.Connection:
        if self._connection is None or not self._can_write:
            self.close()
            self._connection, self._can_write = sqlite_file.open_to_write(self._path), True
        return self._connection

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        database = self._writer()
        if not database.in_transaction:
            database.execute("BEGIN IMMEDIATE")
        with contextlib.nullcontext() if self._batching else database:
            yield database

    @guarded
    def _write(self, statement: str, *values: Any) -> bool:
        """True if it changed a row."""
        with self._transaction() as database:
            return database.execute(statement, values).rowcount > 0

    @guarded
    def _rows(self, statement: str, *values: Any) -> list[Any]:
        if self._connection is None:
            if not self._path.exists():
                return []
            self._connection = sqlite_file.open_to_read(self._path)
        database = self._connection
        if not (self._can_write or sqlite_file.format_of(database, self._path)):
            return []  # another process is making it
        rows = database.execute(statement, values).fetchall()
        if not self._can_write and sqlite_file.blocks_upgrade(database):
            self.close()
        return rows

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

    def create(self, header: Header) -> None:
        insert = "INSERT OR IGNORE INTO studies (id, name, header) VALUES (?, ?, ?)"
        self._write(insert, header.id, header.name, header.encode())

    def save(self, header: Header, driver: str) -> bool:
        update = "UPDATE studies SET header = ? WHERE id = ? AND driver = ?"
        return self._write(update, header.encode(), header.id, driver)

    @guarded
    def delete(self, header: Header) -> None:
        with self._transaction() as database:
            database.execute("DELETE FROM jobs WHERE study = ?", (header.id,))
            database.execute("DELETE FROM attachments WHERE study = ?", (header.id,))
            database.execute("DELETE FROM studies WHERE id = ?", (header.id,))

    @guarded
    def add(self, header: Header, jobs: Sequence[Job]) -> None:
        insert = f"INSERT OR IGNORE INTO jobs (study, {_JOB}, curves, log) VALUES ({_marks(9)})"
        rows = (
            (
                *(header.id, str(job.key), job.run.state, job.run.worker, job.attempts),
                *(job.encode_request(header), *job.encode_outcome().values(), job.log),
            )
            for job in jobs
        )
        with self._transaction() as database:
            database.executemany(insert, rows)

    @guarded
    def _write_each(self, statement: str, header: Header, keys: Collection[Key]) -> None:
        with self._transaction() as database:
            rows = ((header.id, str(key)) for key in keys)
            database.executemany(f"{statement} AND study = ? AND key = ?", rows)

    def withdraw(self, header: Header, keys: Collection[Key]) -> None:
        self._write_each("DELETE FROM jobs WHERE state = 'queued'", header, keys)

    def retry(self, header: Header, keys: Collection[Key]) -> None:
        fresh = "state = 'queued', worker = NULL, attempts = 0, outcome = NULL, curves = NULL"
        self._write_each(f"UPDATE jobs SET {fresh} WHERE {_FINISHED}", header, keys)

    @guarded
    def claim(self, header: Header, worker: str) -> Job | None:
        oldest = "SELECT min(rowid) FROM jobs WHERE study = ? AND state = 'queued'"
        # Idle workers ask often, and a read keeps out no other reader.
        if self._rows(oldest, header.id) in ([], [(None,)]):
            return None
        now = time.time()
        with self._transaction() as database:
            (rowid,) = database.execute(oldest, (header.id,)).fetchone()
            database.execute(
                "UPDATE jobs SET state = 'running', worker = ?, claimed = ?, heartbeat = ? "
                "WHERE rowid = ?",
                (worker, now, now, rowid),
            )
            rows = database.execute(f"SELECT {_JOB} FROM jobs WHERE rowid = ?", (rowid,)).fetchall()
        return _job(header, rows[0]) if rows else None

    def _update_claimed(self, header: Header, job: Job, **columns: Any) -> bool:
        return self._write(
            f"UPDATE jobs SET {', '.join(f'{column} = ?' for column in columns)} "
            "WHERE study = ? AND key = ? AND state = 'running' AND worker = ? AND attempts = ?",
            *(*columns.values(), header.id, str(job.key), job.run.worker, job.attempts),
        )

    def renew(self, header: Header, job: Job) -> bool:
        return self._update_claimed(header, job, heartbeat=time.time())

    def finish(self, header: Header, job: Job) -> bool:
        return self._update_claimed(
            header, job, state=job.run.state, log=job.log, **job.encode_outcome()
        )

    def requeue(self, header: Header, job: Job, attempts: int) -> bool:
        return self._update_claimed(header, job, state="queued", worker=None, attempts=attempts)

    def claims(self, header: Header) -> list[Claim]:
        now = time.time()
        rows = self._rows(
            f"SELECT claimed, heartbeat, {_JOB} FROM jobs WHERE study = ? AND state = 'running'",
            header.id,
        )
        return [Claim(_job(header, job), now - claimed, now - beat) for claimed, beat, *job in rows]

    def jobs(
        self,
        header: Header,
        keys: Collection[Key] | None = None,
        *,
        finished: bool = False,
        logs: bool = False,
        curves: bool = True,
    ) -> list[Job]:
        select = f"SELECT rowid FROM jobs WHERE study = ?{f' AND {_FINISHED}' * finished}"
        if keys is None:
            found: Iterable[Any] = self._rows(select, header.id)
        else:
            found = self._among(f"{select} AND key", map(str, keys), header.id)
        rowids = [rowid for (rowid,) in found]
        has_curves = curves and self._rows("PRAGMA user_version") != [(1,)]
        columns = f"{_JOB}, {'log' if logs else 'NULL'}, {'curves' if has_curves else 'NULL'}"
        rows = self._among(f"SELECT {columns} FROM jobs WHERE rowid", sorted(rowids))
        jobs = (_job(header, row) for row in rows)
        return [job if curves else job.without_curves() for job in jobs]

    def _among(self, select: str, options: Iterable[Any], *values: Any) -> Iterator[Any]:
        for some in itertools.batched(options, ROWS_AT_ONCE, strict=False):
            yield from self._rows(f"{select} IN ({_marks(len(some))})", *values, *some)

    def counts(self, header: Header, stage: Stage | None = None) -> dict[State, int]:
        query = "SELECT state, count(*) FROM jobs WHERE study = ? AND key LIKE ? GROUP BY state"
        return dict(self._rows(query, header.id, f"{stage or ''}%"))

    def attach(self, header: Header, name: str, data: bytes) -> None:
        self._write("INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)", header.id, name, data)

    def attachment(self, header: Header, name: str) -> bytes | None:
        query = "SELECT data FROM attachments WHERE study = ? AND key = ?"
        rows = self._rows(query, header.id, name)
        return rows[0][0] if rows else None

    def attachment_names(self, header: Header) -> list[str]:
        rows = self._rows("SELECT key FROM attachments WHERE study = ?", header.id)
        return [name for (name,) in rows]

    def driver(self, header: Header) -> Heartbeat | None:
        rows = self._rows(
            "SELECT driver, driver_presence, ? - driver_heartbeat FROM studies "
            "WHERE id = ? AND driver IS NOT NULL",
            *(time.time(), header.id),
        )
        return Heartbeat.decode(*rows[0]) if rows else None

    def lock(self, header: Header, driver: Heartbeat, replacing: str | None = None) -> bool:
        return self._write(
            "UPDATE studies SET driver = ?, driver_presence = ?, driver_heartbeat = ? "
            "WHERE id = ? AND (driver = ? OR driver IS ?)",
            *(driver.id, driver.encode(), time.time(), header.id, driver.id, replacing),
        )

    def unlock(self, header: Header, driver: str) -> None:
        self._write(
            "UPDATE studies SET driver = NULL WHERE id = ? AND driver = ?", header.id, driver
        )

    def workers(self) -> list[Heartbeat]:
        rows = self._rows("SELECT id, presence, ? - heartbeat FROM workers", time.time())
        return [Heartbeat.decode(*row) for row in rows]

    def announce_worker(self, worker: Heartbeat) -> None:
        self._write(
            "REPLACE INTO workers VALUES (?, ?, ?)", worker.id, worker.encode(), time.time()
        )

    def remove_worker(self, worker: str) -> None:
        self._write("DELETE FROM workers WHERE id = ?", worker)


def _marks(count: int) -> str:
    return ", ".join("?" * count)


def _job(header: Header, row: Sequence[Any]) -> Job:
    return Job.decode(header, Key.parse(row[0]), *row[1:])
