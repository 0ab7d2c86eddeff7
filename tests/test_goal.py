import sys
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from hpes.goal import Bounds, Goal, non_dominated

TWO = Goal({"error": "min", "speed": "max"})


def points(*rows):
    return [
        SimpleNamespace(measures=dict(zip(["error", "speed", "loss"], row, strict=False)))
        for row in rows
    ]


@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.tuples(*[st.integers(0, 4)] * n))))
def test_the_front_is_every_distinct_point_that_no_other_beats(costs):
    def beaten(row):
        return any(
            other != row and all(map(int.__le__, other, row, strict=True)) for other in costs
        )

    expected = sorted({row for row in costs if not beaten(row)})
    assert non_dominated(costs) == [costs.index(row) for row in expected]


def test_the_best_of_a_front_is_its_knee_unless_the_task_gives_a_loss():
    assert TWO.best(points((1, 10), (2, 900), (9, 1000), (3, 800))).measures["error"] == 2
    assert TWO.best(points((1, 10, 5), (2, 900, 6), (3, 800, 0))).measures["error"] == 1


def test_the_largest_floats_leave_a_knee():
    huge = sys.float_info.max
    assert (
        TWO.best(points((-huge, -huge), (-huge / 2, huge / 2), (huge, huge))).measures["speed"]
        == huge / 2
    )


def test_a_violation_is_the_sum_of_the_shares_by_which_bounds_are_missed():
    goal = Goal(constraints={"spikes": Bounds(max=60), "accuracy": Bounds(min=0.5)})
    assert goal.violation({"spikes": 60, "accuracy": 0.5}) == 0
    assert goal.violation({"spikes": 90, "accuracy": 0.25}) == 1
    assert not goal.accepts({"loss": 1, "spikes": 60})
