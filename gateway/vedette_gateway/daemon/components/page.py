"""The web page and its API."""

from vedette_gateway.daemon.context import DaemonComponent
from vedette_gateway.runtime.component import Status
from vedette_gateway.settings.schema import Settings
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.server import WebServer


class Page(DaemonComponent):
    _server: WebServer | None = None

    def started_with(self, settings: Settings) -> object:
        return settings.http

    def start(self, settings: Settings) -> None:
        context = self.context
        backend = Backend(
            context.state, context.pipeline, context.inbox, context.execute, context.clock, context.finder
        )
        self._server = WebServer(settings.http, backend, context.vitals)
        context.page_url = (settings.http.url or self._server.public_address).rstrip("/")
        self.workers.start("web", self._server.run)

    def stop(self) -> None:
        if self._server:
            self._server.close()

    def status(self) -> dict[str, Status]:
        address = self._server.address if self._server else None
        return {"page": Status(address, facts={"page": address})}
