"""Where each site's history and current model come from, and where a better model goes."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from vedette_cloud.publishing.client import HubClient, describe
from vedette_cloud.publishing.hub import Hub
from vedette_cloud.retraining import history
from vedette_cloud.retraining.influx_history import from_influx
from vedette_cloud.retraining.job import Site
from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import ReloadModels
from vedette_gateway.logs.options import LogOptions
from vedette_gateway.settings.schema import Influx
from vedette_gateway.state import State
from vedette_gateway.times import Clock
from vedette_gateway.updates.install import install
from vedette_gateway.updates.model_store import ModelStore
from vedette_gateway.updates.site_status import SiteStatus
from vedette_models.bundles.feature_sets import is_machine_bundle
from vedette_models.bundles.file import Bundle, Kind, load_bundle, starter_path
from vedette_models.errors import VedetteError
from vedette_models.tables.model import MachineModel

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

    def retrained(
        name: str, in_use: list[Bundle], publish: Callable[[Bundle], str], influx: Influx | None = None
    ) -> list[Site]:
        """One for each model in use, or for `start` alone."""
        bundles = [start] if start else in_use
        machines = {bundle.id: MachineModel(bundle) for bundle in bundles if is_machine_bundle(bundle)}
        sites = []
        for current in bundles:
            wanted = history.Wanted(machines.get(current.id), list(machines.values()))
            read: Callable[[], history.History]
            if state and kind == "traffic":
                source, read = str(state.path), partial(history.traffic_from_store, state)
            elif state:
                source, read = str(state.path), partial(history.from_store, state, days, wanted)
            elif logs:
                source = ", ".join(map(str, logs))
                read = partial(history.from_logs, logs, options, days, current, wanted)
            elif influx and kind == "sensors":
                source = f"InfluxDB's bucket {influx.bucket}"
                read = partial(from_influx, influx, name, days, wanted=wanted)
            else:
                source, read = "captures", history.History
            sites.append(
                Site(name=name, current=current, source=source, source_version=version, read=read, publish=publish)
            )
        return sites

    if state and not names:
        return retrained(state.settings().site, _on_gateway(state, kind), partial(_install, state))
    if logs and not names:
        return retrained("logs", [load_bundle(starter_path(kind))], lambda _: "There is no --site to push it to.")

    influx = hub.settings().influx
    if not (state or logs or influx or kind == "traffic"):
        raise VedetteError(
            f"{hub.settings_file} has no [influx] section to read history from; add one, or give logs or --state"
        )
    with HubClient.connected(hub) as client:
        statuses = dict(client.statuses)
    return [
        site
        for name in names or hub.sites()
        for site in retrained(name, _as_reported(hub, statuses.get(name), kind), partial(_push, hub, name), influx)
    ]


def _on_gateway(state: State, kind: Kind) -> list[Bundle]:
    store = ModelStore(state.existing().models)
    machines = [load_bundle(store.path(name)) for name in store.in_use(kind) if store.is_machine(name)]
    return [store.active(kind, lambda bundle: bundle), *machines]


def _as_reported(hub: Hub, status: SiteStatus | None, kind: Kind) -> list[Bundle]:
    """A model that was installed by hand is unknown here. The gateway's own trial still guards it."""
    known = {path.stem: path for path in (hub.path / "bundles").glob("*.bundle")}
    main = status and ((kind == "sensors" and status.room_model) or status.models.get(kind))
    machines = status.machine_models if status and kind == "sensors" else []
    paths = [known.get(main or "", starter_path(kind)), *(known[name] for name in machines if name in known)]
    return list(map(load_bundle, paths))


def _install(state: State, bundle: Bundle) -> str:
    outcome = install(state, bundle, "trial", Clock())
    send(state, ReloadModels())
    return f"At the gateway: {outcome.result}; {outcome.reason}."


def _push(hub: Hub, site: str, bundle: Bundle) -> str:
    with HubClient.connected(hub) as client:
        outcomes = client.push(bundle, site, shadow=False, wait_s=PUSH_WAIT_S)
        return f"Pushed to {describe(site, outcomes[site], client.absence(site))}."
