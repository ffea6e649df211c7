"""A template as an answer, for the reader who asked."""

from typing import Any

from starlette.requests import Request
from starlette.responses import HTMLResponse

from vedette_gateway.web.website import Website
from vedette_gateway.wording.units import Units


def units_of(request: Request) -> Units:
    return Units(is_fahrenheit=request.cookies.get("unit") == "F")


def render(request: Request, template: str, status: int = 200, **facts: Any) -> HTMLResponse:
    units = units_of(request)
    path = request.scope["path"]
    website: Website = request.app.state.website
    text = website.templates.get_template(f"{template}.html").render(
        units=units,
        unit="F" if units.is_fahrenheit else "C",
        path=path,
        # Every address is relative, so that the page works under whatever path a proxy gives it.
        root="../" * (path.count("/") - 1) or "./",
        is_logged_in=hasattr(request.state, "is_logged_in"),
        server=website.kind,
        site=website.name(),
        now_ms=website.clock.wall_ms(),
        **facts,
    )
    return HTMLResponse(text, status)
