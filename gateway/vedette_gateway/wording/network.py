"""Attacks on the Wi-Fi and on hosts, and news of devices."""

from typing import assert_never

from vedette_gateway.records import evidence as facts
from vedette_gateway.records.evidence import Attack, DeauthBurst, Party
from vedette_gateway.records.incident import Incident
from vedette_gateway.times import duration


def describe_deauth(burst: DeauthBurst) -> str:
    return (
        f"{burst.n_frames:,.0f} Wi-Fi deauthentication frames in {duration(burst.span_ms)}; "
        f"roaming sends at most about {burst.roaming_per_min} a minute"
    )


def describe_attack(attack: Attack) -> str:
    from vedette_models.traffic.hosts import MEANINGS  # brings numpy, which `vedette status` does without

    host = _describe_party(Party(attack.host, name=attack.host_device.name))
    peers = _describe_party(Party(attack.peer, name=attack.peer_device.name))
    if attack.n_other_peers == 1:
        peers += " and 1 other address"
    elif attack.n_other_peers > 1:
        peers += f" and {attack.n_other_peers:,} other addresses"
    parties = f"by {host} of {peers}" if attack.is_outgoing else f"on {host} from {peers}"
    counts = ", ".join(
        f"{value:,.0f} {MEANINGS[name]}" if name in MEANINGS else f"{name} {value:.4g}" for name, value in attack.counts
    )
    within = "" if attack.window_s is None else f" within {attack.window_s:.0f} s"
    return f"{attack.name[:1].upper()}{attack.name[1:]} {parties}: {counts}{within}"


def describe_finding(evidence: facts.NetworkEvidence) -> str:
    match evidence:
        case facts.AddressSpoofing():
            return _describe_spoofing(evidence)
        case facts.SecondServer():
            return _describe_second_server(evidence)
        case facts.DhcpStarvation():
            return _describe_starvation(evidence)
        case facts.PasswordGuessing():
            return _describe_guessing(evidence)
        case facts.LoginSweep():
            return _describe_sweep(evidence)
        case facts.NewDevice():
            return _describe_new_device(evidence)
        case facts.ChangedHabits():
            return _describe_habits(evidence)
        case _:
            assert_never(evidence)


def host_name(incident: Incident) -> str | None:
    """Of the device that an incident is listed under."""
    fields = (getattr(incident.evidence, name) for name in incident.evidence.__struct_fields__)
    parties = (field for field in fields if isinstance(field, Party))
    return next((party.name or None for party in parties if incident.node in (party.address, party.hardware)), None)


def _describe_party(party: Party) -> str:
    first, *others = [field for field in (party.name, party.address, party.hardware) if field] or ["an unknown device"]
    return f"{first} ({', '.join(others)})" if others else first


def _describe_spoofing(spoofing: facts.AddressSpoofing) -> str:
    kind = "IPv6 neighbour spoofing" if ":" in spoofing.owner.address else "ARP spoofing"
    told = _describe_party(Party(spoofing.told.address, name=spoofing.told.name)) if spoofing.told else "the network"
    return (
        f"{kind}: {_describe_party(spoofing.impostor)} tells {told} that it is {_describe_party(spoofing.owner)}, "
        "and so can read or change what is sent there"
    )


def _describe_second_server(rivalry: facts.SecondServer) -> str:
    first = _describe_party(rivalry.first)
    second = _describe_party(rivalry.second)
    if rivalry.differs_in is None:
        return f"A second {rivalry.role}: {second} serves beside {first}, and was not heard to say anything else"
    deed = {
        "router": f"sends clients to the router {rivalry.offered}",
        "name server": f"sends clients to the name server {rivalry.offered}",
        "network": f"hands out addresses in another network, such as {rivalry.offered}",
        "preference": "asks clients to prefer it",
    }[rivalry.differs_in]
    if not rivalry.offered:
        deed = f"gives clients no {rivalry.differs_in}"
    return f"A second {rivalry.role}: {second} {deed}, while {first} is still there"


def _describe_starvation(starvation: facts.DhcpStarvation) -> str:
    server = _describe_party(starvation.server) if starvation.server.address else "the DHCP server"
    sender = _describe_party(starvation.sender)
    if starvation.is_sender_forged:
        sender = f"a device that forges its address, last as {starvation.sender.hardware}"
    return (
        f"DHCP starvation of {server} by {sender}: requests for {starvation.n_clients:,} clients "
        f"that are not there within {_span(starvation.span_ms)}"
    )


def _describe_guessing(guessing: facts.PasswordGuessing) -> str:
    refusals = f" with {guessing.n_refusals:,} refusals" if guessing.n_refusals >= guessing.n_connections else ""
    return (
        f"Password guessing on {_describe_party(guessing.server)} from {_describe_party(guessing.client)}: "
        f"{guessing.n_connections} brief connections to port {guessing.port}{refusals} "
        f"within {_span(guessing.span_ms)}"
    )


def _describe_sweep(sweep: facts.LoginSweep) -> str:
    return (
        f"Host sweep by {_describe_party(sweep.device)} of the internet, as by a worm: "
        f"ports such as {sweep.port} tried in {sweep.n_networks} networks within {_span(sweep.span_ms)}"
    )


def _describe_new_device(news: facts.NewDevice) -> str:
    sentence = f"New on the network: {_describe_party(news.device)}"
    if news.maker and not news.device.name.startswith(news.maker):
        sentence += f", made by {news.maker}"
    if news.is_random:
        sentence += ". Its hardware address is random, as a phone's is; others like it get no notice for a week"
    if news.is_last_told:
        sentence += ". Any more today are only added to the list of devices"
    return sentence


def _describe_habits(change: facts.ChangedHabits) -> str:
    deeds = []
    if change.new_services:
        deeds.append(f"services that it never used: {', '.join(change.new_services)}")
    if surge := change.connections:
        connections = "a connection" if surge.value == 1 else f"{surge.value:,.0f} connections"
        deeds.append(_describe_surge(surge, connections, f"{surge.highest_before:,.0f}"))
    if surge := change.bytes_sent:
        deeds.append(_describe_surge(surge, f"{_size(surge.value)} sent", _size(surge.highest_before)))
    return f"New habits of {_describe_party(change.device)}: {'; '.join(deeds)}"


def _describe_surge(surge: facts.Surge, now: str, before: str) -> str:
    if surge.span == "steady":
        return f"{now} every 5 min for most of an hour" + (f", against {before} before" if surge.highest_before else "")
    return f"{now} in {'an hour' if surge.span == 'hour' else '5 min'}, against {before} at most before"


def _span(span_ms: int) -> str:
    return duration(max(span_ms, 1000))


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.1f} MB" if n_bytes >= 1e6 else f"{n_bytes / 1e3:.0f} kB"
