"""Frames built by dpkt, capture files, and traffic written by other code than the training generator's."""

import ipaddress
import struct

import dpkt
import numpy as np

from vedette_gateway.traffic.captures import Capture
from vedette_models.traffic.packets import Packets, no_packets

START_S = 1_767_225_601.25
HOST, PEER = "192.168.7.10", "192.168.7.66"
SYN, RST, ACK, PSH = dpkt.tcp.TH_SYN, dpkt.tcp.TH_RST, dpkt.tcp.TH_ACK, dpkt.tcp.TH_PUSH


def ip(source, destination, protocol, data, **fields):
    source, destination = ipaddress.ip_address(source), ipaddress.ip_address(destination)
    ends = {"src": source.packed, "dst": destination.packed, "data": bytes(data)}
    if source.version == 6:
        return bytes(dpkt.ip6.IP6(nxt=protocol, plen=len(data), hlim=64, **ends))
    return bytes(dpkt.ip.IP(p=protocol, **ends, **fields))


def tcp(source, port, destination, target_port, flags, payload=b""):
    return ip(source, destination, 6, dpkt.tcp.TCP(sport=port, dport=target_port, flags=flags, data=payload))


def udp(source, port, destination, target_port, payload=b""):
    return ip(source, destination, 17, dpkt.udp.UDP(sport=port, dport=target_port, ulen=8 + len(payload), data=payload))


def ether_type(packet):
    return {4: b"\x08\x00", 6: b"\x86\xdd"}.get(packet[0] >> 4, b"\x08\x06")


FRAMINGS = {
    "ethernet": (1, lambda packet: bytes(12) + ether_type(packet) + packet),
    "vlan": (1, lambda packet: bytes(12) + b"\x81\x00\x00\x07" + ether_type(packet) + packet),
    "two vlans": (1, lambda packet: bytes(12) + b"\x88\xa8\x00\x01\x81\x00\x00\x07" + ether_type(packet) + packet),
    "pppoe": (1, lambda packet: bytes(12) + b"\x88\x64" + bytes(8) + packet),
    "cooked": (113, lambda packet: bytes(14) + ether_type(packet) + packet),
    "cooked 2": (276, lambda packet: ether_type(packet) + bytes(18) + packet),
    "bare": (101, lambda packet: packet),
    "loopback": (0, lambda packet: struct.pack("<I", 2) + packet),
}


def write(path, timed, framing="ethernet", writer=dpkt.pcap.Writer, **options):
    """`timed` holds (seconds from the start, packet)."""
    link, frame = FRAMINGS[framing]
    with path.open("wb") as file:
        output = writer(file, linktype=link, snaplen=65535, **options)
        for time, packet in sorted(timed, key=lambda pair: pair[0]):
            output.writepkt(frame(packet), START_S + time)
    return path


def read(path):
    return Packets.join([no_packets(), *Capture(path)])


def scan(rate=100, n=600, host=HOST, peer=PEER, start=0):
    ports = np.random.default_rng(0).permutation(np.arange(1, 3000))[:n].tolist()
    probes = [(start + i / rate, tcp(peer, 50123, host, port, SYN)) for i, port in enumerate(ports)]
    return probes + [(start + i / rate + 1e-4, tcp(host, port, peer, 50123, RST | ACK)) for i, port in enumerate(ports)]


def udp_scan():
    return [(i / 50, udp(PEER, 40000, HOST, 1 + i * 7 % 2000)) for i in range(500)]


def sweep():
    def ask(number):
        return bytes(dpkt.arp.ARP(spa=ipaddress.ip_address(HOST).packed, tpa=bytes([192, 168, 7, number])))

    return [(number / 60, ask(number)) for number in range(1, 255)]


def slow_ping_sweep():
    return [(number / 2, ip(HOST, f"192.168.8.{number}", 1, b"\x08" + bytes(63))) for number in range(1, 255)]


def forged_flood():
    rng = np.random.default_rng(0)
    sources = zip(rng.integers(2**24, 2**31, 5000).tolist(), rng.integers(1024, 65535, 5000).tolist(), strict=True)
    return [(i / 500, tcp(source, port, HOST, 80, SYN)) for i, (source, port) in enumerate(sources)]


def reflection():
    return [(i / 1000, udp(0x2D000000 + i * 7919 % 900 * 4099, 123, HOST, 41000, bytes(440))) for i in range(4000)]


def plain_udp_flood():
    packet = udp(PEER, 40000, HOST, 80, bytes(1024))
    return [(i / 2000, packet) for i in range(12000)]


def ping_flood():
    return [(i / 800, ip(PEER, HOST, 1, b"\x08" + bytes(63))) for i in range(4000)]


def download(port=443, rate=2000):
    data, ack = tcp("203.0.113.5", port, HOST, 50000, ACK, bytes(1448)), tcp(HOST, 50000, "203.0.113.5", port, ACK)
    return [(i / rate, data if i % 3 else ack) for i in range(rate * 10)]


def backup():
    data, ack = tcp(PEER, 50001, HOST, 22, ACK | PSH, bytes(1448)), tcp(HOST, 22, PEER, 50001, ACK)
    return [(i / 3000, data if i % 4 else ack) for i in range(20000)]


def video():
    packet = udp(PEER, 6970, HOST, 5004, bytes(1316))
    return [(i / 1500, packet) for i in range(15000)]


def cameras():
    """Twelve of them, each with a flow of video and one of sound."""
    flows = [(camera, *kind) for camera in range(12) for kind in ((0, 200, 1400), (2, 50, 172))]
    return [
        (i / rate + camera / 1e4, udp(f"192.168.7.{camera + 100}", 6970 + k, HOST, 50000 + 4 * camera + k, bytes(size)))
        for camera, k, rate, size in flows
        for i in range(rate * 8)
    ]


def nodes_reconnecting():
    """Two hundred nodes try a broker that is down, then find it up."""
    timed = []
    for node in range(200):
        address = f"192.168.7.{node + 20}"
        for attempt, at in enumerate(node / 50 + np.arange(4) * 5):
            out, back = (address, 50000 + attempt, HOST, 8883), (HOST, 8883, address, 50000 + attempt)
            steps = [tcp(*out, SYN), tcp(*back, RST | ACK)]
            if attempt == 3:
                steps[1:] = [tcp(*back, SYN | ACK), tcp(*out, ACK, bytes(300)), tcp(*back, ACK, bytes(900))]
            timed += [(at + step / 500, packet) for step, packet in enumerate(steps)]
    return timed
