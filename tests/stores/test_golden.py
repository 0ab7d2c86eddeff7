"""What a release stored must open, whole, in every later one."""

import math

import pytest

import hpes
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


def test_a_study_in_format_1_can_be_extended_unless_its_code_has_changed(lab, location):
    def search(scale):
        def objective(params, seed):
            return math.nan if params["x"] == 2 else scale * params["x"] + params.get("handicap", 0)

        settings = {"sampler": "grid", "fixed": {"unit": "κ"}, "study": "golden", "jobs": 1}
        space = {"x": {"low": 0, "high": 3}}
        return hpes.search(hpes.Task("mine", "1", objective), space, store=location, **settings)

    restore(location, 1)
    before = lab.study("golden", location)
    with pytest.raises(hpes.UserError, match="its code has changed; trial 0's loss was 1"):
        search(scale=2)
    study = search(scale=1)
    assert study.trials[:3] == before.trials and len(study.trials) == 4
    assert study.winner.score.params["x"] == 0
    assert hpes.load_study("golden", location, revision=0).winner == before.winner


def test_a_store_in_format_2_opens(lab, location):
    restore(location, 2)
    study = lab.study("golden", location)
    assert [(trial.params, trial.excluded) for trial in study.trials] == [
        ({"rule": "pes"}, "outdated"),
        ({"rule": "bcm", "n": 1}, "outdated"),
        ({"rule": "pes"}, None),
        ({"rule": "bcm", "n": 1}, None),
        ({"rule": "bcm", "n": 2}, None),
    ]
    assert study.revisions[1].changes[0] == "mine.py has changed in objective"
    assert [point.measures["error"] for point in study.front] == [1, 2]
    assert study.front[0].runs[0].measures["matrix"] == [[1, 2]]
    assert study.front[0].attachments["size"].tolist() == [2]
    assert study.definition.goal.constraints["spikes"].max == 25
    for revision in (0, 1):
        folder = f"revision-{revision}"
        lab.hpes("best", "golden", "--store", location, "--revision", revision, "--export", folder)
        lab.write({"shift.txt": "0"})
        assert "This repeats" in lab.hpes("run", f"{folder}/winner.toml").err
    lab.hpes("copy", "golden", "--store", location, "--to", "copy")
    assert lab.study("golden", "copy") == study
