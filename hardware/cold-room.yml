# WireViz source. Draw it with: wireviz --format s hardware/cold-room.yml
metadata:
  title: Vedette node for a cold room

connectors:
  ESP32:
    type: ESP32 DevKitC, 4 MB flash
    pins: [3V3, GND, GPIO21, GPIO22, GPIO26, GPIO32, GPIO33]
    notes: Powered over USB
  SHT:
    type: SHT3x or SHT4x module
    pins: [VCC, GND, SDA, SCL]
    notes: Temperature, humidity
  DS18B20:
    type: Up to eight probes, side by side
    pins: [VCC, GND, DQ]
    notes: One 4.7 kΩ resistor from DQ to VCC
  Door:
    type: Reed contact
    pins: [COM, SWITCH]
    notes: Closed by its magnet
  Leak:
    type: Float switch or relay contact
    pins: [COM, SWITCH]
    notes: Closed by water

cables:
  climate lead:
    colors: [RD, BK, BU, GN]
    length: 0.5
  probe lead:
    colors: [RD, BK, YE]
    length: 3
  door lead:
    colors: [BK, OG]
    length: 2
  leak lead:
    colors: [BK, VT]
    length: 2

connections:
  - - ESP32: [3V3, GND, GPIO21, GPIO22]
    - climate lead: [1, 2, 3, 4]
    - SHT: [VCC, GND, SDA, SCL]
  - - ESP32: [3V3, GND, GPIO26]
    - probe lead: [1, 2, 3]
    - DS18B20: [VCC, GND, DQ]
  - - ESP32: [GND, GPIO32]
    - door lead: [1, 2]
    - Door: [COM, SWITCH]
  - - ESP32: [GND, GPIO33]
    - leak lead: [1, 2]
    - Leak: [COM, SWITCH]
