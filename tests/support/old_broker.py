"""Stands before Mosquitto, and lets only MQTT 3.1.1 through."""

import select
import socket
import threading
from contextlib import suppress


class OldBroker:
    """A strict one hangs up on MQTT 5, and on a subscription to Home Assistant's announcements."""

    def __init__(self, broker, is_strict):
        self._broker, self._is_strict = broker, is_strict
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self._server.accept()[:1], daemon=True).start()

    def _serve(self, client):
        with client, suppress(OSError), socket.create_connection(("127.0.0.1", self._broker.port)) as broker:
            while True:
                for ready in select.select([client, broker], [], [])[0]:
                    data = ready.recv(65536)
                    if ready is client and b"\x04MQTT\x05" in data:
                        return client.sendall(b"" if self._is_strict else b"\x20\x02\x00\x01")
                    if not data or (self._is_strict and ready is client and b"homeassistant/" in data):
                        return None
                    (broker if ready is client else client).sendall(data)
