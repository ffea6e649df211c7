"""Sends the outbox over a link, one batch at a time. Every fault of the link ends in the same reconnection."""

import asyncio
import random
import time

from micropython import const

import heap
import launcher
from modules import borrow, load, unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from backlog.outbox import Batch, Outbox
    from sensors.sampler import Sampler
    from shapes import Link

_ACK_MS = const(10_000)
_LOOK_EVERY_MS = const(2000)  # for an order, between readings
_NEXT_ORDER_MS = const(1000)  # after one order, the next is awaited
_FIRST_RETRY_MS = const(1000)
_LAST_RETRY_MS = const(12_000)
_HEALTH_EVERY_MS = const(300_000)
_ORDERS_OVER_MS = const(60_000)
_ORDER_MODULES = ("updating.orders", "updating.fernet", "updating.folder")
_UNIX_MS_2020 = const(1_577_836_800_000)
_UNIX_MS_2100 = const(4_102_444_800_000)


class Uplink:
    def __init__(self, link: "Link", outbox: "Outbox", sampler: "Sampler | None" = None) -> None:
        """Without a sampler, as for a replay, it sends no health and takes no orders."""
        self.link = link
        self.state = "starting"
        self._outbox = outbox
        self._sampler = sampler
        self._retry_ms = _FIRST_RETRY_MS
        self._batch_limit = link.batch_limit
        self._awaits_order = False
        self._ordered_at = 0
        self._reported_at = 0
        self._reported_facts: object = None

    def health(self, latest: str | None) -> bytes:
        return borrow("health").report(self._sampler, self._outbox, self, latest)

    async def run(self) -> None:
        while True:
            began = time.ticks_ms()
            opened = False
            try:
                await self.link.open()
                opened = True
                self.state = "connected"
                while True:
                    await self._listen_while_idle()
                    await self._send_batch()
                    began = time.ticks_ms()
            except OSError as error:
                self.state = f"connection lost ({error})" if opened else str(error)
            except MemoryError:
                if self._batch_limit == 1:
                    raise  # only a restart mends this heap
                self._batch_limit //= 2
                self.state = "short of memory"
            finally:
                self.link.close()
                unload(*_ORDER_MODULES)  # connecting needs the room
            # The jitter spreads the handshakes of a whole site after an outage.
            pause_ms = self._retry_ms + random.randrange(self._retry_ms // 2)
            elapsed_ms = max(0, time.ticks_diff(time.ticks_ms(), began))
            await asyncio.sleep_ms(pause_ms - elapsed_ms)
            self._retry_ms = min(2 * self._retry_ms, _LAST_RETRY_MS)

    async def _listen_while_idle(self) -> None:
        if not 0 <= time.ticks_diff(time.ticks_ms(), self._ordered_at) < _ORDERS_OVER_MS:
            unload(*_ORDER_MODULES)
        while self._sampler and not self._outbox.queued():
            if self._awaits_order or self.link.has_input():
                self._awaits_order = False
                try:
                    await self._take_order(await asyncio.wait_for_ms(self.link.receive(), _NEXT_ORDER_MS))
                except asyncio.TimeoutError:
                    pass
            else:
                await self._outbox.wait_for_reading(_LOOK_EVERY_MS)

    async def _take_order(self, message: "Any") -> None:
        if self._sampler and isinstance(message, dict) and "order" in message:
            take = load("updating.orders").take
            n_networks = len(self.link.networks)
            answer = take(message.pop("order"), self._outbox, self.link.networks)
            heap.look()
            if answer:
                self._awaits_order = True
                self._ordered_at = time.ticks_ms()
                await self.link.send("health", [answer])
            if len(self.link.networks) != n_networks:  # a second network counts only once a trial is over
                await self.link.send("health", [self.health(None)])

    async def _send_batch(self) -> None:
        # Until the gateway has answered, one reading will do: the answer also sets the clock for the rest.
        answering = self.state == "ok"
        batch, pieces = await self._outbox.next_batch(self._batch_limit if answering else 1)
        await self.link.send("readings", pieces)
        heap.look()
        pieces.clear()  # frees the heap for the wait
        try:
            await asyncio.wait_for_ms(self._confirmation(batch), _ACK_MS)
        except asyncio.TimeoutError:
            await self.link.ping()
            self.state = "gateway: readings are sent but not confirmed"
            if self._sampler:  # the queue stands still, and would hide a thaw behind its oldest reading
                await self.link.send("health", [self.health(self._outbox.latest())])
            return
        self.state = "ok"
        self._retry_ms = _FIRST_RETRY_MS
        if self._sampler:
            # Every few minutes, and when a sensor changes state or the backlog is cleared.
            facts = (dict(self._sampler.states), self._outbox.queued() == 0, launcher.failure)
            is_recent = 0 <= time.ticks_diff(time.ticks_ms(), self._reported_at) < _HEALTH_EVERY_MS
            if not (answering and is_recent and facts == self._reported_facts):
                self._reported_at = time.ticks_ms()
                self._reported_facts = facts
                await self.link.send("health", [self.health(None)])

    async def _confirmation(self, batch: "Batch") -> None:
        while batch.waiting:
            ack: Any = await self.link.receive()
            await self._take_order(ack)
            try:
                if ack["boot"] == batch.boot:
                    now = ack.get("now")
                    plausible = isinstance(now, int) and _UNIX_MS_2020 < now < _UNIX_MS_2100
                    self._outbox.confirm(batch, list(ack["seqs"]), now if plausible else None)
            except (KeyError, TypeError):
                pass  # not a confirmation
