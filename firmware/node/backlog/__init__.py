"""Where readings wait until the gateway confirms them."""
