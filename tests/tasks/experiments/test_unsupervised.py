"""Fig 3, held against the values that the paper's own code gives."""

import numpy as np
import pytest

from hpes import tasks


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
