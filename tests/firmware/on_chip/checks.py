"""Checks that run inside MicroPython, on real littlefs. test_on_chip.py runs each `check_`."""

import asyncio
import json
import os
import random
import sys

import vfs

import sim_machine
import sim_time

sim_time.install()
sys.modules["machine"] = sim_machine

from backlog import record  # noqa: E402
from backlog.outbox import Outbox  # noqa: E402
from backlog.retained import Retained  # noqa: E402
from backlog.spool import Spool  # noqa: E402
from links.uplink import Uplink  # noqa: E402

BLOCK = 4096
NOW = 1_798_872_509_000
BUSY_SITE = [(0, -399, 1), (1, 999, 1), (2, 1_200_000, 1), (3, 300_000, 0), (4, 90_000, 0), (5, 100_000_000, 0)]
BUSY_SITE += [(channel, 20_000, 0) for channel in range(6, 12)]


class Flash:
    """After `cut_after` operations the power is gone: that one is half done, and later ones do nothing."""

    def __init__(self, blocks):
        self.file = open(sys.argv[1] + "/flash", "w+b")
        self.file.write(b"\xff" * BLOCK)
        self.file.seek(blocks * BLOCK - 1)
        self.file.write(b"\xff")
        self.erases = [0] * blocks
        self.operations = 0
        self.cut_after = None
        vfs.VfsLfs2.mkfs(self)
        self.mount()

    def mount(self):
        self.cut_after = None
        if "flash-test" in os.getcwd():
            vfs.umount("/flash-test")
        vfs.mount(vfs.VfsLfs2(self), "/flash-test")
        os.chdir("/flash-test")

    def is_dead(self):
        return self.cut_after is not None and self.operations > self.cut_after

    def readblocks(self, block, buffer, offset=0):
        self.file.seek(block * BLOCK + offset)
        self.file.readinto(buffer)

    def writeblocks(self, block, data, offset=0):
        if self.is_dead():
            return -5
        self.operations += 1
        self.file.seek(block * BLOCK + offset)
        self.file.write(data[: len(data) // 2] if self.is_dead() else data)
        return -5 if self.is_dead() else 0

    def ioctl(self, operation, block):
        if operation == 6:
            self.erases[block] += 1
            return self.writeblocks(block, b"\xff" * BLOCK)
        return {4: len(self.erases), 5: BLOCK}.get(operation, 0)


def numbered(number):
    return record.pack([number] + [1 << 60] * 8)


def take(spool, limit=7):
    found = spool.peek(limit)
    if found:
        spool.release(found[-1][1], found[-1][2], len(found))
    return [record.unpack(frame)[0] for frame, _, _ in found]


def drain(spool):
    numbers = []
    while found := take(spool):
        numbers += found
    return numbers


def pass_time(milliseconds):
    sim_time.timeline.lead_ms += milliseconds


def start(cause=sim_machine.PWRON_RESET):
    sim_machine.RESET_CAUSE = cause
    return Outbox("queue", record.CHANNELS, Retained("closet"))


def sample(outbox, count):
    for _ in range(count):
        pass_time(30_000)
        outbox.add([(record.LUX, 5, 1)])


def deliver(outbox, now, limit=50):
    """One batch, confirmed."""
    batch, pieces = asyncio.run(outbox.next_batch(limit))
    sent = json.loads(b"".join(pieces))
    outbox.confirm(batch, list(batch.waiting), now)
    return sent if isinstance(sent, list) else [sent]


def deliver_all(outbox):
    sent = []
    while outbox.queued():
        sent += deliver(outbox, None)
    return sent


def near(ms, expected):
    return abs(ms - expected) < 10_000  # the check's own running time passes too


def check_any_integers_survive_and_any_flipped_bit_is_noticed():
    random.seed(1)
    for _ in range(300):
        numbers = [random.choice((-1, 1)) * (random.getrandbits(30) << random.randrange(50)) for _ in range(9)] + [0]
        frame = record.pack(numbers)
        assert record.unpack(frame) == numbers
        assert record.find(b"\xd1\x09noise" + frame) == (7, 7 + len(frame))
        damaged = bytearray(frame)
        damaged[random.randrange(len(frame))] ^= 1 << random.randrange(8)
        assert record.find(bytes(damaged)) is None


def check_values_are_written_exactly():
    values = list(record.flatten([(0, -9, 1), (1, 26272, 3), (2, 7, 0)]))
    text = record.to_json([1, 2, 0, 0, 0] + values, ["a", "b", "c"], '"ts":5')
    assert json.loads(text) == {"boot": 1, "seq": 2, "ts": 5, "a": -0.9, "b": 26.272, "c": 7}


def check_a_power_cut_at_any_write_costs_only_the_frame_being_written():
    cut = 0
    while True:
        flash = Flash(24)
        flash.cut_after = flash.operations + cut
        kept, confirmed = [], []
        try:
            spool = Spool("queue", 500, 50)
            for number in range(24):
                spool.append(numbered(number))
                if flash.is_dead():
                    break
                kept.append(number)
                if number % 8 == 7:
                    confirmed += take(spool, 4)
                    spool.store("anchors", [number])
        except OSError:
            assert flash.is_dead()
        finished = not flash.is_dead()
        flash.mount()
        spool = Spool("queue", 500, 50)
        spool.append(numbered(99))
        left = drain(spool)
        assert left == sorted(set(left)) and left[-1] == 99, (cut, left)
        assert set(kept) <= set(confirmed + left), (cut, kept, left)
        assert spool.count == spool.dropped == 0, cut
        if finished:
            assert cut > 100
            return print(cut)
        cut += 1


def check_damage_costs_only_the_frames_that_it_touches():
    os.mkdir("queue")
    frames = [numbered(number) for number in range(30)]
    size = len(frames[0])
    for cut in range(1, size):
        with open("queue/0", "wb") as file:
            file.write(b"".join(frames)[:-cut])
        spool = Spool("queue")
        spool.append(numbered(99))
        assert drain(spool) == list(range(29)) + [99]
    spool = Spool("queue")
    for frame in frames:
        spool.append(frame)
    with open("queue/0", "r+b") as file:
        file.write(bytes(15 * size - 3))
    assert drain(spool) == list(range(15, 30))
    assert (spool.count, spool.dropped) == (0, 15)


def check_a_full_queue_drops_the_oldest_and_counts_them_across_resets():
    Flash(64)
    spool = Spool("queue", 500, 4)
    for number in range(40):
        spool.append(numbered(number))
    in_flight = spool.peek(3)
    for number in range(40, 100):
        spool.append(numbered(number))
    spool.release(in_flight[-1][1], in_flight[-1][2], 3)
    spool = Spool("queue", 500, 4)
    assert spool.dropped > 0
    assert drain(spool) == list(range(spool.dropped, 100))


def check_a_full_flash_drops_the_oldest_too():
    Flash(16)
    spool = Spool("queue", 4000, 80)
    for number in range(1000):
        spool.append(numbered(number))
    assert 0 < spool.dropped < 900
    assert drain(spool) == list(range(spool.dropped, 1000))


def check_three_days_of_a_busy_site_fit_and_wear_little():
    flash = Flash(512)
    outbox = start()
    outbox.clock.learn(NOW, outbox.clock.now())
    outbox.taken = 10_000_000
    pass_time(500_000_000)
    for _ in range(3 * 2880):
        pass_time(30_000)
        outbox.add(BUSY_SITE)
    assert (outbox.queued(), outbox.spool.dropped) == (3 * 2880, 0)
    assert sum(flash.erases) < 1.3 * 3 * 2880
    print(len(os.listdir("queue")), sum(flash.erases), max(flash.erases), sorted(flash.erases)[256])
    assert max(flash.erases) < 300


def check_confirmed_readings_never_touch_the_flash():
    flash = Flash(24)
    outbox = start()
    before = flash.operations
    for step in range(50):
        sample(outbox, 1)
        deliver(outbox, NOW + 30_000 * step)
    assert (flash.operations, outbox.confirmed) == (before, 50)


def check_a_batch_is_kept_until_all_of_it_is_confirmed():
    outbox = start()
    sample(outbox, 4)
    batch, _ = asyncio.run(outbox.next_batch(50))
    outbox.confirm(batch, [0, 2, 77], NOW)
    assert outbox.queued() == 4
    outbox.confirm(batch, [1], NOW)
    assert outbox.queued() == 1


def check_a_batch_of_wide_readings_is_small_and_comes_in_small_pieces():
    outbox = start()
    for _ in range(30):
        outbox.add(BUSY_SITE)
    batch, pieces = asyncio.run(outbox.next_batch(25))
    assert [one["seq"] for one in json.loads(b"".join(pieces))] == batch.waiting == list(range(batch.size))
    assert max(map(len, pieces)) < 300 and 1500 < sum(map(len, pieces)) < 2400


class ShortOfMemory:
    """A link that confirms what it is sent, and has room for only so many readings at once."""

    batch_limit = 25

    def __init__(self, room):
        self.room, self.sent = room, []

    async def open(self):
        pass

    async def send(self, kind, pieces):
        sent = json.loads(b"".join(pieces))
        self.batch = sent if isinstance(sent, list) else [sent]
        if len(self.batch) > self.room:
            raise MemoryError
        self.sent += [one["seq"] for one in self.batch]

    async def receive(self):
        return {"boot": self.batch[0]["boot"], "seqs": [one["seq"] for one in self.batch]}

    def close(self):
        pass


def catch_up(link, n_readings):
    outbox = start()
    sample(outbox, n_readings)
    sim_time.timeline.speed = 1000
    asyncio.run(asyncio.wait_for(Uplink(link, outbox).run(), 600))


def check_a_short_heap_makes_batches_smaller_and_only_a_hopeless_one_restarts_the_node():
    for room, ending, delivered in ((4, asyncio.TimeoutError, list(range(60))), (0, MemoryError, [])):
        link = ShortOfMemory(room)
        try:
            catch_up(link, 60)
        except ending:
            assert link.sent == delivered
        else:
            raise AssertionError("the uplink ended by itself")


def check_readings_from_before_the_clock_was_set_get_their_times():
    outbox = start()
    sample(outbox, 10)
    [first] = deliver(outbox, NOW, 1)
    assert near(first["age_ms"], 270_000) and "ts" not in first
    for one in deliver_all(outbox):
        assert near(one["ts"], NOW - 30_000 * (9 - one["seq"])) and "estimated" not in one


def check_a_gateway_with_no_clock_gets_ages():
    outbox = start()
    sample(outbox, 3)
    assert [round(one["age_ms"] / 30_000) for one in deliver_all(outbox)] == [2, 1, 0]


def check_a_watchdog_reset_keeps_the_reading_in_hand_and_marks_the_times_that_it_guesses():
    sample(start(), 3)
    pass_time(60_000)
    outbox = start(sim_machine.WDT_RESET)
    sample(outbox, 1)
    deliver(outbox, NOW, 1)
    sent = deliver_all(outbox)
    assert [round((NOW - one["ts"]) / 30_000) for one in sent] == [4, 3, 0]
    assert [one.get("estimated", False) for one in sent] == [True, True, False]
    assert sent[0]["boot"] != sent[-1]["boot"]


def check_times_are_true_on_both_sides_of_a_reset_at_which_the_rtc_jumps():
    for drift_ms in (1_200_000, 100_000, -1_200_000):
        outbox = start()
        outbox.clock.learn(sim_time.true_ms(), outbox.clock.now())
        sample(outbox, 1)
        times = [sim_time.true_ms()]
        pass_time(60_000)
        sim_time.timeline.powered_ms -= drift_ms
        outbox = start(sim_machine.WDT_RESET)
        for _ in range(2):
            sample(outbox, 1)
            times.append(sim_time.true_ms())
        sent = deliver(outbox, sim_time.true_ms(), 1) + deliver_all(outbox)
        assert len(sent) == 3
        for index, one in enumerate(sent):
            assert near(one["ts"], times[index]) and "estimated" not in one, (drift_ms, one)


def check_the_reading_that_release_0_1_0_had_in_hand_is_taken_over():
    from binascii import crc32

    header = record.pack([crc32(b"closet"), 0, 1, 30_000, NOW - 30_000])
    sim_machine.RTC().memory(header + record.pack([7, 3, 1, 30_000, NOW, record.LUX, 5, 1]))
    assert deliver_all(start(sim_machine.WDT_RESET)) == [{"boot": 7, "seq": 3, "ts": NOW, "lux": 0.5}]


def check_the_latest_reading_is_the_newest_of_this_boot_wherever_the_queue_stands():
    outbox = start()
    assert outbox.latest() is None
    sample(outbox, 3)
    outbox.add([(record.TEMPERATURE, 142, 1)])
    latest = json.loads(outbox.latest())
    assert (latest["seq"], latest["temperature"], outbox.queued()) == (3, 14.2, 4) and near(latest["age_ms"], 0)
    deliver(outbox, NOW, 1)
    deliver_all(outbox)
    latest = json.loads(outbox.latest())
    assert latest["seq"] == 3 and near(latest["ts"], NOW)
    assert start(sim_machine.WDT_RESET).latest() is None


def check_times_lost_with_the_power_are_marked_as_estimated():
    sample(start(), 4)
    pass_time(3_600_000)
    outbox = start()
    sample(outbox, 2)
    assert deliver(outbox, NOW, 1)[0]["estimated"]
    sent = deliver_all(outbox)
    assert [one.get("estimated", False) for one in sent] == [True, True, False, False]
    assert [one["ts"] for one in sent] == sorted(one["ts"] for one in sent)


def check_a_clock_once_learned_dates_the_queue_after_a_power_cut():
    outbox = start()
    sample(outbox, 5)
    deliver(outbox, NOW, 1)
    sample(outbox, 2)
    pass_time(3_600_000)
    sent = deliver_all(start())
    assert [round((one["ts"] - NOW) / 30_000) for one in sent] == [-4, -3, -2, -1, 0, 1]
    assert not any("estimated" in one for one in sent)


def check_time_runs_on_through_wraps_of_the_ticks():
    outbox = start()
    outbox.clock.learn(NOW, outbox.clock.now())
    for _ in range(10):
        pass_time(3 * 86_400_000)
        outbox.add([])
    assert near(deliver_all(outbox)[-1]["ts"], NOW + 30 * 86_400_000)


def check_a_slow_answer_does_not_move_the_clock_but_a_real_step_does():
    clock = start().clock
    clock.learn(NOW, clock.now())
    offset, asked = clock.offset, clock.now()
    pass_time(9000)
    clock.learn(asked + offset + 100, asked)
    assert clock.offset == offset
    clock.learn(NOW - 600_000, clock.now())
    assert near(clock.now() + clock.offset, NOW - 600_000)


def check_dht22_frames():
    from sensors.dht22 import decode

    def frame(text):
        data = bytes.fromhex(text)
        return bytearray(data + bytes([sum(data) & 255]))[:5]

    words = {"0233fff72b": -9, "01c880024b": -2, "01c88000": 0, "01c88065": -101, "01c8ffe9": -23, "01c800d6": 214}
    for text, tenths in words.items():
        assert decode(frame(text))[0] == tenths
    for text in ("00000000", "01c800d600", "01c80400", "040000d6", "01c88300"):
        try:
            decode(frame(text))
        except ValueError:
            continue
        raise AssertionError(text)
