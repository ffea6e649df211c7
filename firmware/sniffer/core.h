// Counts Wi-Fi frames in fixed memory. No SDK is included, so this builds and is tested anywhere.
// Nothing here locks: the caller keeps calls on one sniffer_t from overlapping.
#ifndef VEDETTE_SNIFFER_CORE_H
#define VEDETTE_SNIFFER_CORE_H

#include <stddef.h>
#include <stdint.h>

// In the order of CHANNELS in node/backlog/record.py.
enum {
    SNIFFER_FRAMES,
    SNIFFER_BYTES,
    SNIFFER_DEAUTH,
    SNIFFER_PROBES,
    SNIFFER_RETRIES,
    SNIFFER_STATIONS,
    SNIFFER_TCP,
    SNIFFER_UDP,
    SNIFFER_COUNTS
};

#define SNIFFER_SLOTS 512
#define SNIFFER_MAX_STATIONS 384

// All zeros is a valid start.
typedef struct {
    uint32_t counts[SNIFFER_COUNTS];
    uint32_t stations[SNIFFER_SLOTS];  // hashes of the addresses heard; 0 is a free slot
    uint32_t group_udp_on_air;  // to a broadcast or multicast address
    uint32_t group_udp_received;
    uint32_t last_deauth;
    uint32_t deauth_resends;
    uint16_t broker_port;
    uint8_t own_address[6];
} sniffer_t;

size_t sniffer_size(void);

// Leave out the node's own traffic, or sending a backlog would look like a flood.
void sniffer_ignore(sniffer_t *sniffer, const uint8_t own_address[6], uint16_t broker_port);

// An 802.11 frame from the air, without its FCS.
void sniffer_air(sniffer_t *sniffer, const uint8_t *frame, size_t length);

// An Ethernet frame that the node received, already decrypted.
void sniffer_ethernet(sniffer_t *sniffer, const uint8_t *frame, size_t length);

// Copies the counts out, and starts them again.
void sniffer_take(sniffer_t *sniffer, uint32_t counts[SNIFFER_COUNTS]);

#endif
