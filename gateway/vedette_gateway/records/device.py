"""A device on the network. This is all that is shown of it."""

import msgspec


class Device(msgspec.Struct, kw_only=True):
    hardware: str  # such as "a4:cf:12:32:5b:88"
    first_seen: int  # Unix milliseconds
    last_seen: int
    n_days: int = 1  # on which it was heard
    addresses: list[str] = []  # the newest first
    dhcp_name: str = ""
    mdns_name: str = ""
    services: list[str] = []  # the most used first, such as "TCP 443"
    label: str = ""  # the owner's

    @property
    def name(self) -> str:
        """As it announces it."""
        return self.dhcp_name or self.mdns_name

    @property
    def is_random(self) -> bool:
        """Phones and virtual machines make up a hardware address, and mark it so."""
        return self.hardware[1] in "26ae"
