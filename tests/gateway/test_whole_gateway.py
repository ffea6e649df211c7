"""The real pipeline, commands and notifier, held to a model. `benchmarks/whole_gateway.py` runs thousands of these."""

from collections import Counter

import pytest

from harness.whole.rules import BrokenRuleError, run_sequence
from harness.whole.safeguards import SAFEGUARDS, take_out

SEEDS_A_TEST = 10


@pytest.mark.parametrize("first", range(0, 30, SEEDS_A_TEST))
def test_no_sequence_breaks_a_rule(tmp_path, monkeypatch, first):
    judged = Counter()
    for seed in range(first, first + SEEDS_A_TEST):
        judged.update(run_sequence(tmp_path / str(seed), monkeypatch, seed))
    assert all(judged.values()), judged


@pytest.mark.parametrize("name", SAFEGUARDS)
def test_the_model_notices_when_a_safeguard_is_taken_out(tmp_path, monkeypatch, name):
    """If the moves have changed, `benchmarks/whole_gateway.py --without-safeguards` finds the new seeds."""
    take_out(name, monkeypatch)
    with pytest.raises(BrokenRuleError):
        run_sequence(tmp_path, monkeypatch, SAFEGUARDS[name].seed)
