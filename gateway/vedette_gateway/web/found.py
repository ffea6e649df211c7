"""The page and the API of the sensors that could become nodes, and of the systems that they are found in."""

from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from vedette_gateway.commands import types as commands
from vedette_gateway.intake.found.device import slug
from vedette_gateway.intake.found.listing import Found
from vedette_gateway.runtime.vitals import Vitals
from vedette_gateway.settings.schema import Name, Source, Words
from vedette_gateway.times import iso
from vedette_gateway.web.api import api_route, query
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.rendering import render
from vedette_gateway.web.views import nodes
from vedette_gateway.wording.order import label_order


class Choice(msgspec.Struct, forbid_unknown_fields=True):
    node: Name | None = None
    label: Words | None = None
    switch: Literal["door", "window", "leak"] | None = None  # what a switch that does not say so is
    invert: bool = False  # that switch


class FoundDevice(msgspec.Struct, kw_only=True):
    id: str
    name: str
    system: str
    channels: list[str]
    values: Mapping[str, float]
    heard: str | None
    problem: str | None


class Connection(msgspec.Struct):
    url: str | None
    problem: str | None


class Connections(msgspec.Struct):
    broker: Connection | None
    home_assistant: Connection | None
    is_shown_there: bool  # Vedette's nodes, in Home Assistant


class FoundSensors:
    def __init__(self, backend: Backend, vitals: Vitals) -> None:
        self._backend = backend
        self._vitals = vitals

    def page(self, request: Request) -> HTMLResponse:
        settings = self._backend.settings
        names = {source.node for source in settings.sources}
        watched = [node for node in nodes.all_nodes(self._backend) if node.name in names]
        watched.sort(key=lambda node: label_order(node.label))
        return render(request, "found", found=self.listing(), watched=watched, connections=self.connections())

    def listing(self) -> list[FoundDevice]:
        return sorted(map(_described, self._backend.found()), key=lambda one: (label_order(one.name), one.id))

    def add(self, request: Request) -> nodes.ShownNode:
        choice = query(request, Choice)
        found = next((one for one in self._backend.found() if one.candidate.id == request.path_params["id"]), None)
        if found is None:
            raise HTTPException(404, "There is no such device in the list; it may be a node already")
        if found.problem:
            raise HTTPException(409, f"It cannot be watched: {found.problem}")
        label = choice.label or found.candidate.name
        taken = {
            name for name, info in self._backend.node_infos().items() if not (info.retired or info.is_only_imported)
        }
        taken.update(source.node for source in self._backend.settings.sources)
        node = choice.node or _free_name(slug(label), taken | self._others_names(label))
        if node in taken and self._is_in_use(node):
            raise HTTPException(409, f"There is a node called {node} already; choose another name")
        is_labelled = self._backend.settings.label_of(node) != node and not choice.label
        source = _as_chosen(found.candidate.source, node, choice)
        self._backend.execute(commands.AddSource(source, None if is_labelled else label))
        if source.format != "home_assistant":
            self._backend.await_listening()
        return nodes.one_node(self._backend, node)

    def remove(self, request: Request) -> list[FoundDevice]:
        self._backend.execute(query(request, commands.RemoveSources, node=request.path_params["name"]))
        return self.listing()

    def connections(self) -> Connections:
        """With no password or token."""
        statuses = self._vitals.statuses()
        settings = self._backend.settings
        broker = statuses.get("other_broker") or (statuses.get("broker") if settings.broker.url else None)
        parts = (broker, statuses.get("home_assistant"))
        own, assistant = (Connection(one.description, one.problem) if one else None for one in parts)
        return Connections(own, assistant, bool(settings.home_assistant and settings.home_assistant.enabled))

    def connect(self, request: Request) -> Connections:
        if request.query_params:
            raise HTTPException(400, "Send all of it in the body, since proxies write addresses to their logs")
        match request.path_params["name"]:
            case "broker":
                self._backend.execute(query(request, commands.ConnectBroker))
            case "home_assistant":
                self._backend.execute(query(request, commands.ConnectAssistant))
            case _:
                raise HTTPException(404, "The connections are broker and home_assistant")
        return self.connections()

    def _others_names(self, label: str) -> set[str]:
        """A node that was removed gets its name and its history back."""
        infos = self._backend.node_infos()
        return {
            name
            for name, info in infos.items()
            if not (info.retired and self._backend.settings.label_of(name) == label)
        }

    def _is_in_use(self, node: str) -> bool:
        """A name that only a limit has awaited is meant for this."""
        has_source = any(source.node == node for source in self._backend.settings.sources)
        return has_source or self._backend.node_info(node).time is not None


def found_routes(backend: Backend, vitals: Vitals) -> list[Route]:
    sensors = FoundSensors(backend, vitals)
    return [
        Route("/found", sensors.page),
        api_route("/found", lambda _: sensors.listing(), "GET"),
        api_route("/found/{id}", sensors.add, "POST"),
        api_route("/nodes/{name}/remove", sensors.remove, "POST"),
        api_route("/connections", lambda _: sensors.connections(), "GET"),
        api_route("/connections/{name}", sensors.connect, "POST"),
    ]


def _described(found: Found) -> FoundDevice:
    candidate = found.candidate
    return FoundDevice(
        id=candidate.id,
        name=candidate.name,
        system=candidate.system,
        channels=[rule.channel for rule in candidate.source.rules().values()],
        values=found.values,
        heard=iso(found.heard_ms) if found.heard_ms else None,
        problem=found.problem,
    )


def _free_name(name: str, taken: set[str]) -> str:
    return next(one for one in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 3))) if one not in taken)


def _as_chosen(source: Source, node: str, choice: Choice) -> Source:
    channels = dict(source.channels)
    for name, rule in source.rules().items():
        if rule.channel == "switch" and (choice.switch or choice.invert):
            channels[name] = replace(rule, channel=choice.switch or "switch", invert=choice.invert or None)
    return replace(source, node=node, channels=channels)
