"""The devices that could become nodes."""
