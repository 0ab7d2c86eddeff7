"""hyperopt's `MongoJobs` and `MongoTrials`, with the calls that pymongo 4 removed mended.

`Jobs` also gains what a lease needs: times from the server's clock, and writes that take effect
only while a claim holds.
"""

from collections.abc import Iterable
from typing import Any

from gridfs import GridFS
from hyperopt import JOB_STATE_NEW, JOB_STATE_RUNNING
from hyperopt.base import SONify
from hyperopt.mongoexp import MongoJobs, MongoTrials, OperationFailure
from pymongo import ReturnDocument, WriteConcern
from pymongo.database import Database
from pymongo.errors import BulkWriteError

from hpes.stores.mongo.layout import BY_KEY, QUEUE

Document = dict[str, Any]

_DUPLICATE_KEY = 11000


class Jobs(MongoJobs):
    def __init__(self, database: Database[Any]) -> None:
        super().__init__(database, database.jobs, GridFS(database), database.client, None, "spec")
        # Claims and heartbeats need not wait for the disk: losing one only runs its job again.
        self._unjournaled = database.jobs.with_options(write_concern=WriteConcern(w=1))
        self._indexed = False

    def __len__(self) -> int:
        return self.jobs.count_documents({})

    def create_indexes(self) -> None:
        if not self._indexed:
            super().create_indexes()
            # Sparse, because the collection may also hold experiments of plain hyperopt.
            self.jobs.create_index(BY_KEY, unique=True, sparse=True)
            self.jobs.create_index(QUEUE)
            self._indexed = True

    def insert(self, job: Document) -> Document:
        return job | {"_id": self.jobs.insert_one(SONify(job)).inserted_id}

    def insert_missing(self, jobs: list[Document]) -> None:
        try:
            self.jobs.insert_many(jobs, ordered=False)
        except BulkWriteError as error:
            codes = {each["code"] for each in error.details["writeErrors"]}
            if codes != {_DUPLICATE_KEY} or error.details["writeConcernErrors"]:
                raise

    def delete(self, job: Document) -> None:
        self.jobs.delete_many(job)

    def delete_all(self, cond: Document | None = None) -> None:
        for job in self.jobs.find({**(cond or {}), "_attachments": {"$exists": True}}):
            for _, file_id in job["_attachments"]:
                self.gfs.delete(file_id)
        self.delete(cond or {})

    def reserve(
        self, host_id: str, cond: Document | None = None, exp_key: str | None = None
    ) -> Document | None:
        """Takes the oldest new job."""
        scope = {} if exp_key is None else {"exp_key": exp_key}
        return self._unjournaled.find_one_and_update(
            {**(cond or {}), **scope, "state": JOB_STATE_NEW},
            _change({"owner": host_id, "state": JOB_STATE_RUNNING}, book_time="$$NOW"),
            sort=[("_id", 1)],
            return_document=ReturnDocument.AFTER,
        )

    def update(
        self, doc: Document, dct: Document, collection: Any = None, do_sanity_checks: bool = True
    ) -> Document:
        changes = {name: value for name, value in dct.items() if name != "_id"}
        changes["version"] = doc.get("version", 0) + 1
        found = (self.jobs if collection is None else collection).update_one(
            {"_id": doc["_id"], "version": doc.get("version")}, {"$set": changes}
        )
        if do_sanity_checks and not found.matched_count:
            raise OperationFailure(f"job {doc['_id']} has been changed or deleted")
        doc.update(changes)
        return doc

    def update_claimed(self, claim: Document, changes: Document) -> bool:
        """Changes a running job, and renews its lease, if it still matches `claim`."""
        jobs = self.jobs if changes else self._unjournaled
        found = jobs.update_one(claim | {"state": JOB_STATE_RUNNING}, _change(changes), hint=BY_KEY)
        return found.matched_count == 1


def _change(values: Document, **expressions: str) -> list[Document]:
    """Not `$inc`: one job with a malformed version would make it fail, and so block the queue."""
    version = {"$convert": {"input": "$version", "to": "int", "onError": 0, "onNull": 0}}
    stamps = {"version": {"$add": [version, 1]}, "refresh_time": "$$NOW", **expressions}
    return [{"$set": {name: {"$literal": value} for name, value in values.items()} | stamps}]


class Trials(MongoTrials):
    handle: Jobs

    def _insert_trial_docs(self, docs: list[Document]) -> list[int]:
        if docs:
            self.handle.insert_missing(docs)
        return [doc["tid"] for doc in docs]

    def count_by_state_unsynced(self, arg: int | Iterable[int]) -> int:
        scope = {} if self._exp_key is None else {"exp_key": self._exp_key}
        states = [arg] if isinstance(arg, int) else list(arg)
        return self.handle.jobs.count_documents({**scope, "state": {"$in": states}})

    def new_trial_ids(self, last_id: int) -> list[int]:
        """`last_id` is hyperopt's name for how many."""
        counter = self.handle.db.job_ids.find_one_and_update(
            {"a": 0},
            {"$inc": {"last_id": last_id}},
            upsert=True,
            return_document=ReturnDocument.AFTER,
        )
        return list(range(counter["last_id"] - last_id, counter["last_id"]))
