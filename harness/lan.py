"""What happens on a LAN, frame by frame, for capture files. None of it is ever sent.

Each scene gives (seconds, frame) pairs. In ATTACKS the first forged frame or guess is at 0, and what leads up to it
comes before. The timings are those of the usual tools and systems.
"""

import ipaddress
import struct
from typing import NamedTuple

import dpkt
import numpy as np

START_S = 1_767_225_601.25
SYN, FIN, ACK = dpkt.tcp.TH_SYN, dpkt.tcp.TH_FIN, dpkt.tcp.TH_ACK
DISCOVER, OFFER, REQUEST, ACKNOWLEDGE = 1, 2, 3, 5


class Host(NamedTuple):
    hardware: str
    address: str

    def at(self, address):
        return Host(self.hardware, address)

    @property
    def six(self):
        return self.at(f"fe80::{self.hardware[-5:].replace(':', '').lstrip('0')}")


ROUTER = Host("00:1c:7f:10:20:30", "192.168.7.1")
LAPTOP = Host("00:21:70:aa:00:10", "192.168.7.10")
PRINTER = Host("00:25:b3:bb:00:20", "192.168.7.20")
SPARE = Host("00:26:0b:cc:00:30", "192.168.7.2")
LOCK = Host("a4:cf:12:dd:00:40", "192.168.7.40")
MALLORY = Host("08:00:27:ee:00:66", "192.168.7.66")
ALL = Host("ff:ff:ff:ff:ff:ff", "255.255.255.255")
ALL6 = Host("33:33:00:00:00:01", "ff02::1")
CLOUD = ROUTER.at("52.1.2.3")


def packed(text):
    return (
        bytes.fromhex(text.replace(":", ""))
        if len(text) == 17 == 2 + text.count(":") * 3
        else ipaddress.ip_address(text).packed
    )


def write(path, timed, start_s=START_S):
    with path.open("wb") as file:
        output = dpkt.pcap.Writer(file, snaplen=65535)
        for time, frame in sorted(timed, key=lambda pair: pair[0]):
            output.writepkt(frame, start_s + time)
    return path


def later(seconds, timed):
    return [(time + seconds, frame) for time, frame in timed]


def every(period_s, start, end, *frames):
    return [(float(time), frame) for time in np.arange(start, end, period_s) for frame in frames]


def ip(source, target, protocol, data, ttl=64):
    link = packed(target.hardware) + packed(source.hardware)
    ends = packed(source.address) + packed(target.address)
    if ":" in source.address:
        return link + struct.pack(">HIHBB", 0x86DD, 6 << 28, len(data), protocol, ttl) + ends + data
    ttl = ttl if ipaddress.ip_address(source.address).is_private else 52
    return link + struct.pack(">HBxH4xBB2x", 0x0800, 0x45, 20 + len(data), ttl, protocol) + ends + data


def udp(source, port, target, target_port, payload):
    return ip(source, target, 17, struct.pack(">HHH2x", port, target_port, 8 + len(payload)) + payload)


def tcp(source, port, target, target_port, flags, size=0):
    return ip(source, target, 6, struct.pack(">HH8xBB6x", port, target_port, 0x50, flags) + bytes(size))


def dialogue(time, client, port, server, server_port, turns, lag_s=0.01):
    """A whole connection. A turn is bytes from the client, or minus those from the server, or a pause as a float."""
    out, back = (client, port, server, server_port), (server, server_port, client, port)
    timed = []
    for turn in [tcp(*out, SYN), tcp(*back, SYN | ACK), *turns, tcp(*out, FIN | ACK), tcp(*back, FIN | ACK)]:
        if isinstance(turn, float):
            time += turn
            continue
        frame = turn if isinstance(turn, bytes) else tcp(*(out if turn > 0 else back), ACK, abs(turn))
        timed.append((time, frame))
        time += lag_s
    return timed


def arp(operation, source, target, to=None):
    body = packed(source.hardware) + packed(source.address) + packed(target.hardware) + packed(target.address)
    header = packed((to or target).hardware) + packed(source.hardware)
    return header + struct.pack(">HHHBBH", 0x0806, 1, 0x0800, 6, 4, operation) + body


def ask(source, target, to=ALL):
    if ":" not in source.address:
        return arp(1, source, target, to)
    message = b"\x87" + bytes(7) + packed(target.address) + b"\1\1" + packed(source.hardware)
    return ip(source, ALL6, 58, message, ttl=255)


def reply(source, target, overrides=True):
    if ":" not in source.address:
        return arp(2, source, target)
    message = struct.pack(">B3xB3x", 136, 0x20 * overrides) + packed(source.address) + b"\2\1" + packed(source.hardware)
    return ip(source, target, 58, message, ttl=255)


def announce(source):
    return reply(source, ALL6) if ":" in source.address else ask(source, source)


def resolve(time, asker, holder):
    return [(time, ask(asker, holder)), (time + 0.002, reply(holder, asker))]


def advertise(router, network="2001:db8:1::", lifetime_s=1800, preference=0):
    message = struct.pack(">B4xBH8x", 134, preference << 3 & 0x18, lifetime_s)
    message += struct.pack(">BBBBII4x", 3, 4, 64, 0xC0, 86400, 14400) + packed(network)
    return ip(router.six, ALL6, 58, message, ttl=255)


def dhcp(kind, client, server=None, sender=None, name=None, router=ROUTER, name_server=ROUTER):
    is_answer = kind in (OFFER, ACKNOWLEDGE)
    options = [(53, bytes([kind]))]
    options += [(54, packed(server.address))] if server else []
    options += [(12, name.encode())] if name else []
    options += [(50, packed(client.address))] if kind == REQUEST else []
    options += [(code, packed(host.address)) for code, host in ((3, router), (6, name_server)) if host and is_answer]
    offered = int.from_bytes(packed(client.address)) * is_answer
    message = bytes(dpkt.dhcp.DHCP(op=1 + is_answer, chaddr=packed(client.hardware), yiaddr=offered, opts=options))
    if is_answer:
        return udp(server, 67, ALL, 68, message)
    return udp((sender or client).at("0.0.0.0"), 68, ALL, 67, message)


def lease(time, client, server=ROUTER, **details):
    kinds = enumerate((DISCOVER, OFFER, REQUEST, ACKNOWLEDGE))
    return [(time + step / 100, dhcp(kind, client, server if step else None, **details)) for step, kind in kinds]


def vrrp(member, shared, priority=100):
    message = struct.pack(">BBBBBB2x", 0x21, 7, priority, 1, 0, 1) + packed(shared) + bytes(8)
    return ip(member, Host("01:00:5e:00:00:12", "224.0.0.18"), 112, message, ttl=255)


def mdns(host, name, named=None):
    record = dpkt.dns.DNS.RR(name=f"{name}.local", type=1, ip=packed((named or host).address))
    return udp(host, 5353, Host("01:00:5e:00:00:fb", "224.0.0.251"), 5353, bytes(dpkt.dns.DNS(op=0x8400, an=[record])))


def at_work(start, end, host=LAPTOP, router=ROUTER, period_s=3):
    """A host looks up names and calls out, and it and its router refresh what they know of each other."""
    lookup = udp(host, 50000, router, 53, bytes(30)), udp(router, 53, host, 50000, bytes(60))
    timed = every(period_s, start + 0.1, end, *lookup, udp(host, 50001, router.at(CLOUD.address), 443, bytes(90)))
    return timed + [pair for time in np.arange(start, end, 45) for pair in resolve(float(time), host, router)]


def forged_clients(n, seed=0):
    rng = np.random.default_rng(seed)
    return [Host((b"\0" + rng.bytes(5)).hex(":"), f"192.168.7.{100 + number % 150}") for number in range(n)]
