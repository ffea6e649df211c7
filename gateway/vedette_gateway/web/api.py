"""The JSON API. It can do all that the page can; docs/web.md describes it."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, inspect
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from vedette_gateway.commands import types as commands
from vedette_gateway.runtime.vitals import Vitals
from vedette_gateway.settings.load import reword
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.record_file import record_file
from vedette_gateway.web.views import charts, incidents, nodes, record, settings, updates

Shape = TypeVar("Shape")
MAX_BODY_BYTES = 256 * 1024
MEDIA_TYPES = {"json": "application/json", "csv": "text/csv", "html": "text/html"}


class MuteQuery(msgspec.Struct):
    hours: Annotated[float, Meta(ge=0, le=24 * 366)]


def query(request: Request, shape: type[Shape], **known: object) -> Shape:
    """From the address and the JSON body together. A form's empty field counts as left out."""
    given: dict[str, object] = {name: text for name, text in request.query_params.items() if text}
    for name in given.keys() & _list_fields(shape):
        given[name] = [part for text in request.query_params.getlist(name) for part in text.split(",") if part]
    try:
        return msgspec.convert(given | getattr(request.state, "body", {}) | known, shape, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, reword(str(error), shape)) from None


def _list_fields(shape: type) -> set[str]:
    """In an address, their items have commas between them, or the name is repeated."""
    about = inspect.type_info(shape)
    fields = about.fields if isinstance(about, inspect.StructType) else ()
    return {field.encode_name for field in fields if isinstance(field.type, inspect.CollectionType)}


async def read_body(request: Request, max_bytes: int) -> bytes:
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > max_bytes:
            raise HTTPException(413, "The request is too large")
    return body


class GatewayStatus(msgspec.Struct):
    problems: dict[str, str]
    unused: object  # as the sources list what they heard and left


def gateway_status(vitals: Vitals) -> GatewayStatus:
    sources = vitals.statuses().get("sources")
    return GatewayStatus(vitals.problems(), sources.facts["unused"] if sources else [])


class Api:
    def __init__(self, backend: Backend, vitals: Vitals) -> None:
        self._backend = backend
        self._vitals = vitals

    def routes(self) -> list[Route]:
        backend = self._backend
        reads: dict[str, Callable[[Request], object]] = {
            "/status": lambda _: gateway_status(self._vitals),
            "/nodes": lambda _: nodes.all_nodes(backend),
            "/nodes/{name}": lambda request: nodes.one_node(backend, request.path_params["name"]),
            "/nodes/{name}/series": self._series,
            "/compare": lambda request: charts.comparison(backend, query(request, charts.CompareQuery)),
            "/incidents": lambda request: incidents.search(backend, query(request, incidents.IncidentQuery)),
            "/incidents/{number:int}": lambda request: incidents.one_incident(backend, request.path_params["number"]),
            "/settings": lambda _: settings.editable(backend),
            "/suggestion": lambda request: settings.suggestion(backend, query(request, settings.SuggestionQuery)),
            "/pauses": lambda _: settings.single_pauses(backend),
            "/record": self._record,
            "/models": lambda _: backend.models(),
            "/updates": lambda _: updates.fleet(backend),
        }
        writes: dict[str, Callable[[Request], object]] = {
            "/incidents/{number:int}/{action}": self._act,
            "/settings/{name}": self._edit,
            "/pauses": self._pause,
            "/pauses/{number:int}/end": self._end_pause,
            "/updates/{action}": self._change_nodes,
        }
        return [
            *(api_route(path, answer, "GET") for path, answer in reads.items()),
            *(api_route(path, answer, "POST") for path, answer in writes.items()),
        ]

    def _series(self, request: Request) -> charts.Series:
        return charts.series(self._backend, request.path_params["name"], query(request, charts.SeriesQuery))

    def _record(self, request: Request) -> Response:
        asked = query(request, record.RecordQuery)
        content = record.record(self._backend, asked)
        name = f"{content['site']}-{content['from']}-{content['to']}.{asked.format}"
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(record_file(content, asked.format), headers=headers, media_type=MEDIA_TYPES[asked.format])

    def _act(self, request: Request) -> incidents.IncidentInFull:
        number = request.path_params["number"]
        match request.path_params["action"]:
            case "acknowledge":
                self._backend.execute(query(request, commands.Acknowledge, incident=number))
            case "mute":
                self._backend.execute(commands.Mute(number, query(request, MuteQuery).hours))
            case "normal":
                self._backend.execute(query(request, commands.MarkNormal, incident=number))
            case _:
                raise HTTPException(404, "The actions are acknowledge, mute and normal")
        return incidents.one_incident(self._backend, number)

    def _edit(self, request: Request) -> settings.EditableSettings:
        name = request.path_params["name"]
        if name == "nodes":
            self._backend.execute(query(request, commands.DescribeNodes, nodes=request.state.body))
        else:
            self._backend.execute(query(request, commands.EditEntry, name=name))
        return settings.editable(self._backend)

    def _change_nodes(self, request: Request) -> updates.Fleet:
        if "password" in request.query_params:
            raise HTTPException(400, "Send the password in the body, since proxies write addresses to their logs")
        match request.path_params["action"]:
            case "settings":
                updates.change_settings(self._backend, query(request, updates.SettingsQuery))
            case "application":
                updates.update(self._backend, query(request, updates.Chosen))
            case "cancel":
                updates.cancel(self._backend, query(request, updates.CancelQuery))
            case _:
                raise HTTPException(404, "The actions are settings, application and cancel")
        return updates.fleet(self._backend)

    def _pause(self, request: Request) -> list[settings.SinglePause]:
        self._backend.execute(query(request, commands.StartPause))
        return settings.single_pauses(self._backend)

    def _end_pause(self, request: Request) -> list[settings.SinglePause]:
        self._backend.execute(commands.EndPause(request.path_params["number"]))
        return settings.single_pauses(self._backend)


def api_route(path: str, answer: Callable[[Request], object], method: str) -> Route:
    async def respond(request: Request) -> Response:
        if method == "POST":
            try:
                request.state.body = msgspec.json.decode(
                    await read_body(request, MAX_BODY_BYTES) or b"{}", type=dict[str, Any]
                )
            except (msgspec.DecodeError, RecursionError, UnicodeDecodeError) as error:
                raise HTTPException(400, f"The body must be a JSON object ({error})") from None
        content = await run_in_threadpool(answer, request)
        if isinstance(content, Response):
            return content
        return Response(msgspec.json.encode(content), media_type="application/json")

    return Route("/api" + path, respond, methods=[method])
