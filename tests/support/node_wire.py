"""A TCP relay on loopback that can drop and stall the connections through it."""

import select
import socket
import threading
from contextlib import suppress


class Wire:
    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self.n_connections = 0
        self.allowance = None  # bytes towards the node, after which a new connection stalls
        self._peers, self._left = {}, {}
        self._lock, self._closed = threading.Lock(), False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closed = True
        self._thread.join()
        self.drop()
        self._listener.close()

    def drop(self):
        with self._lock:
            for end in list(self._peers):
                self._close(end)

    def stall(self, after_bytes=0):
        """The present connections stay open and, after a few more bytes towards the node, carry nothing back."""
        with self._lock:
            self._left = dict.fromkeys(self._left, after_bytes)

    def _close(self, end):
        if peer := self._peers.pop(end, None):
            del self._peers[peer]
            for one in (end, peer):
                self._left.pop(one, None)
                one.close()

    def _run(self):
        while not self._closed:
            with suppress(OSError, ValueError):
                ready = select.select([self._listener, *self._peers], [], [], 0.05)[0]
                with self._lock:
                    for end in ready:
                        if end is self._listener:
                            self._accept()
                        elif end in self._peers:
                            self._carry(end)

    def _accept(self):
        node, _ = self._listener.accept()
        try:
            broker = socket.create_connection(self._target)
        except OSError:
            return node.close()
        for end in (node, broker):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peers |= {node: broker, broker: node}
        self._left[broker] = self.allowance
        self.n_connections += 1
        return None

    def _carry(self, end):
        try:
            data = end.recv(65536)
            left = self._left.get(end)
            self._peers[end].sendall(data[:left])
        except OSError:
            data = b""
        if not data:
            self._close(end)
        elif left:
            self._left[end] = max(0, left - len(data))
