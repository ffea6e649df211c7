"""How readings leave: over Wi-Fi to a broker, or over the serial console."""
