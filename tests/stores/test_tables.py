import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from hpes.record import Choices, Definition, Run, Study, Trial
from hpes.stores.tables import Columns, runs_table, trials_table


def study_of(trials, names=("x",), seeds=1):
    space = {name: Choices([0]) for name in names}
    return Study("study", Definition("task", "1", {}, space, seeds=seeds), len(trials), trials)


def test_a_row_holds_the_trials_parameters_and_measures():
    run = Run(7, "done", {"error": 0.25, "loss": 0.5, "curve": [1.0, 0.25]}, seconds=2.0)
    table = trials_table(study_of([Trial(0, {"x": 3}, [run], {"κS": 0.1})]))
    assert list(table.iloc[0].items()) == [
        ("number", 0),
        ("state", "done"),
        ("loss", 0.5),
        ("x", 3),
        ("κS", 0.1),
        ("error", 0.25),
        ("curve", [1.0, 0.25]),
        ("seed", 7),
        ("seconds", 2.0),
        ("reason", None),
    ]


def test_several_seeds_are_averaged_and_can_be_listed():
    runs = [
        Run(1, "done", {"loss": 1.0, "curve": [0.0, 2.0], "spikes": [1.0]}),
        Run(2, "done", {"loss": 2.0, "curve": [2.0, 4.0], "spikes": [1.0, 2.0]}),
    ]
    study = study_of([Trial(0, {"x": 3}, runs)], seeds=2)
    row = trials_table(study).iloc[0]
    assert (row["loss"], row["curve"], row["spikes"]) == (1.5, [1.0, 3.0], None)
    assert "seed" not in row
    assert runs_table(study)[["seed", "loss"]].to_numpy().tolist() == [[1, 1], [2, 2]]


def test_only_a_trial_that_is_done_has_a_loss():
    states = ["done", "failed", "stopped", "running", "queued"]
    trials = [
        Trial(i, {"x": i}, [Run(i, state, {"loss": 1.0, "error": 1.0})])
        for i, state in enumerate(states)
    ]
    table = trials_table(study_of(trials))
    assert list(table["state"]) == states
    assert table[["loss", "error"]].count().tolist() == [1, 1]


def test_a_study_without_trials_has_its_columns():
    table = trials_table(study_of([]))
    assert list(table) == ["number", "state", "loss", "x", "seed", "seconds", "reason"]
    assert pd.api.types.is_float_dtype(table["loss"])


def test_a_name_that_is_taken_gets_a_prefix():
    run = Run(0, "done", {"loss": 1.0, "x": 2, "seconds": 3}, seconds=4.0)
    trial = Trial(0, {"x": 5, "state": 6, "loss": 7}, [run])
    row = trials_table(study_of([trial], trial.params)).iloc[0]
    assert (row["loss"], row["state"], row["x"], row["seconds"]) == (1, "done", 5, 4)
    assert (row["params.state"], row["params.loss"]) == (6, 7)
    assert (row["measures.x"], row["measures.seconds"]) == (2, 3)


NAMES = st.lists(
    st.sampled_from(["x", "number", "seed", "params.seed", "measures.x", "derived.x"]), unique=True
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(NAMES, NAMES, NAMES)
def test_no_clash_loses_a_value(params, derived, measures):
    def values(kind, names):
        return {name: f"{kind} {name}" for name in names}

    run = Run(0, "done", values("measures", measures))
    trial = Trial(0, values("params", params), [run], values("derived", derived))
    study = study_of([trial], params)
    row, columns = trials_table(study).iloc[0], Columns.of(study)
    for kind, names in (("params", params), ("derived", derived), ("measures", measures)):
        assert {name: row[getattr(columns, kind)[name]] for name in names} == values(kind, names)
    assert (row["number"], row["seed"]) == (0, 0)
