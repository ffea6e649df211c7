"""A template as an answer, for the reader who asked."""

from starlette.requests import Request
from starlette.responses import HTMLResponse

from vedette_gateway.web.website import Website
from vedette_gateway.wording.units import Units

OWN_PAGE_HEADER = "x-requested-with"  # a browser lets no other site send it


def units_of(request: Request) -> Units:
    website: Website = request.app.state.website
    return Units(is_fahrenheit=request.cookies.get("unit") == "F", zone=website.zone())


def is_refresh(request: Request) -> bool:
    """An open page asks for itself again. It keeps its parts that are marked `data-keep`, so they can be left empty."""
    return OWN_PAGE_HEADER in request.headers


def render(request: Request, template: str, status: int = 200, **facts: object) -> HTMLResponse:
    units = units_of(request)
    path = request.scope["path"]
    website: Website = request.app.state.website
    text = website.templates.get_template(f"{template}.html").render(
        units=units,
        unit="F" if units.is_fahrenheit else "C",
        path=path,
        http_status=status,
        # Every address is relative, so that the page works under whatever path a proxy gives it.
        root="../" * (path.count("/") - 1) or "./",
        is_logged_in=hasattr(request.state, "is_logged_in"),
        server=website.kind,
        site=website.name(),
        now_ms=website.clock.wall_ms(),
        **facts,
    )
    return HTMLResponse(text, status)
