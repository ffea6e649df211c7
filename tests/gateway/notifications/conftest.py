import json

import pytest

from harness.influx import HttpStub
from vedette_gateway.daemon.components.notifications import Notifications
from vedette_gateway.settings.schema import Notify, Settings


class Phone:
    """A webhook behind a real notifier, which is turned by hand on the bench's clock."""

    def __init__(self, bench, stub):
        self.bench, self.stub, self._n_read = bench, stub, 0
        bench.settings = Settings(site="lab", notify=Notify(urls=[stub.url.replace("http", "json")]))
        self.restart()

    def restart(self):
        self.bench.restart()
        self.component = self.bench.start(Notifications)

    def wait(self, seconds=60, step_s=3):
        """Returns the titles and bodies of what arrived meanwhile."""
        for _ in range(seconds // step_s):
            self.bench.clock.advance(step_s)
            self.bench.send()
            self.component.tick()
            self.component.stop()  # which waits for the answer, and saves
        taken = [json.loads(body) for _, body, status in self.stub.requests if status == 200]
        fresh, self._n_read = taken[self._n_read :], len(taken)
        return [(message["title"], message["message"]) for message in fresh]


@pytest.fixture
def phone(bench):
    with HttpStub() as stub:
        yield Phone(bench, stub)
