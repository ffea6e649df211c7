import numpy as np
import pytest

from vedette_cloud.datasets.series import Cause
from vedette_cloud.studies.series.metrics import channel_agreement, measure, vus_pr


# The expected values are those of TSB-AD 1.5, from `basic_metrics.generate_curve`.
@pytest.mark.parametrize(
    ("events", "lift", "decimals", "window", "expected"),
    [
        ([(300, 340), (900, 905)], 1.0, 6, 100, 0.622757897),
        ([(0, 10), (40, 60), (75, 76), (1490, 1500)], 2.0, 6, 100, 0.942551893),
        ([(500, 900)], 0.5, 0, 20, 0.352583391),
        ([(100, 101), (104, 110), (700, 720)], 0.0, 1, 7, 0.020840603),
    ],
)
def test_vus_pr_matches_the_reference(events, lift, decimals, window, expected):
    labels = np.zeros(1500, bool)
    for start, end in events:
        labels[start:end] = True
    scores = (np.sin(np.arange(1500) ** 2.0) + lift * np.roll(labels, 3)).round(decimals).astype(np.float32)
    assert vus_pr(labels, scores, window) == pytest.approx(expected, abs=1e-6)


def test_point_adjustment_credits_a_whole_event_for_one_step():
    labels = np.array([0, 1, 1, 1, 1, 0, 0, 1], bool)
    found = measure(labels, np.array([0, 0, 0, 9, 0, 9, 0, 0], np.float32), threshold=1)
    assert (found["precision"], found["recall"]) == (0.5, 0.2)
    assert (found["adjusted_precision"], found["adjusted_recall"]) == (0.8, 0.8)


def test_channel_agreement():
    evidence = np.array([[9, 0, 5, 1], [0, 0, 5, 1]], np.float32)
    found = channel_agreement([Cause(0, 1, (0, 3)), Cause(1, 2, (3,)), Cause(5, 9, (1,))], evidence)
    assert found == {"channel_first": 0.5, "channel_hit_rate": 0.25}
