"""A simulated ESP32 with its sensors, under which the node's own files run on MicroPython's unix port."""
