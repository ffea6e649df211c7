# WireViz source. Draw it with: wireviz --format s hardware/wiring.yml
metadata:
  title: Vedette node

connectors:
  ESP32:
    type: ESP32 DevKitC, 4 MB flash
    pins: [3V3, GND, GPIO4, GPIO21, GPIO22, GPIO27]
    notes: Powered over USB
  DHT22:
    type: Module with pull-up
    pins: [VCC, GND, DATA]
    notes: Temperature, humidity
  BH1750:
    type: GY-302 module
    pins: [VCC, GND, SDA, SCL]
    notes: Light. Leave ADDR open
  SW-420:
    type: Module
    pins: [VCC, GND, DO]
    notes: Vibration

cables:
  climate lead:
    colors: [RD, BK, YE]
    length: 1
  light lead:
    colors: [RD, BK, BU, GN]
    length: 0.2
  vibration lead:
    colors: [RD, BK, VT]
    length: 0.5

connections:
  - - ESP32: [3V3, GND, GPIO4]
    - climate lead: [1, 2, 3]
    - DHT22: [VCC, GND, DATA]
  - - ESP32: [3V3, GND, GPIO21, GPIO22]
    - light lead: [1, 2, 3, 4]
    - BH1750: [VCC, GND, SDA, SCL]
  - - ESP32: [3V3, GND, GPIO27]
    - vibration lead: [1, 2, 3]
    - SW-420: [VCC, GND, DO]
