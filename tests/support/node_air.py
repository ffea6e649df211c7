"""Wi-Fi frames for the sniffer's core. They go to files, never onto a network."""

import struct

import dpkt

AIR, ETHERNET = 0, 1
COUNTS = ("frames", "bytes", "deauth", "probes", "retries", "stations", "tcp", "udp")
RETRY, PROTECTED = 0x08, 0x40
EVERYONE = b"\xff" * 6


def station(number):
    return b"\x02\0" + number.to_bytes(4)


def frame(kind, subtype, sender=1, flags=0, sequence=0, body=b"", receiver=EVERYONE):
    addresses = receiver + station(sender) + station(1)
    return bytes([subtype << 4 | kind << 2, flags, 0, 0]) + addresses + struct.pack("<H", sequence << 4) + body


def deauth(**fields):
    return frame(0, 12, body=b"\7\0", **fields)


def packet(segment, version=4):
    """The ether type, then the IP packet."""
    protocol = 6 if isinstance(segment, dpkt.tcp.TCP) else 17
    if version == 4:
        return b"\x08\0" + bytes(dpkt.ip.IP(p=protocol, data=segment))
    return b"\x86\xdd" + bytes(dpkt.ip6.IP6(nxt=protocol, src=bytes(16), dst=bytes(16), data=segment))


def data(segment, version=4, qos=False, flags=1, **fields):
    extra = bytes(6 if flags & 3 == 3 else 0) + bytes(2 if qos else 0)
    return frame(2, 8 * qos, flags=flags, body=extra + b"\xaa\xaa\3\0\0\0" + packet(segment, version), **fields)


def air_file(frames, ethernet=()):
    tagged = [(AIR, one) for one in frames] + [(ETHERNET, one) for one in ethernet]
    return b"".join(struct.pack("<BH", kind, len(one)) + one for kind, one in tagged)


def broadcast(board, frames):
    """The board hears these during its next period."""
    (board.directory / "air.new").write_bytes(air_file(frames))
    (board.directory / "air.new").replace(board.directory / "air")


def captured(path):
    """The 802.11 frames of a capture, without radiotap header or FCS."""
    with path.open("rb") as file:
        reader = dpkt.pcap.Reader(file)
        for _, raw in reader:
            if reader.datalink() == dpkt.pcap.DLT_IEEE802_11:
                yield raw
                continue
            _, _, length, present = struct.unpack_from("<BBHI", raw)
            offset = 8
            while raw[offset - 1] & 0x80:  # more words of presence bits
                offset += 4
            if present & 1:  # an aligned timestamp comes before the flags
                offset += -offset % 8 + 8
            has_fcs = present & 2 and raw[offset] & 0x10
            yield raw[length : -4 if has_fcs else None]


def count_with_dpkt(frames):
    counts, senders = dict.fromkeys(COUNTS, 0), set()
    for raw in frames:
        header = dpkt.ieee80211.IEEE80211(framectl=int.from_bytes(raw[:2]))
        if header.version or header.type not in (dpkt.ieee80211.MGMT_TYPE, dpkt.ieee80211.DATA_TYPE):
            continue
        counts["frames"] += 1
        counts["bytes"] += len(raw)
        counts["retries"] += header.retry
        senders.add(dpkt.ieee80211.IEEE80211.MGMT_Frame(raw[4:]).src)  # the second address of either type
        if header.type == dpkt.ieee80211.MGMT_TYPE:
            counts["deauth"] += header.subtype in (dpkt.ieee80211.M_DEAUTH, dpkt.ieee80211.M_DISASSOC)
            counts["probes"] += header.subtype == dpkt.ieee80211.M_PROBE_REQ
        elif not header.wep and len(body := dpkt.ieee80211.IEEE80211(raw).data) > 8:
            segment = getattr(dpkt.llc.LLC(body).data, "data", None)
            counts["tcp"] += isinstance(segment, dpkt.tcp.TCP)
            counts["udp"] += isinstance(segment, dpkt.udp.UDP)
    return counts | {"stations": len(senders)}
