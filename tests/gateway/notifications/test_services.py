"""An alarm and its end reach the services that the guide names, and the owner's words stay text."""

import pytest

from harness.pipeline import Bench
from tests.support.services import Ntfy, Pushover, Smtp, Telegram
from vedette_gateway.daemon.components.notifications import Notifications
from vedette_gateway.settings.schema import Limit, NodeSettings, Notify, Settings

LABEL = "Fish & <ice> *2*_ü"


@pytest.mark.parametrize(
    ("make", "to", "priorities"),
    [
        (lambda *_: Ntfy(), "cold-room", ["high", "low"]),
        (lambda _, monkeypatch: Telegram(monkeypatch), "987654321", [None, None]),
        (lambda folder, _: Smtp(folder), "owner@example.org", [None, None]),
        (lambda _, monkeypatch: Pushover(monkeypatch), "u" * 30, [1, -1]),  # at -2 it shows nothing at all
    ],
    ids=["ntfy", "Telegram", "SMTP", "Pushover"],
)
def test_a_thaw_and_its_end_are_shown(tmp_path, monkeypatch, make, to, priorities):
    with make(tmp_path, monkeypatch) as service:
        settings = Settings(
            nodes={"a": NodeSettings(LABEL)},
            limits=[Limit(channel="temperature", above=-15)],
            notify=Notify(urls=[service.address]),
        )
        bench = Bench(tmp_path / "state", settings)
        bench.context.page_url = "https://shop.example"
        component = bench.start(Notifications)
        for value in [-3] * 3 + [-20] * 9:
            bench.live(value)
            component.tick()
            component.stop()  # which waits for the answer
    alarm, end = service.shown
    assert [(one.to, one.priority) for one in service.shown] == [(to, priority) for priority in priorities]
    assert f"home, {LABEL}: limit passed" in alarm.text
    assert f"{LABEL}: Temperature is -3.0 °C, above the limit of -15 °C" in alarm.text
    assert "https://shop.example/incidents/1" in alarm.text
    assert f"{LABEL}: over after" in end.text
