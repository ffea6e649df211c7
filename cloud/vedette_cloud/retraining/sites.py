"""Where each site's history and current model come from, and where a better model goes."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from vedette_cloud.publishing.client import HubClient, describe
from vedette_cloud.publishing.hub import Hub
from vedette_cloud.retraining import history
from vedette_cloud.retraining.job import Site
from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import ReloadModels
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.settings.schema import Influx
from vedette_gateway.state import State
from vedette_gateway.times import Clock
from vedette_gateway.updates.install import install
from vedette_gateway.updates.model_store import ModelStore
from vedette_models.bundles.feature_sets import is_machine_bundle
from vedette_models.bundles.file import Bundle, Kind, load_bundle, starter_path
from vedette_models.errors import VedetteError

PUSH_WAIT_S = 600


def find_sites(
    kind: Kind,
    hub: Hub,
    names: Sequence[str],
    state: State | None,
    logs: Sequence[Path],
    options: LogOptions,
    days: float,
    start: Bundle | None,
) -> list[Site]:
    """With neither a gateway's folder nor logs, it is the hub's sites, or else this machine's gateway."""
    if start and is_machine_bundle(start):
        raise VedetteError("retraining is for rooms and traffic; a machine's model follows its machine by itself")
    if state and logs:
        raise VedetteError("the history comes from logs or from --state, and not both")
    if not state and not logs and not hub.exists():
        state = State.at(None)
    unknown = set(names) - set(hub.sites())
    if unknown:
        raise VedetteError(f"the hub in {hub.path} has no site {min(unknown)!r}")
    if (state or logs) and len(names) > 1:
        raise VedetteError("logs or a gateway's folder hold one site's history; give one --site at most")

    version = f"{[(log.stat().st_size, log.stat().st_mtime) for log in logs]} {options}"

    def site(name: str, current: Bundle, publish: Callable[[Bundle], str], influx: Influx | None = None) -> Site:
        if state:
            source = str(state.path)
            read = partial(history.from_store, state, days)
        elif logs:
            source = ", ".join(map(str, logs))
            read = partial(history.from_logs, logs, options, days, current)
        elif influx and kind == "sensors":
            source = f"InfluxDB's bucket {influx.bucket}"
            read = partial(history.from_influx, influx, name, days)
        else:
            source = "captures"
            read = partial(history.History)
        return Site(name=name, current=current, source=source, source_version=version, read=read, publish=publish)

    if state and not names:
        current = start or ModelStore(state.existing().models).active(kind, lambda bundle: bundle)
        return [site(state.settings().site, current, partial(_install, state))]
    if logs and not names:
        current = start or load_bundle(starter_path(kind))
        return [site("logs", current, lambda _: "There is no --site to push it to.")]

    influx = hub.settings().influx
    if not (state or logs or influx or kind == "traffic"):
        raise VedetteError(
            f"{hub.settings_file} has no [influx] section to read history from; add one, or give logs or --state"
        )
    with HubClient.connected(hub) as client:
        in_use = {
            name: (kind == "sensors" and status.room_model) or status.models.get(kind, "starter")
            for name, status in client.statuses.items()
        }
    sites = []
    for name in names or hub.sites():
        # A model that was installed by hand is unknown here. The gateway's own trial still guards it.
        known = [path for path in (hub.path / "bundles").glob("*.bundle") if path.stem == in_use.get(name)]
        current = start or load_bundle(known[0] if known else starter_path(kind))
        sites.append(site(name, current, partial(_push, hub, name), influx))
    return sites


def _install(state: State, bundle: Bundle) -> str:
    outcome = install(state, bundle, "trial", Clock())
    send(state, ReloadModels())
    return f"At the gateway: {outcome.result}; {outcome.reason}."


def _push(hub: Hub, site: str, bundle: Bundle) -> str:
    with HubClient.connected(hub) as client:
        outcomes = client.push(bundle, site, shadow=False, wait_s=PUSH_WAIT_S)
        return f"Pushed to {describe(site, outcomes[site], client.absence(site))}."
