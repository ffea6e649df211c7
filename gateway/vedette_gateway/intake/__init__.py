"""Messages from any transport become checked readings."""
