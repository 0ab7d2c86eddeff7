"""Fronts, constraints, conditional spaces and targets, with real stores and processes."""

from harness import essence

RULES = """
noise = (seed * 0.6180339887 % 1 - 0.5) / 30
error = 1 / params["n"] + abs(params.get("ratio", 0) - 0.7) + noise
return {"error": error, "size": params["n"], "spikes": params["n"] * (1 + 5 * noise)}
"""
SPACE = {
    "n": {"low": 1, "high": 30},
    "rule": {"choices": ["pes", "hpes"]},
    "ratio": {"low": 0.0, "high": 1.0, "when": {"rule": "hpes"}},
}


def test_a_constrained_front_is_the_same_for_any_jobs_store_and_extension(lab, location):
    lab.model(RULES)
    goal = {"objectives": {"error": "min", "size": "min"}, "constraints": {"spikes": {"max": 20}}}
    rescore = {"front": 4, "front_seeds": 2, "final_seeds": 3}
    lab.config(sampler="tpe", trials=24, space=SPACE, rescore=rescore, **goal)
    lab.search()
    lab.search("--store", location, "--trials", 15, "--jobs", 3)
    lab.search("--store", location, "--jobs", 2)
    serial, parallel = lab.study(), lab.study(store=location)
    assert essence(parallel) == essence(serial)
    assert [point.measures for point in parallel.front] == [p.measures for p in serial.front]
    assert len(serial.front) > 1 and all(p.measures["spikes"] <= 20 for p in serial.front)
    assert all(("ratio" in t.params) == (t.params["rule"] == "hpes") for t in serial.trials)


def test_a_target_ends_the_search_at_the_same_trial_for_any_jobs(lab):
    lab.config(trials=500, target=0.1, parallel=4)
    lab.search()
    lab.search("--study", "parallel", "--jobs", 3)
    trials = lab.study().trials
    assert len(trials) == next(trial.number for trial in trials if trial.loss <= 0.1) + 4
    assert essence(lab.study("parallel")) == essence(lab.study())
