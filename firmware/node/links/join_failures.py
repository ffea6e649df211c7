"""Says why Wi-Fi could not be joined. The numbers are ESP-IDF's reasons, not all of which `network` names."""

from micropython import const

_HANDSHAKE_TIMEOUTS = (15, 204)
_NOT_FOUND = const(201)
_REFUSED = const(202)  # MicroPython calls this a wrong password, but also gives it for 205, any failed connection
_OTHER_SECURITY = (210, 211)
_TOO_WEAK = const(212)


def explain(statuses: "list[int | None]") -> str:
    """`statuses` holds how each of several tries ended: None if it was let in, but given no IP address."""
    if None in statuses:
        return "joined, but the router gave no address (DHCP)"
    # A weak signal can cost one handshake too.
    n_timeouts = sum(1 for status in statuses if status in _HANDSHAKE_TIMEOUTS)
    if n_timeouts > 1:
        return "wrong password"
    if any(status in _OTHER_SECURITY for status in statuses):
        return "the network's security does not fit (it needs a password, or has none, or is not WPA2 or WPA3 Personal)"
    if n_timeouts or _REFUSED in statuses:
        return "the access point did not let the node in; check the signal, the password and any MAC filter"
    if _TOO_WEAK in statuses:
        return "the signal is too weak"
    others = [status for status in statuses if status != _NOT_FOUND]
    if others:
        return f"could not join (status {others[-1]})"
    return "network not found (a node needs 2.4 GHz)"
