"""Home Assistant's own entities, by its WebSocket API."""
