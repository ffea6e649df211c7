"""A gateway that systemd starts in vain must not leave its owner thinking that all is well."""

import errno
import json
import threading
from contextlib import nullcontext

import pytest

from harness.influx import HttpStub
from harness.pipeline import FakeClock
from vedette_gateway.daemon import run
from vedette_gateway.daemon.components.traffic import TrafficWatch
from vedette_gateway.settings.schema import Notify, Settings, Traffic
from vedette_gateway.settings.source import SettingsSource
from vedette_gateway.state import State
from vedette_models.errors import VedetteError


@pytest.fixture
def supervised(monkeypatch):
    monkeypatch.setattr("vedette_gateway.daemon.systemd.is_supervising", lambda: True)


@pytest.fixture
def start(tmp_path, supervised):
    """Runs the gateway so many seconds after its last start, and returns what its owner was told."""
    clock, stop = FakeClock(), threading.Event()
    stop.set()
    with HttpStub() as phone:
        settings = Settings(notify=Notify(urls=[phone.url.replace("http", "json")]))

        def once(after_s=5, raises=VedetteError):
            clock.advance(after_s)
            phone.requests.clear()
            with pytest.raises(raises) if raises else nullcontext():
                run.run_gateway(State(tmp_path), SettingsSource(tmp_path / "none", lambda _: settings), stop, clock)
            return [json.loads(body)["message"] for _, body, _ in phone.requests]

        yield once


def failing(error):
    def fail(*_):
        raise error

    return fail


def test_starts_that_keep_failing_are_told_hourly_and_the_owners_own_restarts_are_not(start, monkeypatch):
    monkeypatch.setattr(run, "_run_once", lambda *_: None)
    assert not any(start(raises=None) for _ in range(9))
    monkeypatch.setattr(run, "_run_once", failing(VedetteError("port 8883 is in use")))
    assert not any(start(after_s=86_400) for _ in range(9))
    [text] = [text for _ in range(20) for text in start()]
    assert "may be NOT WATCHING" in text
    assert sum(len(start(after_s=120)) for _ in range(31)) == 1


def test_a_card_that_has_become_read_only_is_told_and_a_second_gateway_is_not(start, monkeypatch):
    monkeypatch.setattr(State, "lock", failing(VedetteError("a gateway is already running")))
    assert not any(start() for _ in range(9))
    monkeypatch.setattr(State, "lock", failing(OSError(errno.EROFS, "Read-only file system")))
    [text] = start(raises=OSError)
    assert "(Read-only file system), and is NOT WATCHING" in text


def test_the_service_watches_its_rooms_while_the_interface_is_missing(bench, supervised, monkeypatch):
    bench.settings = Settings(traffic=Traffic(interface="unplugged0"))
    watch = bench.start(TrafficWatch)
    for _ in range(3):
        bench.clock.advance(60)
        watch.tick()
    assert "no network interface 'unplugged0'" in watch.status()["traffic"].problem
    [text] = bench.messages()
    assert text.startswith("The network is NOT WATCHED")

    monkeypatch.setattr("vedette_gateway.traffic.interface.InterfaceReader", IdleReader)
    bench.clock.advance(60)
    watch.tick()
    watch.workers.join()
    assert watch.status()["traffic"].problem is None
    assert bench.messages()[1:] == ["The network is watched again, on unplugged0"]


def test_in_a_terminal_a_missing_interface_is_a_mistake(bench):
    bench.settings = Settings(traffic=Traffic(interface="unplugged0"))
    with pytest.raises(VedetteError, match="no network interface"):
        bench.start(TrafficWatch)


class IdleReader(nullcontext):
    problem, n_seen, n_dropped = None, 0, 0

    def __init__(self, name, clock):
        super().__init__(self)
        self.name = name

    def run(self, deliver, stop):
        stop.wait()

    def coverage(self):
        return ""
