// Gives the core every prefix of every frame on standard input, each in a heap block of exactly its size.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core.h"

int main(void) {
    static uint8_t frame[65536];
    static sniffer_t sniffer;
    uint8_t header[3];
    unsigned long calls = 0;
    sniffer_ignore(&sniffer, (const uint8_t *)"\2node\1", 8883);
    while (fread(header, sizeof header, 1, stdin)) {
        size_t length = fread(frame, 1, (size_t)(header[1] | header[2] << 8), stdin);
        for (size_t cut = 0; cut <= length; cut++, calls++) {
            uint8_t *prefix = malloc(cut);
            memcpy(prefix, frame, cut);
            sniffer_air(&sniffer, prefix, cut);
            sniffer_ethernet(&sniffer, prefix, cut);
            free(prefix);
        }
    }
    printf("%lu\n", calls);
    return 0;
}
