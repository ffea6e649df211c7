"""The doctor's checks of what the gateway connects to and listens on. Each tries what the gateway does at its start."""

import socket

from vedette_gateway.broker.beacon import Beacon
from vedette_gateway.broker.endpoint import Endpoint
from vedette_gateway.broker.trial import try_broker, try_own_broker
from vedette_gateway.intake.assistant.client import AssistantError, connected
from vedette_gateway.intake.mqtt import NODE_TOPICS
from vedette_gateway.intake.sources.channel_map import ChannelMap
from vedette_gateway.maintenance.findings import Finding, note, ok, problem
from vedette_gateway.settings.load import check_house_broker, split_address
from vedette_gateway.settings.schema import Connection, Settings
from vedette_gateway.state import State
from vedette_gateway.times import Clock


def check_broker(state: State, settings: Settings) -> Finding:
    if not settings.broker.url:
        return _check_own_broker(state, settings.broker.listen)
    topics = NODE_TOPICS if settings.other_broker.url else [*NODE_TOPICS, *_source_topics(settings)]
    return _check_joined(state, "broker", settings.broker, topics)


def check_other_broker(state: State, settings: Settings) -> Finding | None:
    if not _runs_with_broker_option(state, settings):
        check_house_broker(settings)
    if not settings.other_broker.url:
        return None
    return _check_joined(state, "other_broker", settings.other_broker, _source_topics(settings))


def check_home_assistant(_: State, settings: Settings) -> Finding | None:
    assistant = settings.home_assistant
    if not (assistant and assistant.url):
        return None
    try:
        with connected(assistant, lambda: False) as client:
            known = {state.entity_id for state in client.states()}
    except AssistantError as error:
        return problem(f"{assistant.url}: {error}; check the [home_assistant] settings")
    wanted = {name for source in settings.sources if source.format == "home_assistant" for name in source.channels}
    return problem(f"it has no entity {min(wanted - known)}") if wanted - known else ok(assistant.url)


def check_page(state: State, settings: Settings) -> Finding | None:
    from vedette_gateway.web.server import check_page_settings

    check_page_settings(settings.http, state.keys, may_listen=not state.is_running())
    return None


def check_notifications(_: State, settings: Settings) -> Finding:
    if not settings.notify.has_recipients:
        return note("nobody is told of incidents; set notify.urls")
    from vedette_gateway.outputs.notifications.recipients import recipients

    recipients(settings.notify)
    return ok("the addresses are understood; `vedette notify` sends a test")


def check_pairing(state: State, _: Settings) -> Finding | None:
    from vedette_gateway.updates.pairing import pairing_file, read_pairing

    if pairing_file(state).exists():
        read_pairing(pairing_file(state))
    return None


def check_influx(state: State, settings: Settings) -> Finding | None:
    if not settings.influx:
        return None
    from vedette_gateway.outputs.influx import InfluxForwarder

    forwarder = InfluxForwarder(settings.influx, settings.site, state, Clock())
    if failure := forwarder.try_writing():
        return problem(f"{failure}; check the [influx] url, bucket, org and token. It must be version 1.8 or later")
    if forwarder.refused_file.exists():
        return note(f"it takes writes, but has refused the lines in {forwarder.refused_file}")
    return ok("it takes writes")


def _runs_with_broker_option(state: State, settings: Settings) -> bool:
    live = state.live()
    return bool(live) and "listen" not in live and not settings.broker.url


def _source_topics(settings: Settings) -> list[str]:
    return list(dict.fromkeys(topic for source in settings.sources for topic in ChannelMap(source).topics()))


def _check_joined(state: State, section: str, connection: Connection, topics: list[str]) -> Finding:
    endpoint = Endpoint.from_settings(connection)
    live = state.live()
    if live.get("parts", {}).get(section) == str(endpoint):  # a second login might end the gateway's
        failure = live["problems"].get(section)
    else:
        failure = try_broker(endpoint, topics)
    return problem(f"{endpoint}: {failure}; check the [{section}] settings") if failure else ok(str(endpoint))


def _check_own_broker(state: State, listen: str) -> Finding:
    address = split_address(listen)
    if live := state.live():
        failure = live["problems"].get("broker")
        return problem(failure) if failure else ok(live["parts"]["broker"])
    try:
        socket.create_server(address, family=socket.AF_INET6 if ":" in address[0] else socket.AF_INET).close()
        Beacon(address).socket.close()
    except OSError:
        return problem(f"{listen} is taken, or is not this machine's; set broker.listen, or use --broker")
    return ok(str(try_own_broker(state.broker)))
