import multiprocessing
import threading

import nengo
import numpy as np
import pytest
from nengo.exceptions import ValidationError

import hpes
from learning_network import learning_network


def large(output=np.sin):
    with nengo.Network(seed=0) as network:
        array = nengo.networks.EnsembleArray(400, 80, n_eval_points=20)
        nengo.Connection(nengo.Node(output), array.input, transform=np.ones((80, 1)))
        nengo.Probe(array.output, synapse=0.01)
    return network


def record(threads):
    with hpes.Simulator(network := large(), progress_bar=False, threads=threads) as sim:
        sim.run_steps(300)
    assert bool(sim._program.team) == (threads > 1)
    return sim.data[network.probes[0]]


@pytest.mark.filterwarnings("ignore:.*use of fork")  # the threads are those of other tests
def test_a_forked_child_can_use_threads_after_its_parent_did():
    expected, before = record(1), threading.active_count()
    np.testing.assert_array_equal(record(2), expected)
    assert threading.active_count() == before
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(record, [5]).get(60), expected)


def test_no_thread_outlives_a_run_that_fails():
    before = threading.active_count()
    network = large(lambda t: 1 / (0.2 - round(t, 3)))
    with hpes.Simulator(network, progress_bar=False, threads=2) as sim:
        with pytest.raises(ZeroDivisionError):
            sim.run(1)
        assert threading.active_count() == before


def test_the_environment_sets_the_default_and_a_small_model_uses_one(monkeypatch):
    monkeypatch.setenv("HPES_THREADS", "3")
    with hpes.Simulator(learning_network().network, progress_bar=False) as sim:
        assert (sim.threads, sim._program.team) == (3, None)


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_number_of_threads_is_refused(threads):
    with pytest.raises(ValidationError, match="threads"):
        hpes.Simulator(nengo.Network(), threads=threads)
