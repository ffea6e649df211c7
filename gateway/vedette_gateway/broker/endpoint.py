"""How to reach a broker, and a paho client set up for it."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client

from vedette_gateway.settings.schema import Connection
from vedette_models.errors import VedetteError

DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}
CONNECT_TIMEOUT_S = 3
KEEPALIVE_S = 60


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return f"{'mqtts' if self.tls else 'mqtt'}://{self.host}:{self.port}"

    @classmethod
    def from_settings(cls, settings: Connection) -> "Endpoint":
        # The address may hold a password, so no message repeats it.
        mistake = VedetteError("a broker's address is mqtt://HOST:PORT, or mqtts://HOST:PORT for TLS")
        try:
            url = urlsplit(settings.url or "")
            port = url.port or DEFAULT_PORTS[url.scheme]
        except (ValueError, KeyError):
            raise mistake from None
        if not url.hostname or url.scheme not in DEFAULT_PORTS:
            raise mistake
        if settings.ca_file and url.scheme == "mqtt":
            raise VedetteError("a `ca_file` is set but the broker's address has no TLS; write mqtts://")
        authority = Path(settings.ca_file).read_text() if settings.ca_file else None
        return cls(
            url.hostname,
            port,
            unquote(url.username) if url.username else settings.username,
            unquote(url.password) if url.password else settings.password,
            ssl.create_default_context(cadata=authority) if url.scheme == "mqtts" else None,
        )

    @classmethod
    def pinned(cls, host: str, port: int, username: str, password: str, authority: str) -> "Endpoint":
        """For a broker of Vedette's own. Its authority has signed one certificate only, so the name adds nothing."""
        tls = ssl.create_default_context(cadata=authority)
        tls.check_hostname = False
        return cls(reachable_host(host), port, username, password, tls)

    def prepare(self, client: Client) -> None:
        client.connect_timeout = CONNECT_TIMEOUT_S
        if self.username:
            client.username_pw_set(self.username, self.password)
        if self.tls:
            client.tls_set_context(self.tls)


def reachable_host(listening_on: str) -> str:
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(listening_on, listening_on)


def explain_failure(error: Exception) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({error.verify_message})"
    return getattr(error, "strerror", None) or str(error)
