"""The hub's folder: the central broker's keys and accounts, the signing key, and what each site was sent."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock
from platformdirs import user_data_path

from vedette_gateway.broker.accounts import Accounts, check_name, new_password
from vedette_gateway.broker.certificates import ensure_certificates
from vedette_gateway.broker.endpoint import Endpoint
from vedette_gateway.broker.mosquitto import OWNER, Mosquitto
from vedette_gateway.settings.load import load_toml, split_address
from vedette_gateway.settings.schema import Http, Influx, Section
from vedette_gateway.updates.pairing import Pairing
from vedette_gateway.updates.signed_bundle import EVERY_SITE, MAX_SIGNED_BYTES, model_topic, report_topic
from vedette_models.errors import VedetteError
from vedette_models.files import write_atomically

SITE_RULES = f"""\
pattern read {model_topic("%u", "+")}
pattern read {model_topic(EVERY_SITE, "+")}
pattern write {report_topic("%u", "status")}
pattern write {report_topic("%u", "online")}
"""
DEFAULT_LISTEN = "0.0.0.0:8884"  # beside 8883, so that one machine can be a gateway too
WATCHER = "vedette.watcher"  # the server's own login, beside that of the commands
SAVE_EVERY_S = 60
MAX_MESSAGE_BYTES = MAX_SIGNED_BYTES + 2**20


class HubNotify(Section, frozen=True):
    urls: list[str] = msgspec.field(default_factory=list)  # are told when a site stops reporting
    repeat_hours: Annotated[float, msgspec.Meta(ge=0)] = 4


class HubSettings(Section, frozen=True, kw_only=True):
    version: Literal[1] = 1
    host: str  # as the gateways reach it
    listen: str = DEFAULT_LISTEN
    influx: Influx | None = None
    notify: HubNotify = msgspec.field(default_factory=HubNotify)
    http: Http = msgspec.field(default_factory=Http)


@dataclass(frozen=True)
class Hub:
    path: Path

    @classmethod
    def at(cls, path: Path | None) -> "Hub":
        return cls((path or user_data_path("vedette-hub")).expanduser().absolute())

    @property
    def keys(self) -> Path:
        return self.path / "keys"

    @property
    def settings_file(self) -> Path:
        return self.path / "hub.toml"

    def note_start(self, now_ms: int) -> None:
        """Of its broker. What that has kept from before says nothing of how a site is now."""
        with suppress(OSError):
            write_atomically(self.path / "started", str(now_ms).encode())

    def started_ms(self) -> int:
        with suppress(OSError, ValueError):
            return int((self.path / "started").read_text())
        return 0

    def exists(self) -> bool:
        return self.settings_file.exists()

    def settings(self) -> HubSettings:
        if not self.exists():
            raise VedetteError(f"there is no hub in {self.path}; make one with `vedette hub pair SITE --host ADDRESS`")
        return load_toml(self.settings_file, HubSettings)

    def create(self, host: str, listen: str) -> None:
        split_address(listen)  # refuses a wrong address before anything is written
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        ensure_certificates(self.keys)
        secrets = {"signing-key": Ed25519PrivateKey.generate().private_bytes_raw(), "owner": new_password().encode()}
        for name, secret in secrets.items():
            if not (self.keys / name).exists():
                write_atomically(self.keys / name, secret, secret=True)
        text = f"version = 1\nhost = {_toml_string(host)}\nlisten = {_toml_string(listen)}\n"
        write_atomically(self.settings_file, text.encode(), secret=True)

    def sites(self) -> list[str]:
        return Accounts(self.keys).names()

    def pair(self, site: str) -> Pairing:
        """The site's old password, if it had one, stops working."""
        settings = self.settings()
        _, port = split_address(settings.listen)
        password = new_password()
        Accounts(self.keys).set(check_name(site), password)
        return Pairing(
            site=site,
            host=settings.host,
            port=port,
            password=password,
            ca=(self.keys / "ca.pem").read_text(),
            key=self.signing_key().public_key().public_bytes_raw(),
        )

    def signing_key(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes((self.keys / "signing-key").read_bytes())

    def next_serial(self) -> int:
        """At least the time, so that a hub restored from a backup does not fall behind its gateways."""
        path = self.path / "serial"
        with FileLock(path.with_suffix(".lock")):
            following = int(path.read_text()) + 1 if path.exists() else 0
            serial = max(int(time.time()), following)
            write_atomically(path, str(serial).encode())
        return serial

    def bundle_path(self, bundle_id: str) -> Path:
        return self.path / "bundles" / f"{check_name(bundle_id)}.bundle"

    def endpoint(self, user: str = OWNER) -> Endpoint:
        address = split_address(self.settings().listen)
        return Endpoint.pinned(*address, user, (self.keys / "owner").read_text(), (self.keys / "ca.pem").read_text())

    def broker(self) -> Mosquitto:
        address = split_address(self.settings().listen)
        broker = Mosquitto(self.path / "broker", self.keys, address, SITE_RULES, MAX_MESSAGE_BYTES, SAVE_EVERY_S)
        broker.owners.append(WATCHER)
        broker.owner_password = (self.keys / "owner").read_text()
        return broker


def _toml_string(text: str) -> str:
    """A JSON string is a TOML string too."""
    return msgspec.json.encode(text).decode()
