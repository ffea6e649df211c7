"""`vedette hub serve`: the central broker, the watch on the sites, and the page."""

import logging
import threading
from contextlib import ExitStack

from vedette_cloud.publishing.absences import AbsenceWatch
from vedette_cloud.publishing.client import HubClient
from vedette_cloud.publishing.hub import Hub
from vedette_cloud.publishing.page import HubPages
from vedette_gateway.broker.accounts import Accounts
from vedette_gateway.daemon import systemd
from vedette_gateway.runtime.workers import Workers
from vedette_gateway.times import Clock
from vedette_gateway.web.server import PageServer

log = logging.getLogger(__name__)

TURN_S = 0.5


def serve(hub: Hub, stop: threading.Event) -> None:
    settings = hub.settings()
    clock = Clock()
    client = HubClient(hub, clock)
    absences = AbsenceWatch(client, settings.notify, clock)
    if not absences.recipients:
        log.warning("Nobody is told when a site stops reporting; set notify.urls in %s", hub.settings_file)
    accounts = Accounts(hub.keys)
    loaded_accounts = accounts.password_lines()
    broker = hub.broker()
    workers = Workers()
    with ExitStack() as stack:
        page = PageServer(settings.http, HubPages(client, absences).website(clock))
        stack.callback(page.close)
        stack.callback(broker.stop)
        hub.note_start(clock.wall_ms())
        broker.start()
        stack.enter_context(client.watching())
        stack.callback(workers.join)
        workers.start("web", page.run)
        workers.start("absences", absences.run)
        systemd.notify("READY=1")
        while not stop.wait(TURN_S):
            workers.check()
            broker.supervise()
            systemd.notify("WATCHDOG=1")
            current_accounts = accounts.password_lines()
            if current_accounts != loaded_accounts:
                loaded_accounts = current_accounts
                broker.reload_accounts()
