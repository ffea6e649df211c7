"""What is usual for each node: the ranges and swings of a trailing week that lags behind the present."""

import numpy as np

from vedette_models.arrays import Flags, Floats, Ints
from vedette_models.sensors.layout import N_CONTEXTS, N_MOVES, N_SLOTS, N_VIEWS, Layout, States
from vedette_models.sensors.runs import Runs
from vedette_models.sensors.views import Views

LEARNING_HOURS = 96  # of data behind a calibration, until a node counts as watching
EAGER_DAYS = 4  # so long, a new node learns from each hour at once
FAULT_GROWTH = 0.15  # during an incident, the usual range and swings may grow by this share a day
MOVE_FLOORS = np.array([1, 1.5, 2, 2.5, 3, 0.7], np.float32)[:, None]  # in multiples of a signal's floor
LEVEL_FLOOR = 3
SLOT_MOVE = 1  # the change that is also measured against what is usual at this time of day
SLOT_KEEP = 0.93  # a day

# An hour's range is that of its own two-hour slot and the nearer neighbour, so that a schedule may shift by an hour.
_OWN_SLOT = np.arange(24) // 2
_NEAR_SLOT = (_OWN_SLOT + np.arange(24) % 2 * 2 - 1) % N_SLOTS


def start_hour(layout: Layout, states: States, runs: Runs, minutes: Ints) -> None:
    """Turns the day over, and recalibrates, for the nodes whose steps are in a new hour."""
    hours, before = minutes[runs.first] // 60, states["hour"][runs.nodes]
    if (hours == before).all():
        return
    states["hour"][runs.nodes] = hours
    # Old readings sent in between new ones must not use up the remembered days.
    turns = (hours // 24 > before // 24) & (hours // 24 != states["day"][runs.nodes])
    if turns.any():
        states["day"][runs.nodes[turns]] = hours[turns] // 24
        _turn_day(states, runs.nodes[turns])
    eager = states["n_days"][runs.nodes] <= EAGER_DAYS
    due = np.where(eager, hours != before, hours // 12 != before // 12)
    if due.any():
        _calibrate(layout, states, runs.nodes[due], hours[due])


def _turn_day(states: States, nodes: Ints) -> None:
    # A fault begins before it is noticed, so a day with one may add little to the usual swings. A new node has seen
    # too little to doubt a swing: it may only be the first Monday morning.
    doubted = states["had_fault"][nodes] & (states["n_days"][nodes] > EAGER_DAYS + 1)[:, None]
    largest = np.where(doubted[:, None, None], (1 + FAULT_GROWTH) * states["scales"][nodes], np.inf)
    states["swings"][nodes, 0] = np.minimum(states["swings"][nodes, 0], largest)
    today, earlier = states["slot_swings"][nodes, 0], states["slot_swings"][nodes, 1]
    today = np.minimum(today, largest[:, None, :, SLOT_MOVE] / 2)
    states["slot_swings"][nodes, 1] = np.where(np.isnan(today), earlier, np.fmax(today, SLOT_KEEP * earlier))
    states["slot_swings"][nodes, 0] = np.nan
    for name in ("ranges", "swings"):
        days = np.roll(states[name][nodes], 1, axis=1)
        days[:, 0] = np.nan
        states[name][nodes] = days
    states["had_fault"][nodes] = False
    states["n_days"][nodes] += 1


def _calibrate(layout: Layout, states: States, nodes: Ints, hours: Ints) -> None:
    ranges, swings, n_days = states["ranges"][nodes], states["swings"][nodes], states["n_days"][nodes]
    # Leave out the last 12 to 36 hours, so that a slow fault is not the measure of itself.
    for day, hidden in enumerate([n_days > EAGER_DAYS, (n_days > EAGER_DAYS + 1) & (hours % 24 < 12)]):
        ranges[hidden, day] = swings[hidden, day] = np.nan

    slots = np.fmax.reduce(ranges, axis=1)  # lows are stored negated, so one maximum serves both ends
    week = np.fmax.reduce(slots, axis=1)
    usual = np.fmax(slots[:, _OWN_SLOT], slots[:, _NEAR_SLOT])
    states["week"][nodes] = week
    states["usual"][nodes] = np.where(np.isnan(usual), week[:, None], usual)
    covered = ~np.isnan(ranges[:, :, :, 0])
    states["hours_learned"][nodes] = covered.any(axis=-1).sum(axis=(1, 2)) * 24 / N_SLOTS

    ranked = -np.sort(-swings, axis=1)  # largest first, NaN last
    largest = np.nan_to_num(ranked[:, 0])
    typical = (largest + np.where(np.isnan(ranked[:, 1]), largest, ranked[:, 1])) / 2
    typical = np.maximum(typical, typical[:, ::-1] / 2)  # what goes up comes down
    floors = MOVE_FLOORS * layout.floors
    scales = np.hypot(typical, floors)
    states["scales"][nodes] = scales

    size = np.log(scales.max(axis=1) / floors)
    ordinary_day = np.hypot(np.nan_to_num(np.fmin.reduce(ranked[:, :4], axis=1)).max(axis=1), floors)
    irregularity = np.log(np.hypot(largest.max(axis=1), floors) / ordinary_day)
    states["contexts"][nodes] = np.stack([size[:, 0] / 2, size[:, 3] / 2, irregularity[:, 2]], axis=1)


def normalise(layout: Layout, states: States, runs: Runs, views: Views) -> Floats:
    """The network's input, (n, n_inputs): each view in units of what is usual, then the context."""
    nodes, of_row = runs.nodes, runs.run_of_row
    inputs = np.empty((len(of_row), layout.n_inputs), np.float32)
    table = np.empty((len(of_row), N_VIEWS + N_CONTEXTS, layout.n_signals), np.float32)

    scales = states["scales"][nodes][of_row]
    table[:, :N_MOVES] = views.moves / np.where(views.moves < 0, scales[:, 0], scales[:, 1])
    hours = states["hour"][nodes] % 24
    slots, all_day = states["slot_swings"][:, 1], states["scales"][nodes, :, SLOT_MOVE]
    now = np.fmax(slots[nodes, _OWN_SLOT[hours]], slots[nodes, _NEAR_SLOT[hours]])
    now = np.where(
        np.isnan(now), all_day, np.hypot(now, np.maximum(all_day / 6, MOVE_FLOORS[SLOT_MOVE] * layout.floors))
    )[of_row]
    move = views.moves[:, SLOT_MOVE]
    table[:, N_VIEWS - 1] = move / np.where(move < 0, now[:, 0], now[:, 1])
    bounds = np.stack([states["usual"][nodes, hours], states["week"][nodes]], axis=1)
    middle = (bounds[:, :, 1] - bounds[:, :, 0]) / 2
    reach = (bounds[:, :, 1] + bounds[:, :, 0]) / 2 + LEVEL_FLOOR * layout.floors
    table[:, N_MOVES : N_MOVES + 2] = (views.levels[:, None] - middle[of_row]) / reach[of_row]
    table[:, :N_VIEWS] = np.arcsinh(table[:, :N_VIEWS]).clip(-5, 5)

    table[:, N_VIEWS] = 1
    table[:, N_VIEWS + 1] = (np.log(reach[:, 0] / (LEVEL_FLOOR * layout.floors)) / 2)[of_row]
    table[:, N_VIEWS + 2 :] = states["contexts"][nodes][of_row]
    # A signal that a node has only just gained stays hidden until something is known of it.
    is_new = np.isnan(bounds[:, 1, 0]) & (states["hours_learned"][nodes] > 0)[:, None]
    np.copyto(table, 0, where=np.isnan(table) | (~views.present | is_new[of_row])[:, None])
    inputs[:, :-1] = table.reshape(len(of_row), -1)
    inputs[:, -1] = (np.log1p(states["hours_learned"][nodes]) / 2 - 2)[of_row]
    return inputs


def learn(layout: Layout, states: States, runs: Runs, views: Views, faulty: Flags | None = None) -> None:
    """Adds steps to today's record. `faulty`, (n, n_signals), marks those inside an incident."""
    nodes = runs.nodes
    hours = states["hour"][nodes] % 24
    ends = np.stack([-views.levels, views.levels], axis=1)
    swings = np.where(views.present[:, None, None], np.stack([-views.moves, views.moves], axis=1), np.nan)
    if faulty is not None:
        # A fault teaches little, but something, so that a lasting change is accepted in the end.
        usual = states["usual"][nodes, hours]
        widest = usual + FAULT_GROWTH * (usual.sum(axis=1, keepdims=True) + 2 * LEVEL_FLOOR * layout.floors)
        beyond = np.nan_to_num(ends - widest[runs.run_of_row]).clip(0) * faulty[:, None]
        ends += beyond[:, ::-1] - beyond  # moves the level back to the nearer end
        states["had_fault"][nodes] |= np.logical_or.reduceat(faulty, runs.first)
    slots, swings = _OWN_SLOT[hours], np.fmax.reduceat(swings, runs.first).clip(0)
    for today, place, found in (
        (states["ranges"][:, 0], (nodes, slots), np.fmax.reduceat(ends, runs.first)),
        (states["slot_swings"][:, 0], (nodes, slots), swings[:, :, SLOT_MOVE]),
        (states["swings"][:, 0], nodes, swings),
    ):
        today[place] = np.fmax(today[place], found)
