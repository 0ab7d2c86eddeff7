"""A study that is battered at random and revised midway must equal the same study run serially.

For a longer run, set HPES_FAULT_TRIALS, HPES_FAULTS and HPES_FAULT_SEED. With HPES_FAULT_NETWORK=1,
under `unshare -rn`, each worker gets a network namespace of its own, whose link is also cut.
"""

import contextlib
import itertools
import os
import random
import signal
import socket
import subprocess
import time
from collections import Counter

import pytest

from harness import BOWL, SPACE, essence, wait_until
from hpes.stores import open_store
from servers import Mongod

TRIALS = int(os.environ.get("HPES_FAULT_TRIALS", 80))
FAULTS = int(os.environ.get("HPES_FAULTS", 6))
SEED = int(os.environ.get("HPES_FAULT_SEED", 0))
NETWORK = os.environ.get("HPES_FAULT_NETWORK") == "1"

LEASE = 2.0
WORKERS = 2
BRIDGE = "10.77.0.1"

# While there is a gate, each run waits for a ticket, so that the study outlasts its faults.
MODEL = f"""
while Path("gate").exists():
    try:
        next(Path().glob("ticket-*")).unlink()
        break
    except (StopIteration, FileNotFoundError):
        time.sleep(0.02)
assert seed % 44, "a run that fails"  # only the search has seeds that 4 divides
for stage in range(1, 9):
    hpes.report_progress((params["x"] - 0.3) ** 2 + abs(params["n"] - 4) / 10 + 0.01 / stage)
{BOWL}"""


def ip(command):
    subprocess.run(["ip", *command.split()], check=True)


def make_bridge():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run under `unshare -rn`"
    ip("link set lo up")
    ip("link add lab type bridge")
    ip("link set lab address 02:00:00:00:00:01")  # or else it changes as workers come and go
    ip(f"address add {BRIDGE}/16 dev lab")
    ip("link set lab up")


class Cluster:
    def __init__(self, lab, server):
        self.lab, self.server = lab, server
        self.uri = server.new_uri() if server else "battered"
        self._numbers = itertools.count(2)
        self._links = {}
        self.driver = None
        self.workers = [self._start_worker() for _ in range(WORKERS)]

    def start_driver(self):
        options = ["--store", self.uri, "--jobs", 0, "--lease", LEASE, "--no-report"]
        self.driver = self.lab.start("search", "bowl", *options, "--accept-changes")

    def _start_worker(self):
        options = ["--store", self.uri, "--jobs", 2, "--objective", "model.py:objective"]
        if not NETWORK:
            return self.lab.start("worker", *options)
        number = next(self._numbers)
        join = (
            f"ip link add eth0 type veth peer name w{number} netns {os.getpid()} && "
            f"ip address add 10.77.1.{number}/16 dev eth0 && ip link set eth0 up && "
            f"nsenter -n -t {os.getpid()} ip link set w{number} master lab up && "
        )
        through = ["unshare", "-n", "sh", "-c", join + 'exec "$@"', "sh"]
        worker = self.lab.start("worker", *options, through=through)
        self._links[worker] = f"w{number}"
        return worker

    def kill_worker(self, index, ending=signal.SIGKILL):
        self.workers[index].send_signal(ending)
        self.workers[index] = self._start_worker()

    def preempt_worker(self, index):
        self.kill_worker(index, signal.SIGTERM)

    def freeze_worker(self, index):
        self.workers[index].send_signal(signal.SIGSTOP)
        time.sleep(1.5 * LEASE)
        self.workers[index].send_signal(signal.SIGCONT)

    def cut_link(self, index):
        ip(f"link set {self._links[self.workers[index]]} down")
        time.sleep(1.5 * LEASE)
        ip(f"link set {self._links[self.workers[index]]} up")

    def kill_driver(self, index):
        assert self.driver.poll() is None, self.driver.output
        self.driver.kill()
        self.driver.wait()
        self.start_driver()

    def kill_server(self, index):
        self.server.close()
        self.server.start()

    def kill_workers_at_the_gate(self):
        """Random faults can miss every run. This one is sure to cost a lease."""
        with contextlib.closing(open_store(self.uri)) as store:
            header = store.header("bowl")
            wait_until(lambda: not any(self.lab.folder.glob("ticket-*")))
            wait_until(lambda: any(claim.held_for > LEASE for claim in store.claims(header)))
        for index in range(WORKERS):
            self.kill_worker(index)

    def await_everyone(self):
        """One that has yet to reach the server would take an outage for a wrong address."""
        wait_until(lambda: "searching" in self.driver.output)
        wait_until(lambda: all("is taking trials" in each.output for each in self.workers))

    def search_through(self, faults, rng):
        folder = self.lab.folder
        (folder / "gate").touch()
        self.start_driver()
        for fault in faults:
            self.await_everyone()
            tickets = [folder / f"ticket-{n}" for n in range((TRIALS // 2 - 1) // len(faults))]
            for ticket in tickets:
                ticket.touch()
            left = rng.randrange(len(tickets))
            wait_until(lambda left=left: len(list(folder.glob("ticket-*"))) <= left)
            getattr(self, fault)(rng.randrange(WORKERS))
        self.await_everyone()
        self.kill_workers_at_the_gate()
        (folder / "gate").unlink()
        assert self.driver.wait(600) == 0, self.driver.output


def write_revision(lab, revision):
    """The second has both another optimum and a wider range."""
    lab.model(MODEL.replace("0.3", ["0.3", "1.2"][revision]))
    space = SPACE | {"x": {"low": -1.0, "high": 1.0 + revision}}
    rescore = {"top": 3, "rerank_seeds": 2, "final_seeds": 4}
    settings = {"seed": SEED, "rescore": rescore, "stopping": True}
    lab.config(sampler="tpe", trials=TRIALS // 2, space=space, **settings)


@pytest.mark.parametrize("on_server", [False, True], ids=["sqlite", "mongod"])
def test_every_trial_is_recorded_once_and_as_if_nothing_had_happened(
    lab, tmp_path_factory, on_server
):
    rng = random.Random(SEED)
    kinds = ["kill_driver", "kill_worker", "preempt_worker", "freeze_worker"]
    kinds += (["kill_server"] + ["cut_link"] * NETWORK) * on_server
    faults = list(itertools.islice(itertools.cycle(kinds), FAULTS))
    rng.shuffle(faults)
    for revision in (0, 1):
        write_revision(lab, revision)
        lab.search("--accept-changes")
    serial = lab.study()
    assert {trial.state for trial in serial.trials} == {"done", "failed", "stopped"}
    assert serial.counts["outdated"] == TRIALS // 2

    if NETWORK and "lab" not in dict(socket.if_nameindex()).values():
        make_bridge()
    (lab.folder / "slow").touch()
    host = BRIDGE if NETWORK else "127.0.0.1"
    with contextlib.ExitStack() as stack:
        server = Mongod(tmp_path_factory.mktemp("faults"), host=host) if on_server else None
        if server:
            stack.callback(server.close)
        cluster = Cluster(lab, server)
        for revision in (0, 1):
            write_revision(lab, revision)
            cluster.search_through(faults[revision::2], rng)
        store = stack.enter_context(open_store(cluster.uri))
        jobs = store.jobs(store.header("bowl"))
        assert essence(lab.study(store=cluster.uri)) == essence(serial)
    numbers = sorted(job.key.trial for job in jobs if job.key.stage == "search")
    assert numbers == list(range(TRIALS // 2 * 2))
    rerun = sum(job.attempts for job in jobs)
    assert rerun, "no fault cost a lease, so the test has shown nothing"
    assert not any("Traceback" in process.output for process in lab.processes)
    print(f"{TRIALS} trials, {rerun} leases lost, faults: {dict(Counter(faults))}")
