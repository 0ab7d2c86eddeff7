"""Large documents, passing errors, DNS, and other programs on the same database."""

import contextlib
import socket
from dataclasses import replace

import dns.resolver
import pymongo
import pytest
from hyperopt.mongoexp import MongoJobs
from pymongo.collection import Collection

from golden import restore
from harness import essence
from hpes.record import Definition, Revision, Run
from hpes.stores import open_store
from hpes.stores.base import Outage
from hpes.stores.documents import Header, Job, Key

HEADER = Header("study", [Revision(Definition("task", "1", {}, {}))], planned=1)
JOB = Job(Key("search", 0), {"x": 1}, Run(0, "queued"))


def test_megabytes_of_fixed_parameters_and_measures_are_stored(lab, mongod):
    uri = mongod.new_uri()
    lab.model("return {'loss': params['x'], 'echo': params['table'][:200_000]}")
    rescore = {"top": 1, "rerank_seeds": 1, "final_seeds": 1}
    lab.config(
        trials=2, rescore=rescore, fixed={"table": "🧠" * 750_000}
    )  # 9 MB as JSON, for each revision
    lab.search("--store", uri)
    lab.config(trials=2, seeds=2, rescore=rescore, fixed={"table": "🧠" * 750_000})
    lab.search("--store", uri)
    study = lab.study(store=uri)
    assert study.winner.score.measures["echo"] == study.definition.fixed["table"][:200_000]
    lab.hpes("copy", "bowl", "--store", uri, "--to", "trials")
    assert essence(lab.study()) == essence(study)
    lab.hpes("delete", "bowl", "--store", uri, "--yes")
    with pymongo.MongoClient(uri) as client:
        assert client.get_database()["fs.chunks"].count_documents({}) == 0


@pytest.mark.parametrize("code", [6, 7, 89, 134, 262, 9001])
def test_an_error_that_pymongo_calls_retryable_is_waited_out(mongod, code):
    uri = mongod.new_uri() + f"?appname=unlucky-{code}"
    with open_store(uri) as store, pymongo.MongoClient(mongod.new_uri()) as client:
        store.create(HEADER)
        store.add(HEADER, [JOB])

        def fail(command, times):
            data = {"failCommands": [command], "errorCode": code, "appName": f"unlucky-{code}"}
            mode = {"times": times}
            client.admin.command("configureFailPoint", "failCommand", mode=mode, data=data)

        fail("findAndModify", 1)
        with pytest.raises(Outage):
            store.claim(HEADER, "w")
        with store.waiting(60):
            fail("findAndModify", 1)
            claimed = store.claim(HEADER, "w")
            fail("update", 1)
            assert store.finish(HEADER, claimed.failed("as it should"))
            fail("find", 2)  # pymongo tries a read twice
            assert [job.run.reason for job in store.jobs(HEADER)] == ["as it should"]


def test_a_dns_timeout_is_an_outage_and_is_named(monkeypatch):
    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        resolver = dns.resolver.Resolver(configure=False)
        resolver.port, resolver.nameservers = silent.getsockname()[1], ["127.0.0.1"]
        monkeypatch.setattr(dns.resolver, "default_resolver", resolver)
        uri = "mongodb+srv://lab:secret@db.lab.test/hpes?connectTimeoutMS=200"
        with open_store(uri) as store, pytest.raises(Outage, match="in DNS") as outage:
            store.names()
    assert "secret" not in str(outage.value)


@pytest.fixture
def stock_worker(monkeypatch):
    """hyperopt's own way to claim a job, with the call that it needs from pymongo 3."""

    def find_and_modify(jobs, query, update, new, upsert):
        return jobs.find_one_and_update(query, update, return_document=new, upsert=upsert)

    def reserve(uri):
        with contextlib.closing(pymongo.MongoClient(uri)) as client:
            database = client.get_database()
            return MongoJobs(database, database.jobs, None, client, None, "spec").reserve("stock")

    monkeypatch.setattr(Collection, "find_and_modify", find_and_modify, raising=False)
    return reserve


def test_hyperopts_own_worker_takes_its_own_jobs_and_none_of_ours(mongod, stock_worker):
    uri = mongod.new_uri()
    with open_store(uri) as store, pymongo.MongoClient(uri) as client:
        store.create(HEADER)
        store.add(HEADER, [JOB])
        assert stock_worker(uri) is None
        store.requeue(HEADER, store.claim(HEADER, "w"), attempts=1)
        assert stock_worker(uri) is None
        store.finish(HEADER, store.claim(HEADER, "w").failed("once"))
        store.retry(HEADER, [JOB.key])
        client.get_database().jobs.insert_one({"exp_key": "theirs", "state": 0, "owner": None})
        store.prepare()
        assert stock_worker(uri)["exp_key"] == "theirs"
        assert store.claim(HEADER, "w") == replace(JOB, run=Run(0, "running", worker="w"))


def test_jobs_that_format_1_queued_are_hidden_from_hyperopts_worker(mongod, stock_worker):
    restore(uri := mongod.new_uri(), 1)
    with open_store(uri) as store, pymongo.MongoClient(uri) as client:
        client.get_database().jobs.update_many({}, {"$set": {"state": 0, "owner": None}})
        store.prepare()
        assert stock_worker(uri) is None
        assert store.claim(store.header("golden"), "w").params["x"] == 1
