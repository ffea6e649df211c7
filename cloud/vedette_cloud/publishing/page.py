"""The hub's page: all sites at a glance, behind the same login as a gateway's."""

from pathlib import Path

import jinja2
import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse
from starlette.routing import Route

from vedette_cloud.publishing import overview
from vedette_cloud.publishing.absences import AbsenceWatch
from vedette_cloud.publishing.client import HubClient
from vedette_gateway.settings.calendar import zone_named
from vedette_gateway.times import Clock
from vedette_gateway.web.api import api_route, query
from vedette_gateway.web.rendering import render
from vedette_gateway.web.templating import TEMPLATES
from vedette_gateway.web.website import Website
from vedette_models.bundles.file import Kind
from vedette_models.errors import VedetteError

DEFAULT_LISTEN = "127.0.0.1:8643"  # beside 8642, so that one machine can be a gateway too
ORDER_WAIT_S = 15


class RollbackQuery(msgspec.Struct):
    kind: Kind = "sensors"
    drop: str | None = None  # the model that the page showed


class HubPages:
    def __init__(self, client: HubClient, absences: AbsenceWatch) -> None:
        self._client = client
        self._absences = absences

    def website(self, clock: Clock) -> Website:
        assert TEMPLATES.loader
        own = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
        return Website(
            kind="hub",
            keys=self._client.hub.keys,
            clock=clock,
            routes=[
                Route("/", self._sites),
                api_route("/sites", lambda _: self._listing(), "GET"),
                api_route("/sites/{name}/rollback", self._roll_back, "POST"),
            ],
            templates=TEMPLATES.overlay(loader=jinja2.ChoiceLoader([own, TEMPLATES.loader])),
            name=lambda: "Sites",
            zone=lambda: zone_named(None),
            default_listen=DEFAULT_LISTEN,
        )

    def _sites(self, request: Request) -> HTMLResponse:
        return render(
            request,
            "sites",
            sites=overview.all_sites(self._client),
            words=overview,
            has_recipients=bool(self._absences.recipients),
            failing=list(self._absences.failing),
        )

    def _listing(self) -> list[dict[str, object]]:
        return [view._asdict() for view in overview.all_sites(self._client)]

    def _roll_back(self, request: Request) -> JSONResponse:
        asked = query(request, RollbackQuery)
        try:
            result = self._client.roll_back(request.path_params["name"], asked.kind, ORDER_WAIT_S, asked.drop)
        except VedetteError as error:
            raise HTTPException(409, str(error)) from None
        if result is None:
            return JSONResponse({"text": "The site has not answered yet; the order waits at the hub"}, 202)
        return JSONResponse({"text": result.text})
