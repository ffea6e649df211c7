"""The page and the API of the devices on the network."""

from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from vedette_gateway.commands.types import LabelDevice
from vedette_gateway.web.api import api_route, query
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.rendering import render
from vedette_gateway.web.views import devices


def device_routes(backend: Backend) -> list[Route]:
    def page(request: Request) -> HTMLResponse:
        listed = devices.all_devices(backend)
        return render(request, "devices", devices=listed, interface=backend.settings.traffic.interface)

    def one(request: Request) -> devices.ShownDevice:
        return devices.one_device(backend, request.path_params["hardware"])

    def label(request: Request) -> devices.ShownDevice:
        backend.execute(query(request, LabelDevice, hardware=request.path_params["hardware"].lower()))
        return one(request)

    return [
        Route("/devices", page),
        api_route("/devices", lambda _: devices.all_devices(backend), "GET"),
        api_route("/devices/{hardware}", one, "GET"),
        api_route("/devices/{hardware}", label, "POST"),
    ]
