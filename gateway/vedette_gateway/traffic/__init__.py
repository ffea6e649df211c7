"""Packets from an interface or a capture file, the devices that send them, and the intrusions in them."""
