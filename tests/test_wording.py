import numpy as np
import pytest

from hpes import wording


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.27149, "0.271"), (1e-5, "1e-5"), (-12345.6, "-12,346"), (2.5e30, "2.5e30")],
)
def test_numbers_read_as_written_by_hand(value, text):
    assert wording.number(value) == text


@pytest.mark.parametrize(
    ("estimate", "ends", "text"),
    [
        (0.2714, (0.2621, 0.2799), "0.271 [0.262, 0.280]"),
        (1000.15, (1000.1, 1000.2), "1000.15 [1000.10, 1000.20]"),
        (2e-9, (1e-9, 3e-9), "2e-9 [1e-9, 3e-9]"),
        (0.5, (0.5, 0.5), "0.5"),
        (0.5, (np.nan, np.nan), "0.5"),
        (0.5, None, "0.5"),
    ],
)
def test_an_interval_has_the_digits_that_tell_its_ends_apart(estimate, ends, text):
    assert wording.interval(estimate, ends) == text


def test_symbols_keep_their_case():
    names = ["learning rate κ", "κS", "x", "hPES gain"]
    assert list(map(wording.capital, names)) == ["Learning rate κ", "κS", "x", "hPES gain"]


def test_choices_read_as_in_a_config():
    values = [True, np.True_, None, "a", [1, 2], np.int64(3)]
    assert list(map(wording.cell, values)) == ["true", "true", "none", "a", "[1, 2]", "3"]
