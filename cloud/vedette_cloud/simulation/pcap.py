"""Writes a packet table as a capture file, with each frame cut off after its headers."""

from pathlib import Path

import numpy as np

from vedette_models.traffic.packets import ARP, IPV4_HEADER_BYTES, LOW, TCP, UDP, UDP_HEADER_BYTES, Packets, layout

_KEPT_BYTES = 54  # the Ethernet, IPv4 and TCP headers
# Magic number, version 2.4, time zone, accuracy, snapshot length, and Ethernet as the link type.
_FILE_HEADER = np.array([0xA1B2C3D4, 0x00040002, 0, 0, 65535, 1], "<u4").tobytes()
# pcap's record header of 16 bytes, and then the frame. The last field only gives a record its length.
_RECORD = layout(
    seconds=(0, "<u4"),
    microseconds=(4, "<u4"),
    kept=(8, "<u4"),
    sent=(12, "<u4"),
    hardware_destination=(16, "(6,)u1"),
    hardware_source=(22, "(6,)u1"),
    ether_type=(28, ">u2"),
    version=(30, "u1"),
    length=(32, ">u2"),
    fragment=(36, ">u2"),
    ttl=(38, "u1"),
    protocol=(39, "u1"),
    source=(42, ">u4"),
    destination=(46, ">u4"),
    source_port=(50, ">u2"),
    destination_port=(52, ">u2"),
    udp_length=(54, ">u2"),
    size=(62, "u1"),
    flags=(63, "u1"),
    urgent=(68, ">u2"),
)
_ARP_RECORD = layout(
    kinds=(30, ">u4"),
    sizes=(34, ">u2"),
    operation=(36, ">u2"),
    hardware=(38, "(6,)u1"),
    sender=(44, ">u4"),
    target=(54, ">u4"),
    end=(69, "u1"),
)
_MORE_FRAGMENTS = 0x2000
_SECOND_FRAGMENT = 185  # its offset, in units of eight bytes


def write_capture(path: Path, packets: Packets) -> None:
    source = packets.source[:, LOW].astype(np.uint32)
    destination = packets.destination[:, LOW].astype(np.uint32)
    has_ports = packets.header > 0
    is_tcp = packets.protocol == TCP

    records = np.zeros(len(packets), _RECORD)
    time_us = np.round(packets.time * 1e6).astype(np.int64)
    records["seconds"], records["microseconds"] = np.divmod(time_us, 10**6)
    records["kept"] = _KEPT_BYTES
    records["sent"] = packets.length
    for name in ("hardware_source", "hardware_destination"):
        records[name] = getattr(packets, name).astype(">u8").view(np.uint8).reshape(-1, 8)[:, 2:]
    records["ether_type"] = packets.ether_type

    records["version"] = 0x45  # IPv4, with a header of five words
    records["length"] = IPV4_HEADER_BYTES + packets.header + packets.payload
    records["fragment"] = packets.fragment * np.where(has_ports, _MORE_FRAGMENTS, _SECOND_FRAGMENT)
    records["ttl"] = packets.ttl
    records["protocol"] = packets.protocol
    records["source"] = source
    records["destination"] = destination

    icmp_type = packets.flags.astype(np.uint16) << 8  # it lies where the source port would
    records["source_port"] = np.where(has_ports, packets.source_port, icmp_type)
    records["destination_port"] = packets.destination_port
    records["udp_length"] = (packets.protocol == UDP) * (UDP_HEADER_BYTES + packets.payload)
    records["size"] = is_tcp * 0x50  # a header of five words
    records["flags"] = is_tcp * packets.flags

    is_arp = packets.ether_type == ARP
    arp = records.view(_ARP_RECORD)
    arp["kinds"][is_arp] = 0x00010800  # Ethernet and IPv4
    arp["sizes"][is_arp] = 0x0604  # of their addresses
    arp["operation"][is_arp] = packets.flags[is_arp]
    arp["hardware"][is_arp] = records["hardware_source"][is_arp]
    arp["sender"][is_arp] = source[is_arp]
    arp["target"][is_arp] = destination[is_arp]
    path.write_bytes(_FILE_HEADER + records.view(np.uint8).tobytes())
