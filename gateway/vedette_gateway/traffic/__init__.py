"""Packets from an interface or a capture file, and the intrusions in them."""
