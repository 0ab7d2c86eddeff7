import os
import signal
import subprocess
import sys
import textwrap
import tracemalloc
from importlib.metadata import entry_points

import nengo
import numpy as np
import pytest
from nengo.exceptions import SignalError, ValidationError
from nengo.utils.progress import ProgressBar

import hpes
from learning_network import learning_network


def simulator(network, **options):
    return hpes.Simulator(network, progress_bar=False, **options)


def test_nengo_finds_the_back_end():
    assert entry_points(group="nengo.backends")["hpes"].load() is hpes.Simulator


@pytest.mark.parametrize("dtype", ["float16", "double precision", int, None])
def test_another_precision_is_refused(dtype):
    with pytest.raises(ValidationError, match="float32"):
        simulator(nengo.Network(), dtype=dtype)


def test_reset_repeats_a_run_and_leaves_earlier_samples_alone():
    model = learning_network()
    with simulator(model.network) as sim:
        sim.run(0.3)
        first, copy = sim.data[model.output], sim.data[model.output].copy()
        sim.reset()
        assert (sim.n_steps, len(sim.data[model.output])) == (0, 0)
        sim.run(0.3)
    np.testing.assert_array_equal(sim.data[model.output], copy)
    np.testing.assert_array_equal(first, copy)


def test_probing_the_weights_changes_nothing():
    outputs = []
    for sample_every in (0.007, 10):
        model = learning_network()
        with model.network:
            nengo.Probe(model.learned, "weights", sample_every=sample_every)
        with simulator(model.network) as sim:
            sim.run(1)
        outputs.append(sim.data[model.output])
    np.testing.assert_array_equal(*outputs)


@pytest.mark.parametrize("rule", [hpes.HPES(), nengo.PES(), nengo.Oja(1e-9)])
def test_learned_weights_can_be_assigned_as_in_nengo(rule):
    model, outputs = learning_network(rule=rule), []
    for sim in (
        nengo.Simulator(model.network, progress_bar=False, optimize=False),
        simulator(model.network, dtype="float64"),
    ):
        with sim:
            sim.run(0.07)
            weights = sim.model.sig[model.learned]["weights"]
            sim.signals[weights] = -3 * sim.signals[weights]
            sim.run(0.1)
        outputs.append(sim.data[model.output])
    np.testing.assert_allclose(*outputs, atol=1e-9)


def test_a_signal_that_was_optimised_away_says_how_to_keep_it():
    model = learning_network()
    with simulator(model.network) as sim, pytest.raises(SignalError, match="optimize=False"):
        sim.signals[sim.model.sig[model.pre.neurons]["in"]]
    with simulator(model.network, optimize=False) as sim:
        sim.step()
        assert sim.signals[sim.model.sig[model.pre.neurons]["in"]].any()


def test_neurons_can_be_reset_by_hand_as_in_nengo():
    model, outputs = learning_network(), []
    for kind, options in (nengo.Simulator, {}), (hpes.Simulator, {"dtype": "float64"}):
        with kind(model.network, progress_bar=False, optimize=False, **options) as sim:
            sim.run(0.05)
            state = sim.model.sig[model.post.neurons]
            sim.signals[state["voltage"]][:] = 0
            sim.signals[state["refractory_time"]][:] = 0.02
            sim.run(0.05)
        outputs.append(sim.data[model.output])
    np.testing.assert_allclose(*outputs, atol=1e-9)


def test_a_signal_that_no_kernel_keeps_is_never_read_as_zero():
    model = learning_network()
    with simulator(model.network, optimize=False) as sim, pytest.raises(SignalError):
        sim.signals[sim.model.sig[model.learned.learning_rule]["delta"]]


def test_a_progress_bar_sees_each_run_end():
    class Bar(ProgressBar):
        def update(self, progress):
            seen.append((progress.name_during, progress.n_steps, progress.finished))

    seen = []
    with hpes.Simulator(learning_network().network, progress_bar=Bar()) as sim:
        sim.run_steps(300)
    assert seen[0] == ("Building", 0, False)
    assert seen[-1] == ("Simulating", 300, True)


@pytest.mark.parametrize(
    "kind",
    [nengo.LIF(), nengo.LIFRate(), nengo.RectifiedLinear(), nengo.Tanh(), nengo.Izhikevich()],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_model_that_diverges_raises_as_in_nengo(kind):
    with nengo.Network(seed=0) as network:
        runaway = nengo.Node(size_in=1)
        nengo.Connection(nengo.Node(1), runaway)
        nengo.Connection(runaway, runaway, transform=1e4)
        nengo.Connection(runaway, nengo.Ensemble(20, 1, neuron_type=kind, label="victim"))
    with simulator(network) as sim, pytest.raises(FloatingPointError, match="diverged"):
        sim.run(0.25)


def test_rate_neurons_that_excite_each_other_without_bound_raise():
    with nengo.Network(seed=0) as network:
        pool = nengo.Ensemble(20, 1, neuron_type=nengo.RectifiedLinear()).neurons
        nengo.Connection(pool, pool, transform=np.ones((20, 20)))
    with simulator(network) as sim, pytest.raises(FloatingPointError, match="diverged"):
        sim.run(1)


def test_memory_does_not_grow_with_simulated_time():
    model = learning_network()
    model.network.probes.clear()
    with simulator(model.network) as sim:
        sim.run(20)
        tracemalloc.start()
        sim.run(200)
        held, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert held < 20_000


def python(program, **options):
    command = [sys.executable, "-c", textwrap.dedent(program)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def test_ctrl_c_stops_a_long_run_between_steps():
    with python("""
        import signal, nengo, hpes
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with nengo.Network() as network:
            probe = nengo.Probe(nengo.Ensemble(500, 1))
        class Announce(nengo.utils.progress.ProgressBar):
            def update(self, progress):
                if progress.n_steps:
                    print("running", flush=True)
        with hpes.Simulator(network, progress_bar=False) as sim:
            try:
                sim.run(1e8, progress_bar=Announce())
            except KeyboardInterrupt:
                sim.step()
                print(sim.n_steps, len(sim.data[probe]))
    """) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            steps, samples = process.communicate(timeout=60)[0].splitlines()[-1].split()
        finally:
            process.kill()
    assert int(steps) == int(samples) > 1


def test_a_second_process_compiles_nothing_even_for_other_sizes():
    program = """
        import numba.core.event, hpes
        from learning_network import learning_network
        with numba.core.event.install_recorder("numba:run_pass") as compiling:
            with hpes.Simulator(learning_network(n_pre=333).network, progress_bar=False) as sim:
                sim.run(0.1)
        print(len(compiling.buffer))
    """
    with simulator(learning_network().network) as sim:
        sim.step()
    with python(program, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}) as process:
        assert process.communicate()[0] == "0\n"
