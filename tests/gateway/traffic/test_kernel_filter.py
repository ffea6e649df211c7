import socket

import pytest

from harness.gateway import wait_for
from vedette_gateway.traffic import kernel_filter
from vedette_gateway.traffic.interface import InterfaceReader, check_interface
from vedette_models.traffic import packets as table


@pytest.mark.parametrize("is_message", [True, False])
def test_the_kernel_hands_over_whole_messages_and_only_the_headers_of_the_rest(is_message, monkeypatch):
    """A port of the test's own stands in for mDNS's."""
    if problem := check_interface("lo"):
        pytest.skip(problem)
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.bind(("127.0.0.1", 0))
        port = own.getsockname()[1]
        ports = table._IS_MESSAGE_PORT.copy()
        ports[port] = True
        monkeypatch.setattr(table, "_IS_MESSAGE_PORT", ports)
        monkeypatch.setattr(kernel_filter, "MDNS", port if is_message else 5353)
        with InterfaceReader("lo", promiscuous=False) as reader:
            own.sendto(b"x" * 600, own.getsockname())

            def arrived():
                packets = reader.read()
                return packets.message[(packets.source_port == port) & (packets.protocol == 17)].tolist()

            assert wait_for(arrived) == [b"x" * (600 if is_message else 100)]
