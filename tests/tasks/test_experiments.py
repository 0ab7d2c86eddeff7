"""The paper's first experiments, held against the values that its own code gives."""

import numpy as np
import pytest

from hpes import tasks


def test_the_stdp_curve_dips_to_minus_71_percent_at_minus_9_ms():
    measures = tasks.find("stdp").objective({}, 0)
    delays, changes = np.array(measures["delay"]), np.array(measures["weight_change"])
    assert round(100 * changes.min() / changes.max()) == -71
    assert round(1000 * delays[changes.argmin()]) == -9
    assert delays[changes.argmax()] > 0


@pytest.mark.parametrize(
    ("theta", "percent"), [(197, [-4.8, -2.4, 9.6, 13.9, 20]), (216, [-14.7, -11.4, 4.9, 10.8, 20])]
)
def test_frequency_dependence_is_the_papers(theta, percent):
    changes = np.array(tasks.find("stdp-frequency").objective({"theta": theta}, 0)["weight_change"])
    np.testing.assert_allclose(20 * changes / changes[-1], percent, atol=0.05)


def test_unsupervised_learning_trades_accuracy_for_sparsity():
    runs = [tasks.find("unsupervised").objective({}, seed) for seed in range(5)]
    accuracy, sparsity = (
        np.mean([run[curve] for run in runs], axis=0)[[0, -1]]
        for curve in ("accuracy_curve", "sparsity_curve")
    )
    assert accuracy[0] == pytest.approx(0.98, abs=0.02)
    assert accuracy[1] == pytest.approx(0.66, abs=0.25)
    assert sparsity == pytest.approx([0.45, 0.60], abs=0.06)


def test_without_learning_the_weights_stay_at_the_least_squares_solution():
    run = tasks.find("unsupervised").objective({"learning_rate": 0, "learning_time": 10}, 0)
    np.testing.assert_allclose(run["weights_after"], run["weights_before"], rtol=1e-6)
    assert run["accuracy"] > 0.9
