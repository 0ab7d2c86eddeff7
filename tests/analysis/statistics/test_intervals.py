import numpy as np
import pandas as pd
import pytest
from scipy import stats

from hpes_analysis.statistics.intervals import bootstrap, difference, ratio, summarise


@pytest.mark.parametrize("count", [2, 3, 5, 10, 30, 300])
def test_interval_of_normal_values_is_students(count):
    values = 3 + stats.norm.ppf((np.arange(count) + 0.5) / count)
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    interval = bootstrap(values)
    assert interval.estimate == pytest.approx(3)
    assert (interval.low, interval.high) == pytest.approx((low, high), abs=0.05 * (high - low))


@pytest.mark.parametrize("count", [3, 10])
def test_interval_covers_the_true_mean_95_times_in_100(count):
    samples = np.random.default_rng(0).normal(size=(500, count))
    missed = sum(bootstrap(sample).excludes(0) for sample in samples)
    assert 12 <= missed <= 40  # 25 expected; a standard deviation is 5


def test_pairing_reveals_a_difference_that_seeds_would_hide():
    seeds = np.random.default_rng(0).normal(size=20)
    paired = bootstrap(seeds + 0.1, seeds, statistic=difference, paired=True)
    assert paired == pytest.approx((0.1, 0.1, 0.1))
    assert not bootstrap(seeds + 0.1, seeds, statistic=difference).excludes(0)


def test_ratio_is_of_the_means():
    assert bootstrap([1, 5], [1, 2], statistic=ratio, paired=True).estimate == 2


def test_skewed_values_give_a_skewed_interval():
    interval = bootstrap(stats.lognorm.ppf((np.arange(30) + 0.5) / 30, 1.5))
    assert interval.high - interval.estimate > 1.2 * (interval.estimate - interval.low)


def test_one_value_has_no_interval_and_excludes_nothing():
    interval = bootstrap([4.0])
    assert interval.estimate == 4
    assert np.isnan([interval.low, interval.high]).all()
    assert not interval.excludes(0)


def test_same_values_give_the_same_interval():
    assert bootstrap(np.arange(20.0) ** 2) == bootstrap(np.arange(20.0) ** 2)


def test_summary_keeps_the_order_of_groups_and_skips_missing_values():
    table = pd.DataFrame({"rule": list("bbbaa"), "error": [1, 3, np.nan, 5, 5]})
    summary = summarise(table, ["rule"], "error")
    assert summary[["rule", "error", "n"]].to_numpy().tolist() == [["b", 2, 2], ["a", 5, 2]]
    assert tuple(summary.loc[0, ["error", "low", "high"]]) == bootstrap([1, 3])
