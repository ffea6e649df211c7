"""The pages. They hold the text; the charts are drawn by script from the API."""

from datetime import datetime
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from vedette_gateway.reporting.weeks import weeks_of
from vedette_gateway.runtime.vitals import Vitals
from vedette_gateway.settings.calendar import DAYS, local
from vedette_gateway.times import HOUR_MS
from vedette_gateway.web.api import gateway_status, query
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.rendering import is_refresh, render, units_of
from vedette_gateway.web.views import charts, incidents, nodes, record, settings, updates
from vedette_gateway.web.views.sparklines import sparklines
from vedette_gateway.wording.order import label_order

SPANS = {"Hour": 1, "6 hours": 6, "Day": 24, "Week": 168, "Month": 744, "Year": 8784}
NODE_INCIDENTS = 20
LEAD_IN_HOURS = {"anomaly": 6, "sensor_fault": 5, "silent": 6}  # of an incident's chart


class Choices(NamedTuple):
    """For the forms."""

    labels: dict[str, str]  # by node
    groups: list[str]
    channels: list[str]


class Pages:
    def __init__(self, backend: Backend, vitals: Vitals) -> None:
        self._backend = backend
        self._vitals = vitals

    def routes(self) -> list[Route]:
        return [
            Route("/", self._overview),
            Route("/nodes/{name}", self._node),
            Route("/compare", self._compare),
            Route("/incidents", self._incidents),
            Route("/incidents/{number:int}", self._incident),
            Route("/record", self._record),
            Route("/settings", self._settings),
            Route("/models", self._models),
            Route("/updates", self._updates),
        ]

    def _overview(self, request: Request) -> HTMLResponse:
        groups = nodes.by_group(nodes.all_nodes(self._backend))
        return render(
            request,
            "overview",
            groups=groups,
            card_channels=nodes.card_channels,
            sparklines=sparklines(self._backend, [node for _, members in groups for node in members]),
            cards=incidents.open_cards(self._backend, units_of(request)),
            pauses=settings.single_pauses(self._backend),
            gateway=gateway_status(self._vitals),
            choices=self._choices(),
        )

    def _node(self, request: Request) -> HTMLResponse:
        backend = self._backend
        node = nodes.one_node(backend, request.path_params["name"])
        units = units_of(request)
        recent = incidents.search(backend, incidents.IncidentQuery(node.name), units, NODE_INCIDENTS)
        asked = query(request, charts.SeriesQuery, to_now=True)
        with backend.database() as database:
            weeks = {} if is_refresh(request) else weeks_of(database, node.name, backend.now_ms(), backend.settings)
        return render(
            request,
            "node",
            node=node,
            cards=incidents.open_cards(backend, units, node.name),
            past=[incident for incident in recent if incident.closed],
            weeks=weeks,
            asked=asked,
            spans=SPANS,
            steps=charts.steps(backend, [node.name], asked),
        )

    def _compare(self, request: Request) -> HTMLResponse:
        asked = query(request, charts.CompareQuery, to_now=True)
        known = self._backend.node_infos()
        group = request.query_params.get("group") or None  # with none, the nodes that are in no group
        choices = self._choices()
        members = [name for name in choices.labels if self._backend.settings.group_of(name) == group]
        chosen = request.query_params.getlist("node") or members
        compared = [name for name in chosen if name in known][: charts.MAX_COMPARED]
        return render(
            request,
            "compare",
            asked=asked,
            compared=compared,
            n_chosen=len(chosen),
            source=urlencode({"nodes": ",".join(compared), "channel": asked.channel}),
            same=urlencode({"node": compared, "channel": asked.channel}, doseq=True),
            spans=SPANS,
            steps=charts.steps(self._backend, compared, asked),
            choices=choices,
        )

    def _incidents(self, request: Request) -> HTMLResponse:
        asked = query(request, incidents.IncidentQuery)
        page = incidents.search(self._backend, asked, units_of(request))
        is_full = len(page) == incidents.PAGE_INCIDENTS
        older = urlencode({**request.query_params, "before": page[-1].id}) if is_full else None
        return render(request, "incidents", incidents=page, asked=asked, older=older, choices=self._choices())

    def _incident(self, request: Request) -> HTMLResponse:
        incident = incidents.one_incident(self._backend, request.path_params["number"], units_of(request))
        is_of_node = incident.node in self._backend.node_infos()
        return render(request, "incident", incident=incident, is_of_node=is_of_node, span=urlencode(_span(incident)))

    def _record(self, request: Request) -> HTMLResponse:
        asked = query(request, record.RecordQuery)
        if is_refresh(request):  # a record says when it was made, and stays as it is
            return render(request, "record", record=None)
        content = record.record(self._backend, asked)
        same = urlencode({**request.query_params, "from": content["from"], "to": content["to"]})
        return render(request, "record", record=content, asked=asked, same=same, choices=self._choices())

    def _settings(self, request: Request) -> HTMLResponse:
        site = self._backend.settings
        return render(
            request,
            "settings",
            settings=settings.editable(self._backend),
            blanks=settings.blank_entries(),
            days=DAYS,
            local_now=f"{local(self._backend.now_ms(), site.zone()):%Y-%m-%dT%H:%M}",
            has_recipients=site.notify.has_recipients,
            choices=self._choices(),
        )

    def _models(self, request: Request) -> HTMLResponse:
        return render(request, "models", listing=self._backend.models())

    def _updates(self, request: Request) -> HTMLResponse:
        fleet = updates.fleet(self._backend)
        labels = {node.name: node.label for node in fleet.nodes if node.build}
        outdated = [node.name for node in fleet.nodes if node.build != fleet.build]
        return render(request, "updates", fleet=fleet, labels=labels, outdated=outdated)

    def _choices(self) -> Choices:
        site = self._backend.settings
        infos = {name: info for name, info in self._backend.node_infos().items() if not info.retired}
        labels = {name: site.label_of(name) for name in infos}
        channels = ["temperature", *(name for info in infos.values() for name in info.channels)]
        return Choices(
            labels=dict(sorted(labels.items(), key=lambda pair: label_order(pair[1]))),
            groups=sorted({described.group for described in site.nodes.values() if described.group}),
            channels=list(dict.fromkeys(channels)),
        )


def _span(incident: incidents.ShownIncident) -> dict[str, int]:
    """From well before it began to a little after it closed, or to the present."""

    def milliseconds(text: str) -> int:
        return round(datetime.fromisoformat(text).timestamp() * 1000)

    start_ms = max(0, milliseconds(incident.began) - LEAD_IN_HOURS.get(incident.kind, 2) * HOUR_MS)
    if incident.closed:
        return {"start": start_ms, "end": milliseconds(incident.closed) + HOUR_MS}
    return {"start": start_ms, "to_now": int(incident.kind == "silent")}
