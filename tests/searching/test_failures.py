import pytest

from hpes.errors import UserError
from hpes.record import Run, Trial
from hpes.searching.failures import check_failures


def failing(reason, count):
    return [Trial(number, {}, [Run(0, "failed", reason=reason)]) for number in range(count)]


def test_a_mistake_in_the_code_ends_the_search_after_ten_trials():
    check_failures("study", failing("NameError: name 'rat' is not defined", 9))
    with pytest.raises(UserError, match="10 × NameError"):
        check_failures("study", failing("NameError: name 'rat' is not defined", 10))


def test_other_failures_leave_time_to_find_a_small_feasible_region(caplog):
    for count in range(1, 200):
        check_failures("study", failing("ValueError: unstable", count))
    assert caplog.text.count("still looking") == 1
    with pytest.raises(UserError, match="200 × ValueError"):
        check_failures("study", failing("ValueError: unstable", 200))
