"""Runs inside MicroPython: one update on real littlefs, and then a start from the flash as each operation left it.

The board's folder holds flash.bin, and update.json with the new application's pieces and both checksums.
"""

import asyncio
import json
import os
import sys
from binascii import a2b_base64

import vfs

import sim_machine
import sim_time

sim_time.install()
sys.modules["machine"] = sim_machine

import launcher  # noqa: E402
from backlog.outbox import Outbox  # noqa: E402
from backlog.record import CHANNELS  # noqa: E402
from updating import fernet, folder, orders  # noqa: E402

BLOCK = 4096
ERASED = b"\xff" * BLOCK


class Restart(BaseException):
    pass


def restart():
    raise Restart


class Flash:
    """Blocks are never changed in place, so that a copy costs little."""

    def __init__(self, blocks):
        self.blocks = list(blocks)
        self.operations = []

    def mount(self):
        if "flash-test" in os.getcwd():
            vfs.umount("/flash-test")
        vfs.mount(vfs.VfsLfs2(self), "/flash-test")
        os.chdir("/flash-test")

    def readblocks(self, block, buffer, offset=0):
        buffer[:] = memoryview(self.blocks[block])[offset : offset + len(buffer)]

    def writeblocks(self, block, data, offset=0):
        self.operations.append((block, bytes(data), offset))
        self.blocks[block] = self.blocks[block][:offset] + bytes(data) + self.blocks[block][offset + len(data) :]

    def ioctl(self, operation, block):
        if operation == 6:
            self.writeblocks(block, ERASED)
        return {4: len(self.blocks), 5: BLOCK}.get(operation, 0)


class Node:
    """Takes readings that nobody confirms, and orders."""

    def __init__(self, flash):
        self.flash = flash
        self.safe_after = []  # for each reading, the number of operations after which it was in flash
        self.ticket = ""
        self.start()

    def start(self):
        self.flash.mount()
        launcher.choose()
        self.outbox = Outbox("queue", CHANNELS, None)

    def sample(self):
        self.outbox.add([(2, len(self.safe_after), 0)])
        self.outbox.spill()
        self.safe_after.append(len(self.flash.operations))

    def order(self, action, change, data=b"", **details):
        key = fernet.decode(launcher.settings["key"])
        head = dict(details, action=action, change=change, ticket=self.ticket, echo="")
        try:
            answer = orders.take(fernet.seal(key, json.dumps(head).encode() + b"\n" + data).decode(), self.outbox, [])
        except Restart:
            self.start()
            return self.order("ask", change)
        self.ticket = json.loads(fernet.unseal(key, json.loads(answer)["answer"]))["ticket"]
        return None

    def send(self, change, update):
        self.order("ask", change)
        for piece, (name, data) in enumerate(update["pieces"]):
            self.order("write", change, a2b_base64(data), piece=piece, file=name)
            if piece % 8 == 0:
                self.sample()
        self.order("try", change, b'{"period_s": 7}', checksum=update["new"])
        assert launcher.is_on_trial
        self.sample()


def queued():
    outbox = Outbox("queue", CHANNELS, None)
    values = []
    while outbox.spool.peek(1):
        batch, pieces = asyncio.run(outbox.next_batch(25))
        sent = json.loads(b"".join(pieces))
        values += [reading["lux"] for reading in (sent if isinstance(sent, list) else [sent])]
        outbox.confirm(batch, list(batch.waiting), None)
    return values


def starts(flash, update):
    """Which application it starts, whole and with its own settings."""
    flash.mount()
    launcher.choose()
    running = folder.checksum(launcher.settings["folder"]), launcher.settings["period_s"]
    return {(update["old"], 30): "old", (update["new"], 7): "trial" if launcher.is_on_trial else "new"}[running]


def run():
    sim_machine.reset = restart
    with open(sys.argv[1] + "/update.json") as file:
        update = json.load(file)
    with open(sys.argv[1] + "/flash.bin", "rb") as file:
        image = list(iter_blocks(file))

    spoilt = Node(Flash(image))
    spoilt.order("ask", "spoilt")
    spoilt.order("write", "spoilt", b"half of it", piece=0, file="app.mpy")
    spoilt.order("try", "spoilt", b"{}", checksum=update["new"])
    assert launcher.failure == ["spoilt", "damage", ""] and starts(spoilt.flash, update) == "old"

    # A trial that fails, and then, over what that left, one that is kept.
    node = Node(Flash(image))
    node.send("first", update)
    try:
        launcher.go_back("timeout", "")
    except Restart:
        node.start()
    node.send("second", update)
    node.order("keep", "second")
    node.sample()

    counts = {"old": 0, "trial": 0, "new": 0}
    before = Flash(image)
    for number, (block, data, offset) in enumerate(node.flash.operations):
        for n_written in (0, len(data) // 2):
            cut = Flash(before.blocks)
            cut.writeblocks(block, data[:n_written], offset)
            started = starts(cut, update)
            assert started == "new" or not counts["new"], number
            counts[started] += 1
            if started == "trial":
                assert starts(cut, update) == "old", number
            n_safe = sum(1 for after in node.safe_after if after <= number)
            assert queued() in (list(range(n_safe)), list(range(n_safe + 1))), number
        before.writeblocks(block, data, offset)
    print(json.dumps(dict(counts, operations=len(node.flash.operations))))


def iter_blocks(file):
    while block := file.read(BLOCK):
        yield ERASED if block == ERASED else block
