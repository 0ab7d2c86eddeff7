"""Workers in processes of their own, and what happens when they, the driver or the server fail."""

import contextlib
import signal
import time
from dataclasses import replace

import pytest

from harness import BOWL, essence, has_ended, wait_until
from hpes.stores import open_store
from servers import Mongod

OWN = ("--objective", "model.py:objective", "--jobs", 1)


def start_driver(lab, *arguments):
    return lab.start("search", "bowl", "--jobs", 0, "--no-report", *arguments)


def jobs(store):
    return store.jobs(store.header("bowl"))


@pytest.fixture(autouse=True)
def model_that_can_be_held(lab):
    lab.model(BOWL)


@pytest.fixture
def sqlite(lab):
    with open_store() as store:
        yield store


def test_a_worker_may_start_first_and_leaves_when_idle(lab, location):
    (lab.folder / "hold").touch()
    worker = lab.start("worker", "--store", location, *OWN)
    wait_until(lambda: "1 live worker" in lab.hpes("status", "--store", location).out)
    driver = start_driver(lab, "--store", location)
    wait_until(lambda: "1/1 busy" in lab.hpes("status", "--store", location).out)
    assert "5 queued, 1 running" in lab.hpes("status", "bowl", "--store", location).out
    (lab.folder / "hold").unlink()
    assert driver.wait(120) == 0
    assert {trial.runs[0].worker.split(":")[1] for trial in lab.study(store=location).trials} == {
        str(worker.pid)
    }
    assert "leaving" in lab.hpes("worker", "--store", location, *OWN, "--idle-timeout", 0).err


def test_a_worker_is_not_idle_while_jobs_are_queued(lab):
    start_driver(lab)
    wait_until(lab.counts)
    assert "leaving after 6 runs" in lab.hpes("worker", *OWN, "--idle-timeout", 0).err


@pytest.mark.parametrize(("parallel", "said"), [(1, True), (2, False)])
def test_a_search_says_when_parallel_leaves_workers_idle(lab, parallel, said):
    lab.config(sampler="tpe", parallel=parallel, trials=4)
    (lab.folder / "hold").touch()
    driver = lab.start("search", "bowl", "--jobs", 2, "--lease", 1, "--no-report")
    wait_until(lambda: len(lab.started_runners()) == parallel)
    wait_until(lambda: ("leaves workers idle" in driver.output) == said)
    (lab.folder / "hold").unlink()
    assert driver.wait(120) == 0
    assert ("leaves workers idle" in driver.output) == said


def test_status_gives_the_rate_and_the_time_left(lab):
    (lab.folder / "slow").touch()
    lab.start("search", "bowl", "--jobs", 1, "--trials", 10_000)

    def measured():
        return [s for s in lab.hpes("status", "--json").json["studies"] if s["runs_per_second"]]

    (status,) = wait_until(measured)
    assert status["runs_per_second"] <= 20  # each run sleeps for 0.05 s
    assert status["seconds_left"] * status["runs_per_second"] == pytest.approx(10_000, rel=0.3)


def test_a_search_says_that_it_has_no_workers_and_refuses_a_second_driver(lab, location):
    driver = start_driver(lab, "--store", location)
    wait_until(lambda: "No workers" in driver.output)
    assert "--objective model.py:objective" in lab.hpes("status", "--store", location).out
    assert "already has a running driver" in lab.search("--store", location, code=2).err
    driver.kill()
    driver.wait()
    lab.search("--store", location)
    assert lab.counts(store=location) == {"done": 6}


def test_a_frozen_driver_is_replaced_and_then_gives_way(lab, mongod):
    uri = mongod.new_uri()
    frozen = start_driver(lab, "--store", uri, "--lease", 1)
    wait_until(lambda: "No workers" in frozen.output)
    frozen.send_signal(signal.SIGSTOP)
    wait_until(lambda: "interrupted" in lab.hpes("status", "--store", uri).out)
    lab.search("--store", uri, "--trials", 9)
    study = lab.study(store=uri)
    frozen.send_signal(signal.SIGCONT)
    assert frozen.wait(120) == 2 and "taken over" in frozen.output
    assert lab.study(store=uri) == study


def test_a_worker_runs_only_the_code_that_it_was_given(lab, sqlite):
    driver = start_driver(lab)
    wait_until(lab.counts)
    brief = ("worker", "--idle-timeout", 0, "--jobs", 1)
    assert "allow it with --objective model.py:objective" in lab.hpes(*brief).err
    assert "model.py" not in lab.hpes(*brief, "--study", "another").err
    lab.model(BOWL.replace("0.3", "0.4"))
    lab.start("worker", *OWN)
    wait_until(lambda: "model.py has changed in objective" in driver.output)
    assert "model.py has changed in objective" in lab.hpes("status").out
    assert lab.counts() == {"queued": 6} and not lab.started_runners()

    lab.model(BOWL)
    header = sqlite.header("bowl")
    sqlite.save(replace(header, code=header.code | {"nengo": "3.2.0"}), sqlite.driver(header).id)
    assert "nengo is 3.2.0 in the study" in lab.hpes(*brief, *OWN).err


def test_sigterm_hands_a_trial_back_without_waiting_for_its_lease(lab, sqlite):
    (lab.folder / "hold").touch()
    start_driver(lab, "--lease", 10_000)
    worker = lab.start("worker", *OWN)
    wait_until(lab.started_runners)
    runners = worker.runners()
    worker.terminate()
    worker.wait(60)
    assert all(map(has_ended, runners))
    assert [(job.run.state, job.attempts) for job in jobs(sqlite)] == [("queued", 0)] * 6
    assert sqlite.workers() == []


def test_a_lease_is_renewed_while_compiled_code_holds_the_interpreter(lab, sqlite):
    lab.model("Path('started-0').touch()\n__import__('ctypes').PyDLL(None).sleep(10_000)")
    start_driver(lab, "--lease", 60)
    worker = lab.start("worker", *OWN)
    wait_until(lab.started_runners)
    header = sqlite.header("bowl")
    wait_until(lambda: (claim := sqlite.claims(header)[0]).held_for - claim.silent_for > 1.5)
    runners = worker.runners()
    worker.kill()
    wait_until(lambda: all(map(has_ended, runners)))


def test_a_frozen_workers_trial_is_run_again_and_its_late_result_refused(lab, mongod):
    uri = mongod.new_uri()
    (lab.folder / "hold").touch()
    driver = start_driver(lab, "--store", uri, "--lease", 2)
    frozen = lab.start("worker", "--store", uri, *OWN)
    wait_until(lab.started_runners)
    frozen.send_signal(signal.SIGSTOP)
    (lab.folder / "hold").unlink()
    lab.start("worker", "--store", uri, *OWN)
    assert driver.wait(120) == 0 and "went silent" in driver.output
    study = lab.study(store=uri)
    frozen.send_signal(signal.SIGCONT)
    wait_until(lambda: "Lost the lease" in frozen.output)
    assert lab.study(store=uri) == study
    assert lab.counts(store=uri) == {"done": 6}


def test_a_trial_whose_workers_keep_dying_fails_with_that_reason(lab, sqlite):
    lab.config(trials=1)
    driver = start_driver(lab, "--lease", 0.5)
    wait_until(lab.counts)
    while driver.poll() is None:
        sqlite.claim(sqlite.header("bowl"), "doomed")
        time.sleep(0.05)
    assert "it killed 5 workers; the last time, the lease of doomed ran out" in driver.output


def test_driver_and_worker_wait_out_an_outage_and_say_so(lab, tmp_path_factory):
    with contextlib.closing(Mongod(tmp_path_factory.mktemp("outage"))) as server:
        uri = server.new_uri()
        (lab.folder / "hold").touch()
        driver = start_driver(lab, "--store", uri)
        worker = lab.start("worker", "--store", uri, *OWN)
        wait_until(lab.started_runners)
        server.close()
        (lab.folder / "hold").unlink()
        wait_until(lambda: all("Waiting for the store" in each.output for each in (driver, worker)))
        server.start()
        assert driver.wait(120) == 0 and "is back" in driver.output
        lab.search()
        assert essence(lab.study(store=uri)) == essence(lab.study())
