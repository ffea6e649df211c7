"""Services as people know them. A name goes by the port alone, so the number stands beside it."""

from vedette_gateway.traffic.devices.usage import BROADCASTS, HIGH_PORTS, SERVES_TCP, USES_TCP

NAMES = {
    21: "FTP",
    22: "SSH",
    23: "Telnet",
    25: "mail",
    53: "DNS",
    67: "DHCP",
    68: "DHCP",
    80: "HTTP",
    123: "time",
    137: "NetBIOS",
    443: "HTTPS",
    445: "file sharing",
    554: "RTSP",
    631: "printing",
    1883: "MQTT",
    1900: "UPnP",
    3389: "remote desktop",
    5353: "mDNS",
    6667: "IRC",
    8883: "MQTT",
}


def service_text(service: int) -> str:
    kind, port = divmod(service, 1 << 16)
    protocol = "TCP" if kind in (USES_TCP, SERVES_TCP) else "UDP"
    text = f"{protocol} high ports" if port == HIGH_PORTS else f"{protocol} {port}"
    if port in NAMES:
        text += f" ({NAMES[port]})"
    return {SERVES_TCP: "serves ", BROADCASTS: "broadcasts "}.get(kind, "") + text
