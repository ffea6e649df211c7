#include "core.h"

#include <stdbool.h>

enum { TYPE_MANAGEMENT = 0, TYPE_DATA = 2 };
enum { PROBE_REQUEST = 4, DISASSOCIATION = 10, DEAUTHENTICATION = 12 };
enum { DATA_WITHOUT_BODY = 4, DATA_WITH_QOS = 8 };
enum { FLAG_BOTH_DS = 0x03, FLAG_RETRY = 0x08, FLAG_PROTECTED = 0x40, FLAG_ORDER = 0x80 };
enum { RECEIVER = 4, TRANSMITTER = 10, SEQUENCE = 22, HEADER_BYTES = 24, ADDRESS_BYTES = 6 };
enum { ETHERNET_BYTES = 14, IPV4_BYTES = 20, IPV6_BYTES = 40 };
enum { ETHER_IPV4 = 0x0800, ETHER_IPV6 = 0x86DD, PROTOCOL_TCP = 6, PROTOCOL_UDP = 17 };
enum { GROUP_BIT = 0x01, QOS_AGGREGATE = 0x80, MAX_RESENDS = 15 };

static const uint8_t SNAP[6] = {0xAA, 0xAA, 0x03, 0, 0, 0};

static uint16_t big16(const uint8_t *bytes) {
    return (uint16_t)(bytes[0] << 8 | bytes[1]);
}

static bool same(const uint8_t *one, const uint8_t *other, size_t length) {
    for (size_t i = 0; i < length; i++) {
        if (one[i] != other[i]) {
            return false;
        }
    }
    return true;
}

// FNV-1a, and never 0.
static uint32_t hash_address(const uint8_t *address) {
    uint32_t hash = 2166136261u;
    for (size_t i = 0; i < ADDRESS_BYTES; i++) {
        hash = (hash ^ address[i]) * 16777619u;
    }
    return hash ? hash : 1;
}

static void add(sniffer_t *sniffer, int count, size_t amount) {
    uint32_t room = UINT32_MAX - sniffer->counts[count];
    sniffer->counts[count] += amount < room ? (uint32_t)amount : room;
}

// The table is never full, so the search ends.
static void note_station(sniffer_t *sniffer, uint32_t hash) {
    if (sniffer->counts[SNIFFER_STATIONS] >= SNIFFER_MAX_STATIONS) {
        return;
    }
    uint32_t slot = (hash ^ hash >> 16) % SNIFFER_SLOTS;
    while (sniffer->stations[slot] && sniffer->stations[slot] != hash) {
        slot = (slot + 1) % SNIFFER_SLOTS;
    }
    if (!sniffer->stations[slot]) {
        sniffer->stations[slot] = hash;
        add(sniffer, SNIFFER_STATIONS, 1);
    }
}

// An access point repeats its goodbye to a station that has walked away, and marks the repeats. Those are one
// event. A flood's frames are often identical too, but unmarked; marking them hides only so many.
static void note_deauth(sniffer_t *sniffer, const uint8_t *frame, uint32_t transmitter) {
    uint32_t identity = transmitter ^ big16(frame + SEQUENCE);
    if (frame[1] & FLAG_RETRY && identity == sniffer->last_deauth && sniffer->deauth_resends < MAX_RESENDS) {
        sniffer->deauth_resends++;
        return;
    }
    sniffer->last_deauth = identity;
    sniffer->deauth_resends = 0;
    add(sniffer, SNIFFER_DEAUTH, 1);
}

// UDP is counted in `group_udp` instead, if that is given.
static void note_packet(sniffer_t *sniffer, uint16_t ether_type, const uint8_t *packet, size_t length,
                        uint32_t *group_udp) {
    uint8_t protocol;
    size_t header;
    if (ether_type == ETHER_IPV4 && length >= IPV4_BYTES && packet[0] >> 4 == 4) {
        protocol = packet[9];
        header = (size_t)(packet[0] & 15) * 4;
    } else if (ether_type == ETHER_IPV6 && length >= IPV6_BYTES && packet[0] >> 4 == 6) {
        protocol = packet[6];
        header = IPV6_BYTES;
    } else {
        return;
    }
    bool from_broker = sniffer->broker_port && length >= header + 2 && big16(packet + header) == sniffer->broker_port;
    if (protocol == PROTOCOL_TCP && !from_broker) {
        add(sniffer, SNIFFER_TCP, 1);
    } else if (protocol == PROTOCOL_UDP && group_udp) {
        *group_udp += *group_udp < UINT32_MAX;
    } else if (protocol == PROTOCOL_UDP) {
        add(sniffer, SNIFFER_UDP, 1);
    }
}

// Only an open network shows what its data frames carry.
static void note_data(sniffer_t *sniffer, const uint8_t *frame, size_t length) {
    int subtype = frame[0] >> 4;
    bool later_fragment = frame[SEQUENCE] & 15;
    if (frame[1] & FLAG_PROTECTED || subtype & DATA_WITHOUT_BODY || later_fragment) {
        return;
    }
    size_t body = HEADER_BYTES + ((frame[1] & FLAG_BOTH_DS) == FLAG_BOTH_DS ? ADDRESS_BYTES : 0);
    if (subtype & DATA_WITH_QOS) {
        if (length <= body || frame[body] & QOS_AGGREGATE) {
            return;
        }
        body += frame[1] & FLAG_ORDER ? 6 : 2;
    }
    size_t packet = body + sizeof SNAP + 2;
    if (length >= packet && same(frame + body, SNAP, sizeof SNAP)) {
        uint32_t *group_udp = frame[RECEIVER] & GROUP_BIT ? &sniffer->group_udp_on_air : NULL;
        note_packet(sniffer, big16(frame + packet - 2), frame + packet, length - packet, group_udp);
    }
}

size_t sniffer_size(void) {
    return sizeof(sniffer_t);
}

void sniffer_ignore(sniffer_t *sniffer, const uint8_t own_address[6], uint16_t broker_port) {
    for (size_t i = 0; i < ADDRESS_BYTES; i++) {
        sniffer->own_address[i] = own_address[i];
    }
    sniffer->broker_port = broker_port;
}

void sniffer_air(sniffer_t *sniffer, const uint8_t *frame, size_t length) {
    if (length < HEADER_BYTES || frame[0] & 3) {  // the low bits are the protocol's version
        return;
    }
    int type = frame[0] >> 2 & 3, subtype = frame[0] >> 4;
    bool for_us = same(frame + RECEIVER, sniffer->own_address, ADDRESS_BYTES);
    if (type != TYPE_MANAGEMENT && (type != TYPE_DATA || for_us)) {
        return;
    }
    uint32_t transmitter = hash_address(frame + TRANSMITTER);
    add(sniffer, SNIFFER_FRAMES, 1);
    add(sniffer, SNIFFER_BYTES, length);
    add(sniffer, SNIFFER_RETRIES, frame[1] & FLAG_RETRY ? 1 : 0);
    note_station(sniffer, transmitter);
    if (type == TYPE_DATA) {
        note_data(sniffer, frame, length);
    } else if (subtype == PROBE_REQUEST) {
        add(sniffer, SNIFFER_PROBES, 1);
    } else if (subtype == DEAUTHENTICATION || subtype == DISASSOCIATION) {
        note_deauth(sniffer, frame, transmitter);
    }
}

void sniffer_ethernet(sniffer_t *sniffer, const uint8_t *frame, size_t length) {
    if (length >= ETHERNET_BYTES) {
        uint32_t *group_udp = frame[0] & GROUP_BIT ? &sniffer->group_udp_received : NULL;
        note_packet(sniffer, big16(frame + ETHERNET_BYTES - 2), frame + ETHERNET_BYTES, length - ETHERNET_BYTES,
                    group_udp);
    }
}

void sniffer_take(sniffer_t *sniffer, uint32_t counts[SNIFFER_COUNTS]) {
    // On an open network the node receives the very broadcasts that it has heard on the air.
    uint32_t on_air = sniffer->group_udp_on_air, received = sniffer->group_udp_received;
    add(sniffer, SNIFFER_UDP, on_air > received ? on_air : received);
    sniffer->group_udp_on_air = sniffer->group_udp_received = 0;
    for (size_t i = 0; i < SNIFFER_COUNTS; i++) {
        counts[i] = sniffer->counts[i];
        sniffer->counts[i] = 0;
    }
    for (size_t i = 0; i < SNIFFER_SLOTS; i++) {
        sniffer->stations[i] = 0;
    }
}
