"""No interrupt, wherever it lands, alters what a run records or what the process does next."""

import signal
import sys
import threading
from collections import Counter
from contextlib import contextmanager

import nengo
import numpy as np
import pytest

import hpes
from learning_network import learning_network
from process_settings import process_settings

STEPS = 70


@pytest.fixture(autouse=True)
def default_handler():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def simulator(calls):
    """With noise drawn ahead, probes that outgrow their buffers, and a function with state."""
    model = learning_network(n_pre=9)
    model.pre.noise = nengo.processes.WhiteNoise(nengo.dists.Gaussian(0, 0.01), seed=0)
    with model.network:
        nengo.Probe(model.learned, "weights", sample_every=0.003)
        if calls is not None:
            nengo.Probe(nengo.Node(lambda t: calls.append(t) or len(calls), size_out=1))
    return hpes.Simulator(model.network, progress_bar=False)


def finish(sim):
    while sim.n_steps < STEPS:
        sim.run_steps(min(1 + sim.n_steps % 4 * 15, STEPS - sim.n_steps))
    return [sim.data[probe] for probe in sim.model.probes]


@contextmanager
def tracing(actions):
    """Counts the visits to each line of the engine, and does `actions[line, visit]` before one."""
    visits = Counter()

    def trace(frame, event, argument):
        if event == "line":
            visits[line := (frame.f_code.co_filename, frame.f_lineno)] += 1
            actions.get((line, visits[line]), lambda: None)()
        return trace if frame.f_globals["__name__"].startswith("hpes.") else None

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        yield visits
    finally:
        sys.settrace(before)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def timeout():
    """As from the handler of another signal, which the simulator does not hold back."""
    raise KeyboardInterrupt


@pytest.mark.parametrize("interrupt", [ctrl_c, timeout])
@pytest.mark.parametrize("has_node", [False, True])
def test_an_interrupt_at_any_line_changes_no_record(has_node, interrupt):
    calls, settings = [], process_settings()
    with simulator(calls if has_node else None) as sim:
        with tracing({}) as visits:
            expected = finish(sim)
        places = {(line, n) for line, last in visits.items() for n in (1, last // 2 + 1, last)}
        interrupted = 0
        for place in places:
            sim.reset()
            calls.clear()
            try:
                with tracing({place: interrupt}):
                    finish(sim)
            except KeyboardInterrupt:
                interrupted += 1
            assert process_settings() == settings, place
            assert len(sim.data[sim.model.probes[0]]) == sim.n_steps
            for found, wanted in zip(finish(sim), expected, strict=True):
                np.testing.assert_array_equal(found, wanted, err_msg=str(place))
    assert interrupted > 100


@pytest.mark.parametrize("interrupt", [ctrl_c, timeout])
def test_an_interrupt_at_any_line_leaves_no_thread_running(interrupt, monkeypatch):
    monkeypatch.setattr("hpes.engine.running.runner.SHORTEST_TEAM_RUN_NS", 0)
    with nengo.Network(seed=0) as network:
        nengo.Probe(nengo.networks.EnsembleArray(400, 80, n_eval_points=20).output)
    with hpes.Simulator(network, progress_bar=False, threads=2) as sim:
        with tracing({}) as visits:
            sim.run_steps(5)
        assert any(file.endswith("team.py") for file, _ in visits)
        tracebacks = []  # a notebook keeps them, so nothing is left to the collector
        for line in visits:
            try:
                with tracing({(line, visits[line]): interrupt}):
                    sim.run_steps(5)
            except KeyboardInterrupt as error:
                tracebacks.append(error)
            for helper in (each for each in threading.enumerate() if each.name == "hpes"):
                helper.join(60)
                assert not helper.is_alive(), line
    assert len(tracebacks) > 30


def test_ctrl_c_lets_a_node_finish_and_a_second_one_does_not():
    finished = []

    def node(t):
        for _ in range(presses):
            ctrl_c()
        finished.append(t)

    with nengo.Network() as network:
        nengo.Node(node, size_out=0)
    with hpes.Simulator(network, progress_bar=False) as sim:
        for presses in 1, 2:  # noqa: B007
            with pytest.raises(KeyboardInterrupt):
                sim.run(1)
            assert (finished, sim.n_steps) == ([0.001], 1)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
