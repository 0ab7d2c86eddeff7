import numpy as np
import pytest

from hpes import tasks
from hpes.tasks.digits import features
from hpes.tasks.digits.model import plan
from hpes.tasks.digits.parameters import DigitParameters

DIGITS = tasks.find("digits")


def test_features_are_unit_pointers_that_owe_nothing_to_held_out_images():
    images = np.random.default_rng(0).integers(256, size=(150, 28, 28), dtype=np.uint8)
    altered = np.concatenate([images[:120], 255 - images[120:]])
    pointers, others = (features.encode(x, 120) for x in (images, altered))
    assert pointers.shape == (150, 50)
    np.testing.assert_allclose(np.linalg.norm(pointers, axis=1), 1, rtol=1e-5)
    np.testing.assert_array_equal(pointers[:120], others[:120])


@pytest.mark.parametrize("test", [False, True])
def test_no_digit_is_taught_before_it_is_scored_and_test_digits_appear_only_on_request(test):
    digits = features.load(None)
    order, schedule = plan(DigitParameters(test=test, passes=2.5), digits, 0)
    for window, split in zip(schedule.tests, (digits.validation, digits.test), strict=False):
        assert sorted(order[window]) == list(split) != list(order[window])
        assert not set(order[: window.start]) & set(split)
    assert bool(set(order) & set(digits.test)) == test
    assert schedule.tests[0].start == round(2.5 * len(digits.training))


def test_the_network_learns_digits_online():
    measures = DIGITS.objective({"passes": 2, "test": True}, 0)
    assert measures["validation_accuracy"] > 0.85
    assert measures["test_accuracy"] > 0.8
    assert measures["loss"] == 1 - measures["validation_accuracy"]


def test_without_learning_accuracy_is_at_chance():
    measures = DIGITS.objective({"passes": 0.1, "learning_rate": 0}, 0)
    assert measures["validation_accuracy"] < 0.25
    assert "test_accuracy" not in measures


def test_the_control_classifies_without_being_taught():
    assert DIGITS.objective({"control": True}, 0)["validation_accuracy"] > 0.9
