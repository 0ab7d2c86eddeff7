"""What every store must do. Each test runs on SQLite, on mongod, and with a password over TLS."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from hpes.errors import UserError
from hpes.record import Choices, Definition, Range, Revision, Run
from hpes.stores import open_store
from hpes.stores.documents import Header, Heartbeat, Job, Key
from hpes.stores.reading import find_header, read_study

pytestmark = pytest.mark.parametrize(
    "location", ["sqlite", "mongod", "secure_mongod"], indirect=True
)

DEFINITION = Definition("task", "1", {"a": None}, {"x": Range(0.0, 1.0), "c": Choices(["p", 1])})
REVISIONS = [Revision(DEFINITION)]
AWKWARD = [
    "$where",
    "a.b",
    "'; DROP TABLE jobs; --",
    '{"$ne": null}',
    "../up",
    "%",
    "κ 🧠",
    "A",
    "a",
]


def job(number, stage="search", **params):
    return Job(Key(stage, number), params or {"x": number / 10}, Run(number, "queued"))


def done(claimed, loss=0.5, **changes):
    return replace(
        claimed, run=replace(claimed.run, state="done", measures={"loss": loss}, **changes)
    )


@pytest.fixture
def header(store):
    header = Header("study", REVISIONS, planned=3)
    store.create(header)
    return header


def test_an_empty_store_has_nothing(store):
    assert store.names() == store.workers() == store.names_with_queued_jobs() == []
    with pytest.raises(UserError, match="it has no studies"):
        find_header(store, "study")


def test_the_first_study_of_a_name_stays_and_only_its_driver_changes_it(store, header):
    rival = Header("study", REVISIONS, planned=9)
    store.create(rival)
    store.lock(header, Heartbeat("driver", {}))
    assert not store.save(rival, "driver")
    assert not store.save(replace(header, planned=4), "a driver without the lock")
    assert store.header("study") == header
    assert store.save(replace(header, planned=5), "driver")
    assert store.header("study") == replace(header, planned=5)


def test_names_and_values_stay_text(store):
    for name in AWKWARD:
        header = Header(name, [Revision(replace(DEFINITION, space={name: Choices(AWKWARD)}))], 1)
        store.create(header)
        store.add(header, [job(0, **{name: name})])
        claimed = store.claim(header, name)
        assert store.finish(header, replace(claimed.failed(name), log=f"{name}\0"))
    assert store.names() == AWKWARD
    for name in AWKWARD:
        (trial,) = read_study(store, name).trials
        assert (trial.params, trial.reason, trial.runs[0].worker) == ({name: name}, name, name)
        assert store.jobs(store.header(name), logs=True)[0].log == f"{name}\0"


def test_jobs_are_claimed_oldest_first_and_added_only_once(store, header):
    store.add(header, [job(0), job(1)])
    store.add(header, [job(1, x=0.99), job(2)])
    assert store.names_with_queued_jobs() == ["study"]
    claimed = [store.claim(header, "w") for _ in range(3)]
    assert [each.params for each in claimed] == [{"x": 0.0}, {"x": 0.1}, {"x": 0.2}]
    assert store.claim(header, "w") is None
    assert store.names_with_queued_jobs() == []


def test_a_result_comes_back_exactly(store, header):
    asked = replace(
        job(0, x=0.1 + 0.2, c=[10**30, None]), derived={"κS": 1e-300}, limits=[None, 2.0]
    )
    store.add(header, [asked])
    claimed = store.claim(header, "w")
    assert claimed == replace(asked, run=Run(0, "running", worker="w"))
    measures = {"loss": 1 / 3, "curve": [math.inf, 5e-324], "$a.b": "é", "whole": 2**70}
    run = Run(0, "done", measures, None, 1.5, 1.25, 1e9, "w", {"numpy": "2"}, [0.5])
    assert store.finish(header, replace(claimed, run=run, log="printed"))
    assert store.jobs(header, logs=True) == [replace(asked, run=run, log="printed")]


def test_a_large_fixed_value_is_stored_once_and_comes_back_in_each_job(store):
    table = list(range(10_000))
    header = Header("large", [Revision(replace(DEFINITION, fixed={"table": table}))], 2)
    store.create(header)
    jobs = [job(0, table=table, x=1), job(1, x=1, table=[0.0, *table[1:]]), job(2)]
    store.add(header, jobs)
    assert repr(store.jobs(header)) == repr(jobs)
    assert len(jobs[0].encode_request(header)) < 200


def test_a_late_result_is_refused_even_from_the_same_worker(store, header):
    store.add(header, [job(0)])
    stale = store.claim(header, "w")
    assert store.requeue(header, stale, attempts=1)
    assert not store.finish(header, done(stale))
    fresh = store.claim(header, "w")
    assert not store.renew(header, stale)
    assert not store.requeue(header, stale, attempts=1)
    assert not store.finish(header, done(stale, loss=1.0))
    assert not store.finish(header, done(fresh, loss=1.0, worker="another"))
    assert store.finish(header, done(fresh, loss=2.0))
    assert not store.finish(header, done(fresh, loss=3.0))
    assert [each.run.loss for each in store.jobs(header)] == [2.0]


def test_a_heartbeat_renews_a_lease(store, header):
    store.add(header, [job(0)])
    claimed = store.claim(header, "w")
    time.sleep(0.1)
    assert store.renew(header, claimed)
    (claim,) = store.claims(header)
    assert claim.job == claimed
    assert claim.held_for - claim.silent_for >= 0.09
    assert claim.silent_for >= 0


def test_racing_workers_never_share_a_job(location, store, header):
    store.add(header, [job(number) for number in range(60)])

    def drain(worker):
        with open_store(location) as own:
            return [claimed.key.trial for claimed in iter(lambda: own.claim(header, worker), None)]

    with ThreadPoolExecutor(4) as threads:
        taken = [number for numbers in threads.map(drain, "abcd") for number in numbers]
    assert sorted(taken) == list(range(60))


def test_jobs_are_counted_selected_and_withdrawn_by_state(store, header):
    store.add(header, [*map(job, range(5)), job(0, "rerank")])
    store.finish(header, done(store.claim(header, "w")))
    store.finish(header, store.claim(header, "w").failed("why"))
    store.finish(header, replace(store.claim(header, "w"), run=Run(2, "stopped", worker="w")))
    store.claim(header, "w")
    assert store.counts(header) == {"done": 1, "failed": 1, "stopped": 1, "running": 1, "queued": 2}
    assert store.counts(header, "rerank") == {"queued": 1}
    keys = [Key("search", number) for number in (4, 3, 2, 0)]
    assert [each.key.trial for each in store.jobs(header, keys, finished=True)] == [0, 2]
    store.withdraw(header, keys)
    assert [each.key.trial for each in store.jobs(header, keys)] == [0, 2, 3]
    store.retry(header, keys)
    assert store.counts(header) == {"failed": 1, "running": 1, "queued": 3}
    assert store.claim(header, "w") == replace(job(0), run=Run(0, "running", worker="w"))


def test_a_deleted_study_leaves_nothing_for_its_namesake(store, header):
    key, large = "final/0/0/", bytes(range(256)) * 70_000  # over a MongoDB document's limit
    other = Header("other", REVISIONS, 1)
    store.create(other)
    store.add(other, [job(0)])
    store.add(header, [job(0)])
    claimed = store.claim(header, "w")
    store.attach(header, key, large)
    store.attach(header, key, b"again")
    assert store.attachment(header, key) == large

    store.delete(header)
    assert store.jobs(header) == []
    assert store.attachment(header, key) is None
    namesake = Header("study", REVISIONS, 1)
    store.create(namesake)
    store.add(namesake, [job(0)])
    store.claim(namesake, "w")
    assert not store.finish(header, done(claimed))
    assert (store.counts(namesake), store.counts(other)) == ({"running": 1}, {"queued": 1})


def test_a_study_has_one_driver(store, header):
    first, second = Heartbeat("first", {"n": 1}), Heartbeat("second", {})
    assert store.driver(header) is None
    assert store.lock(header, first) and store.lock(header, first)
    assert not store.lock(header, second)
    assert not store.lock(header, second, replacing="someone else")
    store.unlock(header, "second")
    assert replace(store.driver(header), silent_for=0.0) == first
    assert store.lock(header, second, replacing="first")
    assert not store.lock(header, first)
    store.unlock(header, "second")
    assert not store.lock(header, first, replacing="first")
    assert store.driver(header) is None


def test_workers_come_fall_silent_and_go(store):
    store.prepare()
    store.announce_worker(Heartbeat("brief", {}, lease=0.01))
    store.announce_worker(Heartbeat("steady", {"busy": 0}, lease=1000))
    store.announce_worker(Heartbeat("steady", {"busy": 1}, lease=1000))
    time.sleep(0.03)
    seen = {worker.id: (worker.alive, worker.details) for worker in store.workers()}
    assert seen == {"brief": (False, {}), "steady": (True, {"busy": 1})}
    store.remove_worker("brief")
    assert [worker.id for worker in store.workers()] == ["steady"]
