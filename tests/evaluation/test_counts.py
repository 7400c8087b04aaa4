import numpy as np
import pytest
from scipy import stats

from nonlex import Annotation, Event
from nonlex.evaluation.counts import count_interval, median_interval, pooled_rate, tallies


@pytest.mark.parametrize(
    ("count", "printed"), [(0, (0, 3.689)), (1, (0.025, 5.572)), (10, (4.795, 18.390))]
)
def test_a_counts_interval_is_that_of_the_poisson_tables(count, printed):
    assert count_interval(count) == pytest.approx(printed, abs=1e-3)


@pytest.mark.parametrize("n", [6, 7, 12, 101, 5000])
def test_a_medians_interval_is_scipys(n):
    values = np.random.default_rng(n).lognormal(size=n)
    expected = stats.quantile_test(values).confidence_interval()
    assert median_interval(values) == (np.median(values), *expected)


def test_five_values_bound_no_median():
    assert median_interval([5, 1, 4, 2, 3]) == (3, None, None)


@pytest.mark.parametrize(("people", "spread"), [(5, 0), (10, 0.7), (40, 0.7)])
def test_a_pooled_rates_interval_covers_the_truth_though_people_differ(people, spread):
    random, covered = np.random.default_rng(0), []
    for _ in range(600):
        minutes = random.uniform(2, 20, people)
        rates = random.gamma(spread**-2, 4 * spread**2, people) if spread else 4
        _, low, high = pooled_rate(random.poisson(rates * minutes).tolist(), minutes.tolist())
        covered.append(low <= 4 <= high)
    assert 0.91 <= np.mean(covered) <= 0.995


def test_detected_speech_gives_each_channel_its_own_minutes():
    said = [Event(0, 10, "speech"), Event(10.2, 11, "filler"), Event(20, 39, "speech")]
    labels = ("filler", "speech")
    channels = [Annotation("call", own, 60, None, i, labels) for i, own in enumerate([said, []])]
    assert [(t.speaker, t.speech_min) for t in tallies(channels)] == [
        ("channel 0", pytest.approx(0.5)),
        ("channel 1", 0),
    ]
