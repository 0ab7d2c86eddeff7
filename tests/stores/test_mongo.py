import contextlib
import random
import re
from urllib.parse import quote

import hyperopt
import pymongo
import pytest
from hyperopt import mongoexp
from hypothesis import given
from hypothesis import strategies as st

from harness import essence, wait_until
from hpes.errors import UserError
from hpes.stores import open_store
from hpes.stores.mongo import connection, layout
from servers import PASSWORD, free_port

RESCORE = {"top": 2, "rerank_seeds": 2, "final_seeds": 2}


def test_the_constants_are_hyperopts():
    states = [layout.NEW, layout.RUNNING, layout.DONE, layout.ERROR]
    assert states == hyperopt.JOB_STATES[:4]
    assert {status for _, status in layout.STATES.values()} == set(hyperopt.STATUS_STRINGS)


def test_plain_mongotrials_reads_the_search_trials_of_a_study(lab, mongod):
    uri = mongod.new_uri()
    lab.model("assert params['x'] < 0.5\nreturn params['x'] + random.gauss(0, 1)")
    lab.config(trials=12, rescore=RESCORE)
    lab.search("--store", uri)
    study = lab.study(store=uri)
    plain = mongoexp.MongoTrials(uri.replace("mongodb:", "mongo:") + "/jobs", exp_key="bowl")
    with plain.handle.conn:
        assert plain.best_trial["tid"] == study.best_trial.number
        assert plain.argmin == study.best_trial.params
        assert plain.losses() == [trial.loss for trial in study.trials]
        assert set(plain.statuses()) == {"ok", "fail"}


def test_the_mended_classes_serve_hyperopts_own_calls(mongod):
    with contextlib.closing(open_store(mongod.new_uri())) as store:
        trials = store.trials("theirs")
        jobs = trials.handle
        assert trials.new_trial_ids(2) + trials.new_trial_ids(1) == [0, 1, 2]
        domain = hyperopt.Domain(None, {"x": hyperopt.hp.uniform("x", 0, 1)})
        first, second = hyperopt.rand.suggest([0, 1], domain, trials, seed=0)
        trials.insert_trial_docs([first])
        assert "_id" in jobs.insert(second)
        taken = jobs.reserve("host", exp_key="theirs")
        stale = dict(taken)
        jobs.set_attachment(taken, b"blob", "name")
        jobs.update(taken, {"state": layout.DONE, "result": {"status": "ok", "loss": 1.0}})
        with pytest.raises(mongoexp.OperationFailure):
            jobs.update(stale, {"state": layout.NEW})
        trials.refresh()
        assert trials.best_trial["tid"] == 0
        assert trials.trial_attachments(trials.best_trial)["name"] == b"blob"
        assert (len(jobs), trials.count_by_state_unsynced(layout.NEW)) == (2, 1)
        trials.delete_all()
        assert (len(jobs), jobs.gfs.find_one()) == (0, None)


DAMAGE = [
    {"$set": {"hpes.request": "not JSON"}},
    {"$set": {"hpes.request": b"cos\nsystem\n(S'touch unpickled'\ntR."}},
    {"$set": {"hpes.request": '{"params": {}, "derived": {}, "limits": [], "seed": -1}'}},
    {"$set": {"hpes.attempts": {"$gt": ""}}},
    {"$unset": {"hpes.attempts": 1, "hpes.request": 1}},
    {"$set": {"state": "strange", "result": 7}},
    {"$set": {"state": layout.ERROR}},
    {"$set": {"state": layout.DONE, "result.status": "ok", "hpes.outcome": '{"measures": 1}'}},
]
HARMLESS_DAMAGE = [
    {"$set": {"hpes.key": 7}},
    {"$set": {"state": layout.RUNNING, "owner": {"$bad": 1}, "refresh_time": "never"}},
    {"$unset": {"misc": 1, "result": 1, "version": 1}},
    {"$set": {"version": "seven"}},
]


def test_a_malformed_document_fails_that_job_alone(lab, mongod):
    uri = mongod.new_uri()
    lab.config(trials=16)
    driver = lab.start("search", "bowl", "--store", uri, "--jobs", 0, "--no-report", "--lease", 2)
    wait_until(lambda: lab.counts(store=uri) == {"queued": 16})
    with pymongo.MongoClient(uri) as client:
        for number, damage in enumerate(DAMAGE + HARMLESS_DAMAGE):
            client.get_database().jobs.update_one({"tid": number}, damage)
    lab.start("worker", "--store", uri, "--jobs", 1, "--objective", "model.py:objective")
    assert driver.wait(120) == 0, driver.output

    study = lab.study(store=uri)
    assert all("malformed" in trial.reason for trial in study.trials[: len(DAMAGE)])
    lab.search()
    assert essence(study)[0][len(DAMAGE) :] == essence(lab.study())[0][len(DAMAGE) :]
    assert not (lab.folder / "unpickled").exists()
    lab.hpes("trials", "bowl", "--store", uri)
    lab.search("--store", uri, "--trials", 17)


def test_no_password_reaches_output_or_the_store(lab, secure_mongod, monkeypatch):
    uri = secure_mongod.new_uri()
    monkeypatch.setenv("HPES_STORE", uri)
    lab.model("print(os.environ, sys.argv)\nreturn params['x']")
    results = [lab.search(), lab.hpes("status"), lab.hpes("trials", "bowl", "--show", 0)]
    results += [lab.hpes("best", "nonesuch", code=2), lab.hpes("copy", "bowl", "--to", uri, code=2)]
    results += [lab.hpes("status", uri, code=2), lab.hpes("status", f"--stor={uri}", code=2)]
    with pymongo.MongoClient(uri) as client:
        database = client.get_database()
        stored = [list(database[name].find()) for name in database.list_collection_names()]
    assert "environ" in str(stored)
    assert "ecret" in uri and "ecret" not in f"{results} {stored}"


def test_reading_needs_no_right_to_write(lab, secure_mongod):
    uri = secure_mongod.new_uri()
    lab.search("--store", uri)
    guest = uri.replace("lab:", "guest:")
    assert "finished" in lab.hpes("status", "--store", guest).out
    assert lab.hpes("best", "bowl", "--json", "--store", guest).json["params"]
    assert "readWrite" in lab.hpes("delete", "bowl", "--yes", "--store", guest, code=2).err


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("ecret", "ecret2", "refused the user name or password"),
        (r"//.*@", "//", "needs a user"),
        (r"&tlsCAFile=[^&]*", "", "certificate verify failed"),
        (r"&tls=true&tlsCAFile=[^&]*", "", "tls=true"),
        (r"tls=", "tsl=", "malformed: Unknown option"),
        (r"\?", "/jobs?", "malformed"),
        (r"lab:.*@", f"lab:{PASSWORD}@", "percent-encode"),
        (r"mongodb://", "mongo://", "such as mongodb://"),
        (r"mongodb://", "", "such as mongodb://"),
        (r":\d+/", ":{port}/", "cannot reach"),
    ],
)
def test_a_store_that_cannot_be_used_gives_one_line(lab, secure_mongod, old, new, cause):
    uri = re.sub(old, new.format(port=free_port()), secure_mongod.new_uri(), count=1)
    if cause in ("certificate verify failed", "tls=true", "cannot reach"):
        uri += "&serverSelectionTimeoutMS=1500"
    error = lab.search("--store", uri, code=2).err
    assert cause in error and error.count("\n") == 1
    assert "ecret" not in error
    assert {path.name for path in lab.folder.iterdir()} == {"model.py", "bowl.toml"}


@given(
    st.lists(st.sampled_from([*"@:/?#&=%[], ", "123", "tls=", "%41"]), max_size=5), st.integers()
)
def test_no_part_of_a_password_is_quoted_however_it_is_typed(symbols, seed):
    pieces = [*symbols, "zq", "zq"]
    random.Random(seed).shuffle(pieces)
    password = "".join(pieces)
    try:
        shown = str(connection._parse(f"mongodb://lab:{password}@127.0.0.1/db")["nodelist"])
    except UserError as error:
        shown = str(error)
    assert "zq" not in shown and "123" not in shown
    encoded = connection._parse(f"mongodb://lab:{quote(password, safe='')}@127.0.0.1/db")
    assert encoded["password"] == password
