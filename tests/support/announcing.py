"""Made-up devices, each in the shape that its system publishes."""

from typing import NamedTuple


class Device(NamedTuple):
    name: str  # in the list
    values: dict  # that it should show
    announcements: list  # of topics and payloads
    messages: list


def _zigbee(name, address, entities):
    availability = [
        {"topic": topic, "value_template": "{{ value_json.state }}"}
        for topic in ("zigbee2mqtt/bridge/state", f"zigbee2mqtt/{name}/availability")
    ]
    shared = {
        "availability": availability,
        "availability_mode": "all",
        "device": {"identifiers": [f"zigbee2mqtt_{address}"], "name": name, "via_device": "zigbee2mqtt_bridge_0x1"},
        "origin": {"name": "Zigbee2MQTT"},
        "state_topic": f"zigbee2mqtt/{name}",
    }
    entities |= {
        "sensor/battery": {"device_class": "battery", "unit_of_measurement": "%", "entity_category": "diagnostic"},
        "sensor/linkquality": {"unit_of_measurement": "lqi", "entity_category": "diagnostic", "name": "Linkquality"},
    }
    announcements = []
    for path, own in entities.items():
        component, key = path.split("/")
        config = shared | own | {"unique_id": f"{address}_{key}", "value_template": f'{{{{ value_json["{key}"] }}}}'}
        announcements.append((f"homeassistant/{component}/{address}/{key}/config", config))
    return announcements


def _bluetooth(key, device_class, unit):
    return f"homeassistant/sensor/A4C138000001-{key}/config", {
        "stat_t": "+/+/BTtoMQTT/A4C138000001",
        "avty_t": "home/OMG/LWT",
        "name": key,
        "uniq_id": f"A4C138000001-{key}",
        "dev_cla": device_class,
        "unit_of_meas": unit,
        "val_tpl": f"{{{{ value_json.{key} | is_defined }}}}",
        "device": {"ids": ["A4C138000001"], "name": "LYWSD03MMC-000001", "via_device": "OMG"},
    }


def _radio(key, config):
    device = {"identifiers": ["Acurite-986-9"], "name": "Acurite-986-9"}
    shared = {"state_topic": f"rtl_433/pi/devices/Acurite-986/9/{key}", "unique_id": f"986-9-{key}", "device": device}
    return f"homeassistant/sensor/Acurite-986-9/{key}/config", shared | config


ZIGBEE_FREEZER = Device(
    "Chest freezer",
    {"temperature": -19.5, "battery": 80},
    _zigbee(
        "Chest freezer", "0xa1", {"sensor/temperature": {"device_class": "temperature", "unit_of_measurement": "°C"}}
    ),
    [("zigbee2mqtt/Chest freezer", {"temperature": -19.5, "battery": 80, "linkquality": 51})],
)
ZIGBEE_DOOR = Device(
    "Cellar door",
    {"door": 0, "battery": 97},
    _zigbee(
        "Cellar door",
        "0xa2",
        {"binary_sensor/contact": {"device_class": "door", "payload_on": False, "payload_off": True}},
    ),
    [("zigbee2mqtt/Cellar door", {"contact": True, "battery": 97, "device_temperature": 25})],
)
ESPHOME_LEAK = Device(
    "Boiler room",
    {"leak": 0},
    [
        (
            "homeassistant/binary_sensor/boiler-room/floor/config",
            {
                "name": "Floor",
                "dev_cla": "moisture",
                "uniq_id": "ESPbinary_sensorfloor",
                "avty_t": "boiler-room/status",
                "stat_t": "boiler-room/binary_sensor/floor/state",
                "dev": {"ids": "240ac4000001", "name": "Boiler room"},
            },
        )
    ],
    [("boiler-room/sensor/uptime/state", "80"), ("boiler-room/binary_sensor/floor/state", "OFF")],
)
BLUETOOTH = Device(
    "LYWSD03MMC-000001",
    {"temperature": 4.2, "humidity": 61, "battery": 77},
    [
        _bluetooth("tempc", "temperature", "°C"),
        _bluetooth("hum", "humidity", "%"),
        _bluetooth("batt", "battery", "%"),
        _bluetooth("volt", "voltage", "V"),
    ],
    [
        (
            "home/OMG/BTtoMQTT/A4C138000001",
            {
                "id": "A4:C1:38:00:00:01",
                "model": "LYWSD03MMC",
                "tempc": 4.2,
                "tempf": 39.56,
                "hum": 61,
                "batt": 77,
                "volt": 2.9,
            },
        )
    ],
)
RADIO = Device(
    "Acurite-986-9",
    {"temperature": -20, "battery": 100},
    [
        _radio(
            "temperature_F",
            {"device_class": "temperature", "unit_of_measurement": "°F", "value_template": "{{ value|float }}"},
        ),
        _radio(
            "battery_ok",
            {"device_class": "battery", "unit_of_measurement": "%", "value_template": "{{ float(value) * 99 + 1 }}"},
        ),
    ],
    [("rtl_433/pi/devices/Acurite-986/9/battery_ok", "1"), ("rtl_433/pi/devices/Acurite-986/9/temperature_F", "-4")],
)
WHOLE_DEVICE = Device(
    "Greenhouse",
    {"temperature": 24.1, "window": 1, "co2": 640},
    [
        (
            "homeassistant/device/greenhouse/config",
            {
                "dev": {"ids": ["greenhouse"], "name": "Greenhouse"},
                "o": {"name": "Garden kit"},
                "stat_t": "garden/1/state",
                "cmps": {
                    "t": {
                        "p": "sensor",
                        "dev_cla": "temperature",
                        "unit_of_meas": "°C",
                        "uniq_id": "gt",
                        "val_tpl": "{{ value_json.t / 10 }}",
                    },
                    "c": {
                        "p": "sensor",
                        "dev_cla": "carbon_dioxide",
                        "unit_of_meas": "ppm",
                        "uniq_id": "gc",
                        "val_tpl": "{{ value_json.air.co2 }}",
                    },
                    "v": {
                        "p": "binary_sensor",
                        "dev_cla": "window",
                        "uniq_id": "gv",
                        "~": "garden/1",
                        "stat_t": "~/vent",
                        "pl_on": "up",
                        "pl_off": "down",
                    },
                    "fan": {"p": "switch", "cmd_t": "garden/1/fan", "uniq_id": "gf"},
                },
            },
        )
    ],
    [("garden/1/vent", "up"), ("garden/1/state", {"t": 241, "air": {"co2": 640}})],
)
UNANNOUNCED = [
    Device(
        "fridge-plug",
        {"power": 63, "energy": 41.205},
        [],
        [
            (
                "tele/fridge-plug/SENSOR",
                {
                    "ENERGY": {
                        "Total": 41.205,
                        "Today": 0.4,
                        "Power": 63,
                        "ApparentPower": 70,
                        "Factor": 0.9,
                        "Voltage": 231,
                    },
                },
            )
        ],
    ),
    Device(
        "Sink",
        {"leak": 0, "battery_low": 0},
        [],
        [("zigbee2mqtt/Sink", {"water_leak": False, "battery_low": False, "tamper": False})],
    ),
    Device(
        "attic",
        {"door": 1, "temperature": 9.5},
        [],
        [("attic/binary_sensor/hatch_door/state", "ON"), ("attic/sensor/attic_temperature/state", "9.5")],
    ),
    Device(
        "Nexus-TH 77",
        {"temperature": -18, "humidity": 50},
        [],
        [
            (
                "rtl_433/pi/events",
                {
                    "model": "Nexus-TH",
                    "id": 77,
                    "channel": 1,
                    "battery_ok": 1,
                    "temperature_C": -18,
                    "humidity": 50,
                },
            )
        ],
    ),
]
DEVICES = [ZIGBEE_FREEZER, ZIGBEE_DOOR, ESPHOME_LEAK, BLUETOOTH, RADIO, WHOLE_DEVICE, *UNANNOUNCED]
