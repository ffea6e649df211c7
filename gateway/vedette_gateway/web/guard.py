"""Stands before every request: the right host name, no writes from other sites, and a login where one is needed."""

import ipaddress
import socket
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp

from vedette_gateway.settings.schema import Http
from vedette_gateway.web.api import read_body
from vedette_gateway.web.login import SESSION_S, Login
from vedette_gateway.web.rendering import OWN_PAGE_HEADER, render

MAX_FORM_BYTES = 4096
OPEN_PATHS = ("/static/", "/healthz")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; "
    "frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_for_programs(request: Request) -> bool:
    return (
        str(request.scope["path"]).startswith(("/api/", "/metrics", "/healthz")) or OWN_PAGE_HEADER in request.headers
    )


def explain_error(request: Request, error: Exception) -> Response:
    problem = error if isinstance(error, HTTPException) else HTTPException(503, str(error))
    if is_for_programs(request):
        return JSONResponse({"error": problem.detail}, problem.status_code, problem.headers)
    return render(request, "error", problem.status_code, message=problem.detail)


class Guard(BaseHTTPMiddleware):
    def __init__(self, app: ASGIApp, login: Login, is_local: bool, settings: Http) -> None:
        super().__init__(app)
        hostname = socket.gethostname().lower()
        public = urlsplit(settings.url or "")
        names = ["localhost", hostname, f"{hostname.partition('.')[0]}.local", public.hostname or "localhost"]
        self._names = {name.lower() for name in [*names, *settings.names]}
        self._prefix = public.path.rstrip("/")
        self._is_public_secure = public.scheme == "https"
        self._login = login
        self._is_local = is_local

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        if not self._is_own_host(request.headers.get("host", "")):
            return JSONResponse({"error": "Not a name of this gateway; add it to http.names"}, 400)
        path = request.scope["path"]
        if self._prefix and path == self._prefix:
            return RedirectResponse(f"{self._prefix.rpartition('/')[2]}/")
        if self._prefix and path.startswith(f"{self._prefix}/"):  # the proxy has left its path on
            request.scope["path"] = path = path.removeprefix(self._prefix)
        try:
            _check_origin(request)
            response = await self._log_in(request) or await call_next(request)
        except HTTPException as error:
            response = explain_error(request, error)
        response.headers.update(HEADERS)
        response.headers["Cache-Control"] = "no-cache" if path.startswith("/static/") else "no-store"
        return response

    def _is_own_host(self, host: str) -> bool:
        """Another name may be an attacker's, pointed at this address. A bare address cannot be."""
        if "@" in host or "/" in host:
            return False
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in self._names:
                ipaddress.ip_address(name)
        except ValueError:
            return False
        return True

    async def _log_in(self, request: Request) -> Response | None:
        """None lets the request through."""
        login = self._login
        path = request.scope["path"]
        token = request.cookies.get(login.cookie_name, "")
        if path == "/logout" and request.method == "POST":
            login.close_session(token)
            return _back(request)
        if (self._is_local and not login.is_set) or path.startswith(OPEN_PATHS):
            return None
        if path == "/login" and request.method == "POST":
            return await self._take_login_form(request)
        if login.knows(token) or await self._has_bearer_password(request):
            request.state.is_logged_in = True
            return None
        if is_for_programs(request):
            raise HTTPException(
                401, "Send the password as `Authorization: Bearer PASSWORD`", {"WWW-Authenticate": "Bearer"}
            )
        return render(request, "login", 401)  # at the address that was asked for, which its script then loads again

    async def _take_login_form(self, request: Request) -> Response:
        form = parse_qs((await read_body(request, MAX_FORM_BYTES)).decode(errors="replace"))
        if not await self._check_password(request, form.get("password", [""])[0]):
            raise HTTPException(401, "That is not the password")
        response = _back(request)
        # A proxy may not say that it has taken the TLS off. The browser says where the form was.
        origin = request.headers.get("origin")
        is_secure = request.url.scheme == "https" or (origin.startswith("https:") if origin else self._is_public_secure)
        token = self._login.open_session()
        # With no path, the browser takes the page's own, whatever a proxy has put in front.
        response.set_cookie(self._login.cookie_name, token, SESSION_S, path=None, secure=is_secure, httponly=True)
        return response

    async def _has_bearer_password(self, request: Request) -> bool:
        scheme, _, password = request.headers.get("authorization", "").partition(" ")
        with suppress(UnicodeDecodeError):  # headers are read as Latin-1, and most clients send UTF-8
            password = password.encode("latin-1").decode()
        return scheme.lower() == "bearer" and await self._check_password(request, password)

    async def _check_password(self, request: Request, password: str) -> bool:
        address = request.client.host if request.client else ""
        return await run_in_threadpool(self._login.check, password, address)


def _back(request: Request) -> Response:
    return JSONResponse({}) if OWN_PAGE_HEADER in request.headers else RedirectResponse("./", 303)


def _check_origin(request: Request) -> None:
    if request.method in ("GET", "HEAD"):
        return
    origin = request.headers.get("origin")
    # A proxy may have replaced the host's name, so the page's own requests are known by their header.
    is_other_origin = origin and origin.partition("://")[2] != request.headers["host"]
    is_other_site = request.headers.get("sec-fetch-site", "same-origin") not in ("same-origin", "none")
    if is_other_site or (is_other_origin and OWN_PAGE_HEADER not in request.headers):
        raise HTTPException(403, "Changes are taken only from this gateway's own page")
