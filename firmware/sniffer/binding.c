// The module `vedette_sniffer`: joins the core to ESP-IDF and MicroPython. See docs/sniffer.md.

#include "py/runtime.h"

#include "esp_netif.h"
#include "esp_netif_net_stack.h"
#include "esp_wifi.h"
#include "freertos/FreeRTOS.h"
#include "lwip/netif.h"
#include "lwip/pbuf.h"

#include "core.h"

#define FCS_BYTES 4

// The callbacks run in the Wi-Fi driver's task, so they touch only this, and only under the lock.
static sniffer_t sniffer;
static portMUX_TYPE lock = portMUX_INITIALIZER_UNLOCKED;
static netif_input_fn stack_input;

static void on_air(void *buffer, wifi_promiscuous_pkt_type_t type) {
    const wifi_promiscuous_pkt_t *packet = buffer;
    bool has_payload = type == WIFI_PKT_MGMT || type == WIFI_PKT_DATA;
    if (has_payload && packet->rx_ctrl.rx_state == 0 && packet->rx_ctrl.sig_len > FCS_BYTES) {
        portENTER_CRITICAL(&lock);
        sniffer_air(&sniffer, packet->payload, packet->rx_ctrl.sig_len - FCS_BYTES);
        portEXIT_CRITICAL(&lock);
    }
}

static err_t on_input(struct pbuf *packet, struct netif *interface) {
    portENTER_CRITICAL(&lock);
    sniffer_ethernet(&sniffer, packet->payload, packet->len);
    portEXIT_CRITICAL(&lock);
    return stack_input(packet, interface);
}

// Runs in lwIP's task. Each start of the interface sets `input` afresh.
static esp_err_t wrap_input(void *station) {
    struct netif *interface = esp_netif_get_netif_impl(station);
    if (interface && interface->input && interface->input != on_input) {
        stack_input = interface->input;
        interface->input = on_input;
    }
    return ESP_OK;
}

static void check(esp_err_t result) {
    if (result != ESP_OK) {
        mp_raise_OSError(result);
    }
}

static mp_obj_t start(mp_obj_t channel_object, mp_obj_t port_object) {
    uint8_t channel = mp_obj_get_int(channel_object);
    uint16_t broker_port = mp_obj_get_int(port_object);
    uint8_t own_address[6];
    check(esp_wifi_get_mac(WIFI_IF_STA, own_address));
    portENTER_CRITICAL(&lock);
    sniffer_ignore(&sniffer, own_address, broker_port);
    portEXIT_CRITICAL(&lock);

    wifi_promiscuous_filter_t filter = {.filter_mask = WIFI_PROMIS_FILTER_MASK_MGMT | WIFI_PROMIS_FILTER_MASK_DATA};
    check(esp_wifi_set_promiscuous_filter(&filter));
    check(esp_wifi_set_promiscuous_rx_cb(on_air));
    check(esp_wifi_set_promiscuous(true));
    if (channel) {
        check(esp_wifi_set_channel(channel, WIFI_SECOND_CHAN_NONE));
    }
    esp_netif_t *station = esp_netif_get_handle_from_ifkey("WIFI_STA_DEF");
    if (station) {
        check(esp_netif_tcpip_exec(wrap_input, station));
    }
    return mp_const_none;
}
static MP_DEFINE_CONST_FUN_OBJ_2(start_obj, start);

static mp_obj_t take(void) {
    uint32_t counts[SNIFFER_COUNTS];
    portENTER_CRITICAL(&lock);
    sniffer_take(&sniffer, counts);
    portEXIT_CRITICAL(&lock);
    mp_obj_t items[SNIFFER_COUNTS];
    for (size_t i = 0; i < SNIFFER_COUNTS; i++) {
        items[i] = mp_obj_new_int_from_uint(counts[i]);
    }
    return mp_obj_new_tuple(SNIFFER_COUNTS, items);
}
static MP_DEFINE_CONST_FUN_OBJ_0(take_obj, take);

static const mp_rom_map_elem_t globals_table[] = {
    {MP_ROM_QSTR(MP_QSTR___name__), MP_ROM_QSTR(MP_QSTR_vedette_sniffer)},
    {MP_ROM_QSTR(MP_QSTR_start), MP_ROM_PTR(&start_obj)},
    {MP_ROM_QSTR(MP_QSTR_take), MP_ROM_PTR(&take_obj)},
};
static MP_DEFINE_CONST_DICT(module_globals, globals_table);

const mp_obj_module_t vedette_sniffer_module = {
    .base = {&mp_type_module},
    .globals = (mp_obj_dict_t *)&module_globals,
};
MP_REGISTER_MODULE(MP_QSTR_vedette_sniffer, vedette_sniffer_module);
