"""The pipeline's parts, each against a plain loop: steps, the history, windows and centres."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness.gateway import START_MS
from vedette_models.arrays import recur
from vedette_models.series import centres, history, observe
from vedette_models.series.neighbours import FRESH_SLOTS, Neighbours
from vedette_models.series.packing import pack, unpack
from vedette_models.series.quantities import scale_of
from vedette_models.series.state import N_CELLS, Layout, new_state
from vedette_models.series.steps import SLOT_MS, Stepper
from vedette_models.series.windows import LONG, LONG_CELL, MIDDLE, MIDDLE_CELL, N_LONG_CELLS, SHORT, windows_at

LAYOUT = Layout(hour=2, n_centres=8)
FIRST = np.array([0])


def written(slots, levels, batch):
    states = new_state(LAYOUT, scale_of("temperature"), int(slots[0]))
    for start in range(0, len(slots), batch):
        steps = history.lone_steps(slots[start : start + batch], levels[start : start + batch])
        for numbers in history.passes(LAYOUT, states, steps):
            observe.write(LAYOUT, states, steps.take(numbers))
    return states


def newest_window(states):
    return windows_at(states, FIRST, history.place_of(states, FIRST, states["slot"])[:, None])[0, :, 0]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(-9, 9)), min_size=1))
def test_the_scan_equals_a_plain_loop(rows):
    expected = [2.0]
    for keep, add in rows:
        expected.append(keep * expected[-1] + add)
    assert recur(*np.array(rows).T.copy(), np.array(2.0)) == pytest.approx(expected[1:])


@pytest.mark.parametrize("period_s", [2, 30, 300, 3600])
def test_steps_give_levels_without_glitches_and_counts_as_rates_at_any_period(period_s):
    stepper = Stepper()
    times_ms = (START_MS + np.arange(400) * period_s * 1000).tolist()
    for number, time_ms in enumerate(times_ms):
        stepper.add(number, "a", time_ms, {"temperature": -39 if number % 50 == 7 else 20, "vibration": period_s})
    steps, *_ = stepper.take_steps()
    warmth, counts = (
        steps.levels[steps.series == stepper.feeds["a"][name].row] for name in ("temperature", "vibration")
    )
    assert warmth.tolist() == [20] * len({time_ms // SLOT_MS for time_ms in times_ms})
    assert [scale_of("vibration").to_value(level) for level in counts[1:]] == pytest.approx([60] * (len(counts) - 1))


@given(seed=st.integers(0, 1000), longest_step=st.integers(1, 12), batch=st.integers(1, 300))
def test_a_window_is_the_means_of_its_cells_with_straight_lines_between_the_steps(seed, longest_step, batch):
    rng = np.random.default_rng(seed)
    slots = 1000 + np.cumsum(rng.integers(1, longest_step + 1, 250))
    levels = rng.normal(20, 3, 250)
    window = newest_window(written(slots, levels, batch))
    newest_first = np.interp(slots[-1] - np.arange(N_LONG_CELLS * LONG_CELL), slots, levels)
    assert window[SHORT] == pytest.approx(newest_first[:N_CELLS], abs=1e-3)
    assert window[MIDDLE] == pytest.approx(newest_first.reshape(-1, MIDDLE_CELL).mean(axis=1)[:N_CELLS], abs=1e-3)
    assert window[LONG, :N_LONG_CELLS] == pytest.approx(newest_first.reshape(-1, LONG_CELL).mean(axis=1), abs=1e-3)


@given(gap=st.integers(history.MAX_BRIDGED_SLOTS + 1, 10**6))
def test_nothing_is_made_up_in_a_gap(gap):
    slots = np.r_[np.arange(300), 299 + gap + np.arange(3)]
    short = newest_window(written(slots, np.ones(len(slots)), 50))[SHORT]
    assert np.isnan(short).tolist() == [False] * 3 + [True] * (N_CELLS - 3)


@given(seed=st.integers(0, 1000), level=st.sampled_from([0, 1e3]))
def test_the_nearest_centre_is_that_of_a_plain_search(seed, level):
    rng = np.random.default_rng(seed)
    known, stretches = (level + rng.normal(size=(2, 3, n, N_CELLS)).astype(np.float32) for n in (8, 20))
    known[:, :, rng.integers(8)] = np.nan
    plain = np.nanmin(np.sqrt(np.square(stretches[:, :, :, None] - known[:, :, None]).mean(axis=-1)), axis=-1)
    assert centres.distances_of(centres.nearest(known, stretches)[1]) == pytest.approx(plain, rel=1e-3)


def test_states_come_back_whole_and_those_of_another_layout_are_refused():
    states = written(np.arange(500), np.sin(np.arange(500)), 500)
    packed = pack(states, compress=True)
    assert pack(unpack(packed, LAYOUT, 1)) == pack(states)
    with pytest.raises(ValueError, match="not those of today's series"):
        unpack(packed, Layout(hour=3, n_centres=8), 1)


@given(seed=st.integers(0, 1000), batch=st.integers(1, 200))
def test_neighbours_are_met_as_they_stood_at_each_step_however_it_is_batched(seed, batch):
    rng = np.random.default_rng(seed)
    nodes = rng.integers(4, size=200)
    slots = np.cumsum(rng.integers(3, size=200))
    departures = rng.normal(0, 4, 200)
    steps = history.lone_steps(slots, departures)._replace(series=nodes)
    states = np.concatenate([new_state(LAYOUT, scale_of("temperature"), 0)] * 4)
    shares = []
    for part in np.split(np.arange(200), range(batch, 200, batch)):
        neighbours = Neighbours(states, steps.take(part), departures[part])
        shares += neighbours.shares(np.arange(len(part)), np.ones(len(part))).tolist()

    latest, expected = {}, []
    for node, slot, own in zip(nodes, slots, departures, strict=True):
        others = [theirs / own for other, (at, theirs) in latest.items() if other != node and slot - at <= FRESH_SLOTS]
        expected.append(max(others) if others and own >= 2 else np.nan)  # a third of three at most is one
        latest[node] = slot, own
    assert shares == pytest.approx(expected, nan_ok=True)
