"""What a release stored must open, whole, in every later one."""

import pytest

from golden import restore


def test_a_store_in_format_1_opens(lab, location):
    restore(location, 1)
    study = lab.study("golden", location)
    assert [(trial.params, trial.loss) for trial in study.trials] == [
        ({"x": 1}, 1.0),
        ({"x": 2}, None),
        ({"x": 3}, 3.0),
    ]
    assert study.winner.score.params == {"x": 1, "unit": "κ"}
    assert study.winner.comparisons[0].difference == pytest.approx(2)
    assert study.winner.score.attachments["weights_after"].tolist() == [[1]]
    assert "tried 2" in lab.hpes("trials", "golden", "--show", 1, "--store", location).out
    assert "finished" in lab.hpes("status", "--store", location).out
    lab.hpes("copy", "golden", "--store", location, "--to", "copy")
    assert lab.study("golden", "copy") == study
