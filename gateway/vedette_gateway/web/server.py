"""Serves a gateway's or a hub's page from a thread."""

import logging
import os
import socket
import sqlite3
import ssl
import threading
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from vedette_gateway.runtime.vitals import Vitals
from vedette_gateway.settings.load import split_address
from vedette_gateway.settings.schema import DEFAULT_HTTP, Http
from vedette_gateway.web.api import Api
from vedette_gateway.web.backend import Backend
from vedette_gateway.web.devices import device_routes
from vedette_gateway.web.found import found_routes
from vedette_gateway.web.guard import Guard, explain_error
from vedette_gateway.web.login import Login, is_loopback, password_file
from vedette_gateway.web.monitoring import monitoring_routes
from vedette_gateway.web.pages import Pages
from vedette_gateway.web.templating import STATIC, TEMPLATES
from vedette_gateway.web.website import Website
from vedette_models.errors import VedetteError

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 200
EVERY_ADDRESS = ("0.0.0.0", "::")


class PageServer:
    def __init__(self, settings: Http, website: Website) -> None:
        command = "vedette hub password" if website.kind == "hub" else "vedette password"
        check_page_settings(settings, website.keys, may_listen=False, password_command=command)
        host, port = split_address(settings.listen or website.default_listen)
        cert_file = page_certificate(settings, website.keys, website.clock.wall_ms())
        config = uvicorn.Config(
            _application(settings, website, is_loopback(host)),
            log_config=None,
            log_level="error",
            lifespan="off",
            ws="none",
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=2,
            forwarded_allow_ips=["127.0.0.1", "::1", *settings.proxies],
            ssl_certfile=cert_file,
            ssl_keyfile=settings.key_file,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._socket = _listen(host, port, may_move=settings.listen is None)
        port = self._socket.getsockname()[1]
        scheme = "https" if cert_file else "http"
        shown = f"[{host}]" if ":" in host else host
        own_name = f"{socket.gethostname().partition('.')[0]}.local"
        self.address = f"{scheme}://{'localhost' if host in EVERY_ADDRESS else shown}:{port}"
        self.public_address = f"{scheme}://{own_name}:{port}" if host in EVERY_ADDRESS else self.address
        log.info("The page is at %s", self.address)

    def run(self, stop: threading.Event) -> None:
        def end() -> None:
            stop.wait()
            self._server.should_exit = True

        threading.Thread(target=end, name="web stop", daemon=True).start()
        self._server.run([self._socket])

    def close(self) -> None:
        self._socket.close()


class WebServer(PageServer):
    """A gateway's."""

    def __init__(self, settings: Http, backend: Backend, vitals: Vitals) -> None:
        website = Website(
            kind="gateway",
            keys=backend.state.keys,
            clock=backend.clock,
            routes=[
                *Pages(backend, vitals).routes(),
                *Api(backend, vitals).routes(),
                *device_routes(backend),
                *found_routes(backend, vitals),
                *monitoring_routes(backend.state.database, vitals, backend),
            ],
            templates=TEMPLATES,
            name=lambda: backend.settings.site,
            zone=lambda: backend.settings.zone(),
            default_listen=DEFAULT_HTTP,
        )
        super().__init__(settings, website)


def check_page_settings(
    settings: Http, keys: Path, may_listen: bool, password_command: str = "vedette password"
) -> None:
    """Raises what would keep the page from starting. With `may_listen`, it tries the address too."""
    host, port = split_address(settings.listen or DEFAULT_HTTP)
    if not is_loopback(host) and not password_file(keys).exists():
        raise VedetteError(
            f"a page on {host} can be reached by others, so it needs a password: run `{password_command}`"
        )
    for name, file in (("cert_file", settings.cert_file), ("key_file", settings.key_file)):
        if file and not os.access(file, os.R_OK):
            raise VedetteError(f"http.{name} is {file}, which is not there or cannot be read")
    if settings.cert_file:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.cert_file, settings.key_file, password="")
        except OSError as error:
            raise VedetteError(f"http.cert_file and http.key_file cannot be used: {error.strerror}") from error
    if may_listen and settings.listen:
        _listen(host, port, may_move=False).close()


def page_certificate(settings: Http, keys: Path, now_ms: int) -> str | None:
    """Beyond loopback the password would cross the network, so the page has HTTPS unless it is told not to."""
    host, _ = split_address(settings.listen or DEFAULT_HTTP)
    if settings.cert_file or settings.plain or is_loopback(host):
        return settings.cert_file
    from vedette_gateway.web.certificate import fingerprint, own_certificate  # 12 MB that others do without

    path = own_certificate(keys, ["127.0.0.1" if host in EVERY_ADDRESS else host, *settings.names], now_ms)
    log.info("The page's certificate is its own, with the SHA-256 fingerprint %s", fingerprint(path))
    return str(path)


def _application(settings: Http, website: Website, is_local: bool) -> Starlette:
    login = Login(website.keys, website.clock, settings.proxies)
    application = Starlette(
        routes=[*website.routes, Mount("/static", StaticFiles(directory=STATIC))],
        middleware=[Middleware(Guard, login=login, is_local=is_local, settings=settings)],
        exception_handlers=dict.fromkeys([HTTPException, VedetteError, sqlite3.OperationalError], explain_error),
    )
    application.router.redirect_slashes = False  # it would name the address behind the proxy
    application.state.website = website
    return application


def _listen(host: str, port: int, may_move: bool) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if may_move:  # a busy default port is no reason to stop watching
            return _listen(host, 0, may_move=False)
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise VedetteError(
            f"the page cannot listen on {host}:{port} ({cause}); choose another address with --http"
        ) from error
