import json
import subprocess
import sys

import numpy as np
import pytest

from hpes import UserError, tasks

BINDING = tasks.find("binding")


@pytest.mark.parametrize("name", tasks.NAMES)
def test_resolved_parameters_are_plain_data_that_resolve_to_themselves(name):
    task = tasks.find(name)
    resolved = task.resolve({})
    assert task.name == name
    assert task.resolve(json.loads(json.dumps(resolved))) == resolved


def test_an_unknown_task_is_not_found():
    assert tasks.find("my_model.py:objective") is None


def test_finding_and_checking_a_task_does_not_load_nengo():
    code = """
import sys, hpes
from hpes.tasks import NAMES, find
for task in [*map(find, NAMES), hpes.function_task(sum, 2)]:
    for method in (task.comparisons, task.derived, task.describe, task.check_machine):
        method(task.resolve({}))
print({"nengo", "scipy", "sklearn"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"learning_rte": 0.1}, "learning_rte = 0.1; .*did you mean learning_rate"),
        ({"zzz": 1}, "zzz = 1; choose from neurons_per_dimension"),
        ({"supervision_ratio": 1.5}, "supervision_ratio = 1.5"),
        ({"learning_rate": -0.1}, "learning_rate = -0.1"),
        ({"learning_rate": float("nan")}, "learning_rate = NaN"),
        ({"learning_rate": True}, "learning_rate = true"),
        ({"learning_rate": 0.1, "supervised_rate": 0.2}, "supervised_rate = 0.2: give one"),
        ({"supervised_rate": 0.2, "supervision_ratio": 0}, "supervision_ratio above 0"),
        ({"dimensions": 2.5}, "dimensions = 2.5"),
        ({"protocol": "heldout"}, 'protocol = "heldout".*held-out'),
        ({"protocol": "paper", "presentation_time": 0.2}, "presentation_time = 0.2"),
        ({"pre_intercept_low": 0.9}, "pre_intercept_low = 0.9.*pre_intercept_high = 0.408"),
        ({"dimensions": 10**9}, "dimensions = 1000000000.*10000"),
        ({"post_intercept_low": 1}, "post_intercept_low = 1 must be below 1"),
    ],
)
def test_a_bad_parameter_is_refused_by_key_and_value(params, message):
    with pytest.raises(UserError, match=message):
        BINDING.resolve(params)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("binding", {"neurons_per_dimension": 10**6}),
        ("binding", {"dimensions": 10_000}),
        ("binding", {"learning_time": 10**9, "presentation_time": 0.002}),
        ("digits", {"neurons_per_dimension": 10**6}),
        ("unsupervised", {"neurons_per_dimension": 10**6}),
    ],
)
def test_too_large_a_run_resolves_anywhere_and_is_refused_where_it_would_run(name, params):
    task = tasks.find(name)
    resolved, message = task.resolve(params), "{} = {}.*GB".format(*next(iter(params.items())))
    with pytest.raises(UserError, match=message):
        task.check_machine(resolved)
    with pytest.raises(UserError, match=message):
        task.objective(resolved, 0)
    task.check_machine(task.resolve({}))


@pytest.mark.parametrize(
    ("params", "is_priced"),
    [
        ({}, True),
        ({"neuron_cost": 0}, False),
        ({"protocol": "paper"}, False),
        ({"protocol": "paper", "neuron_cost": 0.2}, True),
    ],
)
def test_a_description_mentions_the_price_on_neurons_only_if_there_is_one(params, is_priced):
    assert ("price" in BINDING.describe(BINDING.resolve(params)).loss) == is_priced


def test_numbers_from_samplers_get_their_proper_types():
    resolved = BINDING.resolve({"neurons_per_dimension": np.float64(30), "supervision_ratio": 1})
    assert repr(resolved["neurons_per_dimension"]) == "30"
    assert repr(resolved["supervision_ratio"]) == "1.0"


def test_defaults_that_depend_on_other_parameters_stay_open():
    resolved = BINDING.resolve({}) | {"dimensions": 8}
    assert BINDING.objective.trial(resolved, 0).given.intercepts("pre") == (0.5 / 4, 1 / 4)


@pytest.mark.parametrize("rate", [{"learning_rate": 0.004}, {"supervised_rate": 0.001}])
def test_a_winner_is_compared_with_the_control_and_with_pes_at_its_supervised_rate(rate):
    params = BINDING.resolve({"supervision_ratio": 0.25, **rate})
    control, pes = BINDING.comparisons(params).values()
    assert control == params | {"control": True}

    rules = [BINDING.objective.trial(p, 0).connection.learning_rule_type for p in (params, pes)]
    assert [(r.learning_rate, r.supervision_ratio) for r in rules] == [(0.004, 0.25), (0.001, 1)]


def test_whichever_rate_was_not_given_is_derived():
    for given, derived in ("learning_rate", {"κS": 0.001}), ("supervised_rate", {"κ": 0.016}):
        assert (
            BINDING.derived(BINDING.resolve({given: 0.004, "supervision_ratio": 0.25})) == derived
        )
