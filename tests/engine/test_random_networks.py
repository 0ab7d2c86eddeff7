"""Properties of the engine that must hold for any network."""

import os
import pickle
from typing import get_args

import nengo
import numpy as np
import pytest

import hpes
from hpes.engine.compiling import linear, ordering, phases
from hpes.engine.compiling.learning.forms import Form
from hpes.engine.compiling.learning.rls import SymmetricMatrix
from hpes.engine.kernels.jit.kernel import KERNELS
from random_networks import RandomNetwork

STEPS = 130
SEEDS = range(int(os.environ.get("HPES_RANDOM_NETWORKS", 40)))

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in exp")


def run(sim, *chunks):
    with sim:
        for steps in chunks:
            sim.run_steps(steps)
    return [sim.data[probe] for probe in sim.model.probes]


def assert_identical(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other)


def both_simulators(seed):
    network = RandomNetwork(seed).network
    # Nengo's optimiser reorders operators, which hands out other seeds for noise.
    optimize = seed % 5 > 0
    return (
        nengo.Simulator(network, progress_bar=False, optimize=False),
        hpes.Simulator(network, progress_bar=False, optimize=optimize, dtype="float64"),
    )


def assert_same_run(reference, sim, steps):
    records = zip(sim.model.probes, run(sim, steps), run(reference, steps), strict=True)
    for probe, found, wanted in records:
        tolerance = 1e-9 * abs(wanted).max() + 1e-13
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance, err_msg=str(probe))


@pytest.mark.parametrize("seed", SEEDS)
def test_float64_matches_nengo(seed):
    assert_same_run(*both_simulators(seed), STEPS)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_no_way_of_interrupting_a_run_changes_it(seed, tmp_path):
    first = int(np.random.default_rng(seed).integers(STEPS))
    network = RandomNetwork(seed).network
    expected = run(hpes.Simulator(network, progress_bar=False), STEPS)

    sim = hpes.Simulator(network, progress_bar=False)
    sim.run_steps(first)
    sim.save_checkpoint(tmp_path / "checkpoint.npz")
    assert_identical(run(sim, 1, STEPS - first - 1), expected)

    network = RandomNetwork(seed).network
    resumed = hpes.Simulator.from_checkpoint(tmp_path / "checkpoint.npz", network, False)
    assert_identical(run(resumed, STEPS - first), expected)


@pytest.mark.parametrize("seed", SEEDS[1::4])
def test_reset_forgets_all_that_nengo_forgets(seed):
    simulators = both_simulators(seed)
    for sim in simulators:
        sim.run_steps(57)
        sim.reset(seed=5)
    assert_same_run(*simulators, 60)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_threads_change_no_bit(seed, monkeypatch):
    monkeypatch.setattr(linear, "LARGE", 0)
    network = RandomNetwork(seed).network
    expected = run(hpes.Simulator(network, progress_bar=False, threads=1), STEPS)
    for limit in "SMALLEST_STEP", "SMALLEST_PHASE", "SMALLEST_TASK":
        monkeypatch.setattr(phases, limit, 0)
    monkeypatch.setattr(phases, "LONGEST_CHAIN", 5000)
    monkeypatch.setattr(phases, "COLUMNS", 64)
    sim = hpes.Simulator(network, progress_bar=False, threads=3)
    assert sim._program.team.size > 1
    assert_identical(run(sim, STEPS), expected)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_operators_are_in_nengos_order(seed):
    with nengo.Simulator(RandomNetwork(seed).network, progress_bar=False, optimize=False) as sim:
        assert ordering.step_order(ordering.dependencies(sim.model.operators)) == sim.step_order


def test_a_pickled_simulator_carries_on_exactly():
    with nengo.Network(seed=0) as network:
        noise = nengo.Node(nengo.processes.WhiteNoise(scale=False))
        pool = nengo.Ensemble(40, 1)
        nengo.Connection(noise, pool)
        weights, rule = np.zeros((40, 40)), nengo.BCM(1e-11)
        nengo.Connection(pool.neurons, pool.neurons, transform=weights, learning_rule_type=rule)
        nengo.Probe(pool.neurons, "voltage")
    sim = hpes.Simulator(network, progress_bar=False)
    sim.run_steps(70)
    copy = pickle.loads(pickle.dumps(sim))
    assert_identical(run(copy, 70), run(sim, 70))


def test_the_networks_reach_every_kernel_and_every_form_of_learning(monkeypatch):
    """Otherwise the tests above would say less than they seem to."""
    monkeypatch.setattr(linear, "LARGE", 0)
    kernels, forms = set(), set()
    for seed in SEEDS:
        with hpes.Simulator(RandomNetwork(seed).network, progress_bar=False) as sim:
            program = sim._program
        kernels |= {call.kernel for call in program.table.calls}
        forms |= {type(matrix) for matrix in program.context.learned.values()}
    modules = {kernel: kernel.body.__module__.split(".")[2:] for kernel in KERNELS}
    in_steps = {k for k, path in modules.items() if path[:1] == ["kernels"] and path[1] != "loop"}
    assert {kernel.name for kernel in in_steps - kernels} == set()
    assert forms == {*get_args(Form), SymmetricMatrix}
