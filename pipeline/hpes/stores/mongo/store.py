"""The store: jobs in hyperopt's `jobs` collection, and studies and workers beside it."""

import contextlib
import hashlib
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any

from bson import ObjectId
from gridfs import GridFS
from pymongo import WriteConcern
from pymongo.errors import DuplicateKeyError

from hpes.errors import UserError
from hpes.record import State
from hpes.stores.base import Store, guarded
from hpes.stores.documents import Claim, Header, Heartbeat, Job, Key, Stage
from hpes.stores.mongo import connection, layout
from hpes.stores.mongo.layout import BY_KEY, ERROR, NEW, RUNNING, UNCLAIMED
lazy from hpes.stores.mongo.mended import Jobs, Trials

MAX_INLINE_LENGTH = 2_000_000
"""A longer text goes to GridFS, since a whole document must stay under 16 MB."""

_FINISHED = {"state": {"$nin": [NEW, RUNNING]}}
_QUEUED = {"state": NEW, "owner": UNCLAIMED, "book_time": None}
_WITH_SERVER_TIME = {"$addFields": {"now": "$$NOW"}}


class MongoStore(Store):
    """Reading needs no right to write, and leaves no trace."""

    def __init__(self, uri: str) -> None:
        database, name = connection.connect(uri)
        super().__init__(name, patience=0.0)
        # Whatever the URI says, a write counts as done only once a crash could not take it back.
        self._database = database.with_options(write_concern=WriteConcern("majority", j=True))
        self._jobs = self._database["jobs"]
        self._files = GridFS(self._database)
        self._studies = self._database["hpes.studies"]
        self._workers = database["hpes.workers"].with_options(write_concern=WriteConcern(w=1))

    @cached_property
    def _handle(self) -> Jobs:
        return Jobs(self._database)

    @guarded
    def trials(self, exp_key: str, refresh: bool = True) -> Trials:
        """hyperopt's view of a study. Unlike plain `MongoTrials`, it can log in and use TLS."""
        return Trials(self._handle, exp_key=exp_key, refresh=refresh)

    @guarded
    def prepare(self) -> None:
        self._handle.create_indexes()
        exposed = {"hpes.study": {"$exists": True}, "state": NEW, "owner": None}  # by format 1
        self._jobs.update_many(exposed, {"$set": _QUEUED}, hint=layout.QUEUE)

    def close(self) -> None:
        self._database.client.close()

    def diagnose(self, error: Exception) -> UserError | None:
        return connection.diagnose(error, self.name)

    def _stored(self, header: Header, text: str | None, kind: str = "job") -> str | ObjectId | None:
        if text is None or len(text) <= MAX_INLINE_LENGTH:
            return text
        data = text.encode()
        file = {"study": header.id, "kind": kind, "digest": hashlib.sha256(data).hexdigest()}
        found = self._files.find_one(file)
        return found._id if found else self._files.put(data, **file)

    def _text(self, stored: Any) -> Any:
        if isinstance(stored, ObjectId) and (file := self._files.find_one(stored)):
            return file.read()
        return stored

    def _outcome(self, header: Header, job: Job) -> dict[str, Any]:
        return {name: self._stored(header, text) for name, text in job.encode_outcome().items()}

    # Studies

    @guarded
    def names(self) -> list[str]:
        return [study["_id"] for study in self._studies.find({}, ["_id"], sort=[("created", 1)])]

    @guarded
    def names_with_queued_jobs(self) -> list[str]:
        studies = list(self._studies.find({}, ["id"], sort=[("created", 1)]))
        waiting = {"hpes.study": {"$in": [study["id"] for study in studies]}, "state": NEW}
        queued = self._jobs.distinct("hpes.study", waiting)
        return [study["_id"] for study in studies if study["id"] in queued]

    @guarded
    def header(self, name: str) -> Header | None:
        study = self._studies.find_one({"_id": name})
        return Header.decode(name, self._text(study.get("header"))) if study else None

    @guarded
    def create(self, header: Header) -> None:
        self.prepare()
        if self._studies.count_documents({"_id": header.name}):
            return
        study = {
            "header": self._stored(header, header.encode(), "header"),
            "created": ObjectId(),
            "driver": None,
        }
        with contextlib.suppress(DuplicateKeyError):
            self._studies.insert_one(_study(header) | study)

    @guarded
    def save(self, header: Header, driver: str) -> bool:
        locked = _study(header) | {"driver": driver}
        stored = self._stored(header, header.encode(), "header")
        before = self._studies.find_one_and_update(locked, {"$set": {"header": stored}}, ["header"])
        if before and isinstance(stored, ObjectId):  # the one before stays, for readers under way
            older = {"kind": "header", "_id": {"$nin": [stored, before["header"]]}}
            self._delete_files(header, older)
        return before is not None

    def _delete_files(self, header: Header, which: dict[str, Any]) -> None:
        for file in self._files.find({"study": header.id} | which):
            self._files.delete(file._id)

    @guarded
    def delete(self, header: Header) -> None:
        self._handle.delete_all(_own(header))
        self._delete_files(header, {})
        self._studies.delete_one(_study(header))

    # The queue

    @guarded
    def add(self, header: Header, jobs: Sequence[Job]) -> None:
        for stage in dict.fromkeys(job.key.stage for job in jobs):
            own = [job for job in jobs if job.key.stage == stage]
            trials = self.trials(layout.exp_key(header.name, stage), refresh=False)
            miscs = [layout.misc_of(header, job) for job in own]
            tids, results = (
                [misc["tid"] for misc in miscs],
                [layout.result_of(header, j) for j in own],
            )
            documents = trials.new_trial_docs(tids, [None] * len(own), results, miscs)
            for document, job in zip(documents, own, strict=True):
                document["state"] = layout.STATES[job.run.state][0]
                document["owner"] = UNCLAIMED if job.run.state == "queued" else job.run.worker
                request = {"request": self._stored(header, job.encode_request(header))}
                texts = request | self._outcome(header, job)
                document["hpes"] = layout.own_fields(header, job) | texts
            trials.insert_trial_docs(documents)

    @guarded
    def withdraw(self, header: Header, keys: Collection[Key]) -> None:
        self._handle.delete(_own(header, keys) | {"state": NEW})

    @guarded
    def retry(self, header: Header, keys: Collection[Key]) -> None:
        fresh = {"result": {"status": "new"}, "hpes.attempts": 0, "hpes.curves": None}
        self._jobs.update_many(_own(header, keys) | _FINISHED, {"$set": _QUEUED | fresh})

    @guarded
    def claim(self, header: Header, worker: str) -> Job | None:
        while document := self._handle.reserve(worker, _own(header)):
            if job := self._identified(header, document):
                return job
        return None

    def _identified(self, header: Header, running: Mapping[str, Any]) -> Job | None:
        """Sets aside a document that names no job. The driver will queue the missing job anew."""
        if (job := layout.job_of(header, running, self._text)) is None:
            failure = {"state": ERROR, "error": "malformed job document"}
            self._jobs.update_one({"_id": running["_id"]}, {"$set": failure})
        return job

    @guarded
    def _update_claimed(self, header: Header, job: Job, changes: dict[str, Any]) -> bool:
        # Both values were read from the store, and $eq keeps them from being read as operators.
        claim = {"owner": {"$eq": job.run.worker}, "hpes.attempts": {"$eq": job.attempts}}
        return self._handle.update_claimed(_own(header, [job.key]) | claim, changes)

    def renew(self, header: Header, job: Job) -> bool:
        return self._update_claimed(header, job, {})

    @guarded
    def finish(self, header: Header, job: Job) -> bool:
        own = self._outcome(header, job) | {"log": job.log}
        outcome = {f"hpes.{name}": value for name, value in own.items()}
        theirs = {"state": layout.DONE, "result": layout.result_of(header, job)}
        return self._update_claimed(header, job, theirs | outcome)

    def requeue(self, header: Header, job: Job, attempts: int) -> bool:
        return self._update_claimed(header, job, _QUEUED | {"hpes.attempts": attempts})

    @guarded
    def claims(self, header: Header) -> list[Claim]:
        running = {"$match": _own(header) | {"state": RUNNING}}
        return [
            Claim(job, _age(document, "book_time"), _age(document, "refresh_time"))
            for document in self._jobs.aggregate([running, _WITH_SERVER_TIME])
            if (job := self._identified(header, document))
        ]

    @guarded
    def jobs(
        self,
        header: Header,
        keys: Collection[Key] | None = None,
        *,
        finished: bool = False,
        logs: bool = False,
        curves: bool = True,
    ) -> list[Job]:
        query = _own(header, keys) | (_FINISHED if finished else {})
        left_out = ["misc", *["hpes.log"] * (not logs), *["hpes.curves"] * (not curves)]
        # A driver polls for a few keys; by state, the server would walk every finished job.
        hint = BY_KEY if finished and keys else None
        found = {
            str(document["_id"]): job if curves else job.without_curves()
            for document in self._jobs.find(query, dict.fromkeys(left_out, False), hint=hint)
            if (job := layout.job_of(header, document, self._text))
        }
        return [found[id] for id in sorted(found)]

    @guarded
    def counts(self, header: Header, stage: Stage | None = None) -> dict[State, int]:
        match = _own(header) | ({"hpes.stage": stage} if stage else {})
        group = {"_id": {"state": "$state", "status": "$result.status"}, "jobs": {"$sum": 1}}
        counts: Counter[State] = Counter()
        for row in self._jobs.aggregate([{"$match": match}, {"$group": group}]):
            state = layout.state_of(row["_id"].get("state"), row["_id"].get("status"))
            counts[state] += row["jobs"]
        return dict(counts)

    @guarded
    def attach(self, header: Header, name: str, data: bytes) -> None:
        file = {"study": header.id, "filename": name}
        if not self._files.exists(file):
            self._files.put(data, exp_key=header.name, **file)

    @guarded
    def attachment(self, header: Header, name: str) -> bytes | None:
        file = self._files.find_one({"study": header.id, "filename": name})
        return file.read() if file else None

    @guarded
    def attachment_names(self, header: Header) -> list[str]:
        return self._database["fs.files"].distinct("filename", {"study": header.id})

    # Who is at work

    @guarded
    def driver(self, header: Header) -> Heartbeat | None:
        locked = {"$match": _study(header) | {"driver": {"$ne": None}}}
        for study in self._studies.aggregate([locked, {"$unset": "header"}, _WITH_SERVER_TIME]):
            return Heartbeat.decode(study["driver"], study["presence"], _age(study, "heartbeat"))
        return None

    @guarded
    def lock(self, header: Header, driver: Heartbeat, replacing: str | None = None) -> bool:
        available = _study(header) | {"driver": {"$in": [driver.id, replacing]}}
        return (
            self._studies.update_one(available, _beat(driver, driver=driver.id)).matched_count > 0
        )

    @guarded
    def unlock(self, header: Header, driver: str) -> None:
        self._studies.update_one(_study(header) | {"driver": driver}, {"$set": {"driver": None}})

    @guarded
    def workers(self) -> list[Heartbeat]:
        return [
            Heartbeat.decode(worker["_id"], worker["presence"], _age(worker, "heartbeat"))
            for worker in self._workers.aggregate([_WITH_SERVER_TIME])
        ]

    @guarded
    def announce_worker(self, worker: Heartbeat) -> None:
        self._workers.update_one({"_id": worker.id}, _beat(worker), upsert=True)

    @guarded
    def remove_worker(self, worker: str) -> None:
        self._workers.delete_one({"_id": worker})


def _study(header: Header) -> dict[str, Any]:
    return {"_id": header.name, "id": header.id}


def _own(header: Header, keys: Collection[Key] | None = None) -> dict[str, Any]:
    among = {} if keys is None else {"hpes.key": {"$in": [str(key) for key in keys]}}
    return {"hpes.study": str(header.id), **among}


def _beat(presence: Heartbeat, **fields: Any) -> dict[str, Any]:
    return {"$set": {"presence": presence.encode(), **fields}, "$currentDate": {"heartbeat": True}}


def _age(document: Mapping[str, Any], field: str) -> float:
    then = document.get(field)
    return (document["now"] - then).total_seconds() if isinstance(then, datetime) else math.inf
