"""What every task that teaches the circuit shares: its costs, neuron types and weights."""

import typing

import nengo
import numpy as np
import pytest

import hpes
from hpes import tasks
from hpes.attachments import Attachments, collecting, pack
from hpes.tasks.parameters import CircuitParameters
from hpes.tasks.populations import NEURON_TYPES
from hpes.tasks.signals import settled

SHORT = {"learning_time": 0.2, "tests": 1, "test_time": 0.1, "final_test_time": 0.3}
FEW_DIGITS = {"neurons_per_dimension": 2, "passes": 0.004, "scored_digits": 6}


def attached_by(name, params, **options):
    with collecting(True) as files:
        measures = tasks.find(name).objective(params, 0, **options)
    return measures, Attachments(pack(files))


def ensemble_of(end):
    """The population at one end of a connection; a rule's input goes to the neurons it teaches."""
    end = end.connection.post_obj if isinstance(end, nengo.connection.LearningRule) else end
    return getattr(end, "ensemble", end)


def reached_from(network, source):
    """The populations that hear `source`, directly or through nodes."""
    for connection in network.all_connections:
        if ensemble_of(connection.pre_obj) is source:
            target = ensemble_of(connection.post_obj)
            is_population = isinstance(target, nengo.Ensemble)
            yield from [target] if is_population else reached_from(network, target)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("binding", SHORT | {"post_neurons_per_dimension": 11}),
        ("binding", SHORT | {"control": True}),
        ("binding", SHORT | {"protocol": "paper"}),
        ("transmission", SHORT | {"teacher": "exact", "neuron_type": "RegularLIF"}),
        ("digits", FEW_DIGITS),
    ],
)
def test_spikes_and_synaptic_events_are_those_counted_one_by_one_on_nengo(name, params):
    objective = tasks.find(name).objective
    trial = objective.trial(params, 0)
    with trial.network as network:
        probes = {ensemble: nengo.Probe(ensemble.neurons) for ensemble in network.ensembles}
    with nengo.Simulator(network, progress_bar=False) as sim:
        sim.run_steps(trial.schedule.steps)

    seconds = 0.3  # of the last test
    counts = {e: np.count_nonzero(sim.data[probe][-300:]) for e, probe in probes.items()}
    events = sum(
        n * target.n_neurons for e, n in counts.items() for target in reached_from(network, e)
    )
    expected = {"spikes": sum(counts.values()) / seconds, "synaptic_events": events / seconds}
    for simulator, tolerance in (nengo.Simulator, 1e-9), (hpes.Simulator, 0.01):
        measures = objective(params, 0, simulator=simulator)
        assert {key: measures[key] for key in expected} == pytest.approx(expected, rel=tolerance)


def test_each_neuron_type_that_can_be_asked_for_exists():
    names = typing.get_args(CircuitParameters.model_fields["neuron_type"].annotation)
    assert list(names) == list(NEURON_TYPES)


@pytest.mark.parametrize("neuron_type", NEURON_TYPES)
def test_each_neuron_type_learns_repeatably(neuron_type):
    objective = tasks.find("transmission").objective
    params = {"neuron_type": neuron_type, "learning_time": 4, "tests": 1, "final_test_time": 2}
    ensembles = objective.trial(params, 0).network.ensembles
    assert {ensemble.neuron_type for ensemble in ensembles} == {NEURON_TYPES[neuron_type]}
    measures = objective(params, 0)
    assert measures["error"] < 0.5 < measures["curve"][0]
    assert measures == objective(params, 0)


@pytest.mark.parametrize(
    ("name", "params", "measure"),
    [
        ("binding", {"learning_time": 20}, "error"),
        ("binding", {"control": True}, "error"),
        ("transmission", {"learning_time": 5, "neuron_type": "RegularLIF"}, "error"),
        (
            "transmission",
            {"learning_time": 5, "protocol": "paper", "supervision_ratio": 1},
            "error",
        ),
        ("digits", {"neurons_per_dimension": 8, "scored_digits": 20}, "validation_accuracy"),
    ],
)
def test_the_attached_weights_repeat_the_score_on_nengo(name, params, measure):
    params = params if name == "digits" else params | {"tests": 0, "final_test_time": 1}
    measures, attached = attached_by(name, params)
    fixed = tasks.find(name).objective.trial(params, 0, weights=attached["weights"])
    assert fixed.measure(nengo.Simulator)[measure] == pytest.approx(measures[measure], rel=0.1)


def test_the_attached_weights_bind_in_a_network_made_with_nengo_alone():
    weights = attached_by("binding", {"neurons_per_dimension": 50, "tests": 0})[1]["weights"]
    pairs = tasks.signals.unit_pointers(np.random.default_rng(0), 10, 3, operands=2)
    with nengo.Network() as network:
        pre = nengo.Ensemble(300, 6, radius=np.sqrt(2))
        post = nengo.Ensemble(150, 3, radius=1.3)
        weights.connect(pre, post)
        nengo.Connection(nengo.Node(nengo.processes.PresentInput(pairs, 0.1)), pre)
        probe = nengo.Probe(post)
    with nengo.Simulator(network, progress_bar=False) as sim:
        sim.run(1.0)
    truth = tasks.functions.bind(pairs)
    assert np.linalg.norm(settled(sim.data[probe], 100) - truth) < 0.25 * np.linalg.norm(truth)


def test_either_simulator_attaches_the_weights_that_were_scored():
    trained = tasks.find("binding").objective.trial(SHORT, 0).train()
    for simulator in hpes.Simulator, nengo.Simulator:
        measures, attached = attached_by("binding", SHORT, simulator=simulator)
        weights = attached["weights"].weights
        assert tasks.signals.gini(weights) == pytest.approx(measures["sparsity"])
        np.testing.assert_allclose(weights, trained.weights, atol=0.05 * np.abs(weights).max())


@pytest.mark.parametrize(
    ("name", "params", "error"),
    [
        ("binding", {}, 0.2537161),
        ("binding", {"protocol": "paper"}, 0.2481140),
        ("transmission", {}, 0.0991101),
    ],
)
def test_version_1_gives_the_errors_that_stored_studies_hold(name, params, error):
    task = tasks.find(name)
    assert task.version == "1"
    # Another processor's rounding moves spikes, and with them the error.
    assert task.objective(params, 0)["error"] == pytest.approx(error, rel=0.03)
