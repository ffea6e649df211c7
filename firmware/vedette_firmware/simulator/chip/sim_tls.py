"""Real TLS, which fails as an ESP32's does when ESP-IDF's heap is short."""

import errno

import tls as real  # under its own name, `from tls import *` would hand it on

import sim_heap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CERT_NONE = real.CERT_NONE
CERT_REQUIRED = real.CERT_REQUIRED
PROTOCOL_TLS_CLIENT = real.PROTOCOL_TLS_CLIENT
_HANDSHAKE_BYTES = 35_600  # at its peak, with the frames in flight


class SSLContext:
    def __init__(self, protocol: int) -> None:
        self._real: Any = real.SSLContext(protocol)
        self.verify_mode = CERT_NONE

    def load_verify_locations(self, authority: bytes) -> None:
        self._real.load_verify_locations(authority)

    def wrap_socket(self, tcp: "Any", **options: "Any") -> "Any":
        sim_heap.settle()
        if sim_heap.idf_free() < sim_heap.TLS_BYTES:
            raise OSError(errno.ENOMEM)
        if sim_heap.idf_free() < _HANDSHAKE_BYTES:
            raise ValueError("The certificate is not correctly signed by the trusted CA")
        self._real.verify_mode = self.verify_mode
        sim_heap.secured.append(tcp)
        return self._real.wrap_socket(tcp, **options)
